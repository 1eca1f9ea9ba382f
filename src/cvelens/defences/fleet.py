"""A summary of many vulnerabilities: the weaknesses, techniques and mitigations that matter most."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from heapq import nlargest
from operator import itemgetter

import msgspec

from cvelens.defences.coverage import Coverage, Detected
from cvelens.defences.credibility import CREDIBLE, credible, weight
from cvelens.defences.fleet_rules import FleetRules, RuleSummary
from cvelens.defences.mitigations import FleetMitigations, Step
from cvelens.defences.priority import LIKELY_EPSS, Urgency, tier_of, urgency
from cvelens.defences.risk import (
    KEV_THREAT,
    SEVERITY_WEIGHTS,
    exposed_assets,
    is_exposed,
    is_vulnerability,
    risk,
)
from cvelens.domain.asset import Asset
from cvelens.domain.change import Changes
from cvelens.domain.gate_result import GateResult
from cvelens.domain.incomplete import Incomplete
from cvelens.domain.plan import PlanStep
from cvelens.domain.priority import Tier
from cvelens.domain.report import Catalogue, Report, Result, Source, Technique, Weakness
from cvelens.domain.vex import VexSummary
from cvelens.text.display import short_name

METHOD = (
    "Vulnerabilities and steps are ranked by tier: known to be exploited, likely to be (EPSS of at least "
    f"{LIKELY_EPSS:.0%}), and then by severity. Which assets they reach counts only within a tier. "
    "Percentages are shares of risk. "
    f"A vulnerability's risk is its severity ({min(SEVERITY_WEIGHTS.values()):g} to 1) times its threat (1, "
    f"rising with EPSS to {KEV_THREAT:g} for KEV) times its assets. A weakness's or technique's exposure "
    "adds up the risk of its vulnerabilities, each times the confidence of that answer. Analysts', stated "
    f"and curated answers count in full; predictions under {CREDIBLE:.0%}, unsure results and findings that "
    "are fixed, dismissed or not affected do not count. One vulnerability can enable several techniques, so "
    "shares need not add up to 100%."
)
"""How the summary is worked out, for a report's reader."""
_RISKIEST = 10


class Exposure(msgspec.Struct, frozen=True):
    """The risk of the vulnerabilities that have one weakness or technique, weighted by confidence."""

    id: str
    name: str
    exposure: float
    share: float
    """Of the fleet's risk."""
    predicted: float
    """The part of the exposure that rests on predictions, from 0 to 1."""
    confidence: float
    """The mean over its vulnerabilities, where a fact counts as 1."""
    vulnerabilities: list[str]
    """Ids, by how much each contributes."""
    detections: tuple[str, ...] = ()
    """ATT&CK's detection strategies for a technique."""
    detected: Detected | None = None
    """By the user's own rules, where those were given."""


class Totals(msgspec.Struct):
    vulnerabilities: int = 0
    exposed: int = 0
    without_technique: int = 0
    """How many are exposed and have no credible technique."""
    kev: int = 0
    findings: int = 0
    assets: int = 0
    risk: float = 0.0


class Summary(msgspec.Struct, frozen=True):
    totals: Totals
    weaknesses: list[Exposure]
    techniques: list[Exposure]
    plan: list[Step]
    flows: list[tuple[str, str, float]]
    """A weakness, a technique, and the part of the technique's exposure that comes with the weakness."""
    riskiest: list[Result]
    """The most urgent, by their priority."""
    tiers: dict[Tier, int]
    """How many exposed vulnerabilities are in each, most urgent first."""
    rules: RuleSummary | None = None
    """How the user's own detection rules cover the fleet, where those were given."""

    @property
    def gaps(self) -> list[Exposure]:
        return [technique for technique in self.techniques if technique.detected is Detected.NO]


class Fleet:
    """Builds a Summary from a report that is added part by part. It keeps ids and sums, not results."""

    def __init__(self, coverage: Coverage | None = None) -> None:
        self.versions: dict[str, str] = {}
        self.catalogue: Catalogue = {}
        self.incomplete: list[Incomplete] = []
        self.gates: list[GateResult] = []
        self.assets: list[Asset] = []
        self.patch_plan: list[PlanStep] = []
        self.unfixed: list[PlanStep] = []
        self.changes: Changes | None = None
        self.vex: VexSummary | None = None
        self.is_empty = True
        """No part has been added yet."""
        self._coverage = coverage
        self._totals = Totals()
        self._assets: set[str] = set()
        self._weaknesses, self._techniques = _ExposureTally[Weakness](), _ExposureTally[Technique]()
        self._mitigations, self._rules = FleetMitigations(), FleetRules(coverage) if coverage else None
        self._flows: defaultdict[tuple[str, str], float] = defaultdict(float)
        self._riskiest: list[tuple[Urgency, Result]] = []
        self._tiers = Counter[Tier]()

    def add(self, part: Report) -> None:
        self.versions = part.versions
        self.catalogue |= part.catalogue
        self.incomplete += part.incomplete
        self.gates += part.gates
        self.assets += part.assets
        self.patch_plan += part.plan
        self.unfixed += part.unfixed
        self.changes, self.vex = part.changes or self.changes, part.vex or self.vex
        self.is_empty = False
        self._totals.vulnerabilities += sum(map(is_vulnerability, part))
        exposed = [(urgency(result), result) for result in part if is_exposed(result)]
        for _, result in exposed:
            self._count(result, risk(result))
            self._tiers[tier_of(result)] += 1
        self._riskiest = nlargest(_RISKIEST, self._riskiest + exposed, key=itemgetter(0))

    def watching(self, parts: Iterable[Report]) -> Iterator[Report]:
        """The same parts, added as they pass."""
        for part in parts:
            self.add(part)
            yield part

    def summary(self) -> Summary:
        techniques = self._techniques.ranked(self._totals.risk, self._coverage)
        return Summary(
            msgspec.structs.replace(self._totals, assets=len(self._assets)),
            self._weaknesses.ranked(self._totals.risk, None),
            techniques,
            self._mitigations.ranked(),
            [(weakness, technique, flow) for (weakness, technique), flow in self._flows.items()],
            [result for _, result in self._riskiest],
            {tier: self._tiers[tier] for tier in Tier if self._tiers[tier]},
            self._rules.summary() if self._rules else None,
        )

    def _count(self, result: Result, its_risk: float) -> None:
        weaknesses, techniques = credible(result, result.weaknesses), credible(result, result.techniques)
        totals = self._totals
        totals.exposed += 1
        if not techniques:
            totals.without_technique += 1
        if result.kev:
            totals.kev += 1
        totals.findings += sum(finding.exposed for finding in result.findings)
        totals.risk += its_risk
        self._assets |= exposed_assets(result)
        self._mitigations.add(result, its_risk)
        if self._rules:
            self._rules.add(result, its_risk)
        for weakness in weaknesses:
            self._weaknesses.add(weakness, result.id, its_risk)
        causes = sum(map(weight, weaknesses))
        for technique in techniques:
            self._techniques.add(technique, result.id, its_risk)
            for cause in weaknesses:
                self._flows[cause.id, technique.id] += its_risk * weight(technique) * weight(cause) / causes


class _ExposureTally[Mapped: (Weakness, Technique)]:
    """Adds up, for each weakness or each technique, the exposure that vulnerabilities contribute."""

    def __init__(self) -> None:
        self.answers: dict[str, Mapped] = {}
        self._contributions: defaultdict[str, list[tuple[float, str]]] = defaultdict(list)
        self._predicted: defaultdict[str, float] = defaultdict(float)
        self._weights: defaultdict[str, float] = defaultdict(float)

    def add(self, answer: Mapped, vulnerability: str, its_risk: float) -> None:
        self.answers[answer.id] = answer
        self._contributions[answer.id].append((its_risk * weight(answer), vulnerability))
        self._weights[answer.id] += weight(answer)
        if answer.source is Source.PREDICTED:
            self._predicted[answer.id] += its_risk * answer.confidence

    def ranked(self, whole: float, coverage: Coverage | None) -> list[Exposure]:
        sums = {entry: sum(exposure for exposure, _ in parts) for entry, parts in self._contributions.items()}
        return [
            Exposure(
                entry,
                short_name(self.answers[entry].name),
                exposure,
                exposure / whole,
                self._predicted[entry] / exposure,
                self._weights[entry] / len(self._contributions[entry]),
                [name for _, name in sorted(self._contributions[entry], key=itemgetter(0), reverse=True)],
                getattr(self.answers[entry], "detections", ()),
                coverage.of(entry, [name for _, name in self._contributions[entry]]) if coverage else None,
            )
            for entry, exposure in sorted(sums.items(), key=itemgetter(1), reverse=True)
        ]


def summarise(*parts: Report, coverage: Coverage | None = None) -> Summary:
    """The summary of a report, or of its parts. With `coverage`, it has the detection gaps."""
    fleet = Fleet(coverage)
    for part in parts:
        fleet.add(part)
    return fleet.summary()
