"""The answers: one Result for each vulnerability, gathered in a Report."""

from collections import Counter
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import Annotated

import msgspec

from cvelens.domain.analytic import LogSource
from cvelens.domain.asset import Asset
from cvelens.domain.attack_pattern import AttackPattern
from cvelens.domain.change import Change, Changes
from cvelens.domain.defence import Defence, Detection
from cvelens.domain.exposure import Exposure
from cvelens.domain.gate_result import GateResult
from cvelens.domain.incomplete import Cause, Incomplete, causes_of
from cvelens.domain.options import Question
from cvelens.domain.plan import PlanStep
from cvelens.domain.priority import Priority
from cvelens.domain.rules import RuleMatches
from cvelens.domain.ssvc import SsvcPoints
from cvelens.domain.suggested_cvss import SuggestedCvss
from cvelens.domain.vex import VexSummary
from cvelens.domain.vulnerability import Finding

REPORT_FORMAT = 1
TOP_WEAKNESSES, TOP_TECHNIQUES = 3, 5
"""How many answers a result lists, unless `top` says otherwise."""
NOT_A_DESCRIPTION = "the text does not read like an English description of a vulnerability"
ONLY_A_DENIAL = "the text rules a flaw out, and describes no other"
NO_FLAW_REASONS = (NOT_A_DESCRIPTION, ONLY_A_DENIAL)
"""The `reason` of an unsure result whose text seems to be about something else."""
_RESULTS_IN_REPR = 3


class Status(StrEnum):
    MAPPED = "mapped"
    UNSURE = "unsure"
    REJECTED = "rejected"
    UNRESOLVED = "unresolved"
    INVALID = "invalid"


class Verdict(StrEnum):
    SURE = "sure"
    UNSURE = "unsure"


class Source(StrEnum):
    """Where an answer comes from, highest rank first."""

    ANALYST = "analyst"
    RECORD = "record"
    CURATED = "curated"
    PREDICTED = "predicted"


class Role(StrEnum):
    """A technique's place in an attack, in the terms of CTID's mapping method."""

    EXPLOITATION = "exploitation"
    PRIMARY_IMPACT = "primary_impact"
    SECONDARY_IMPACT = "secondary_impact"


class EvidenceKind(StrEnum):
    PHRASE = "phrase"
    WEAKNESS = "weakness"
    CVSS = "cvss"
    PATH = "path"
    SIMILAR = "similar"
    GENERATED = "generated"
    REPORTED = "reported"


class FlagKind(StrEnum):
    DISCOURAGED = "discouraged"
    PROHIBITED = "prohibited"
    NOT_A_WEAKNESS = "not_a_weakness"
    UNKNOWN = "unknown"
    CONTRADICTED = "contradicted"


class Evidence(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    kind: EvidenceKind
    text: str
    span: tuple[int, int] | None = None
    """Where a phrase stands in the description, in Unicode code points, end excluded."""


class Answer(msgspec.Struct, frozen=True, gc=False):
    id: str
    name: str
    confidence: Annotated[float, msgspec.Meta(ge=0, le=1)]


class Weakness(Answer, frozen=True, omit_defaults=True):
    source: Source
    usage: str | None
    """MITRE's advice on mapping to this entry."""
    # A factory's value is never omitted as a default, so JSON always has this field.
    evidence: tuple[Evidence, ...] = msgspec.field(default_factory=lambda: ())
    passage: Evidence | None = None
    """The part of the text that states this flaw. Like `verdict`, it is set only where a text describes
    several flaws, and then on the leading answer of each."""
    verdict: Verdict | None = None


class Technique(Answer, frozen=True):
    source: Source
    role: Role
    tactics: tuple[str, ...]
    evidence: tuple[Evidence, ...] = ()
    subtechniques: tuple[Answer, ...] = ()
    mitigations: tuple[str, ...] = ()
    detections: tuple[str, ...] = ()
    """Like `mitigations`, ids that ATT&CK links to the technique. The Report's catalogue names them."""


class ReportedUse(msgspec.Struct, frozen=True, gc=False):
    """A group, campaign or piece of software that ATT&CK reports as having used a CVE."""

    actor: str
    techniques: tuple[str, ...]


class Flag(msgspec.Struct, frozen=True, gc=False):
    """A stated CWE that deserves a second look, and the entry that fits better where there is one."""

    kind: FlagKind
    cwe: str
    better: Answer | None = None


class Result(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    id: str
    aliases: tuple[str, ...]
    status: Status
    weaknesses: tuple[Weakness, ...]
    techniques: tuple[Technique, ...]
    reason: str | None = None
    weakness_verdict: Verdict | None = None
    technique_verdict: Verdict | None = None
    broader: Answer | None = None
    """What the text supports where no weakness is sure: an entry out of scope, such as CWE-20, or the
    common parent of entries that split the vote."""
    flags: tuple[Flag, ...] = ()
    notes: tuple[str, ...] = ()
    description: str = ""
    cwe: tuple[str, ...] = ()
    """As the record states them, categories included."""
    cvss: str | None = None
    kev: bool = False
    epss: float | None = None
    findings: tuple[Finding, ...] = ()
    used_by: tuple[ReportedUse, ...] = ()
    rejected_cwe: tuple[str, ...] = ()
    """Those of `cwe` that an analyst rejected."""
    weaknesses_beyond_top: tuple[Answer, ...] = ()
    techniques_beyond_top: tuple[Answer, ...] = ()
    """Credible predictions that found no room within `top`, sub-techniques included. Gates see them."""
    incomplete: tuple[Cause, ...] = ()
    """What in the report's `incomplete` also bears on this result, for formats that hold only results."""
    split_between: tuple[str, ...] = ()
    """The two entries that split the vote, where `broader` is their common parent."""
    suggested_cvss: SuggestedCvss | None = None
    """A prediction, made only where no vector is stated."""
    cvss_verdict: Verdict | None = None
    """Set only where the vector was the one question asked."""
    attack_patterns: tuple[AttackPattern, ...] = ()
    defences: tuple[Defence, ...] = ()
    """In order of use: the fix, what hinders the way in, and what limits the impact."""
    detections: tuple[Detection, ...] = ()
    """That of the way in comes first."""
    rules: RuleMatches | None = None
    """Set on an exposed result where the run was given the team's detection rules."""
    kev_due: str | None = None
    """The date by which KEV tells US federal agencies to fix it."""
    ransomware: bool = False
    """KEV knows of its use in ransomware campaigns."""
    ssvc_points: SsvcPoints | None = None
    priority: Priority | None = None
    """Set where the result is exposed."""
    change: Change | None = None
    """Set where the run had a baseline."""
    newly_exploited: bool = False
    """The baseline had it open, and did not know it to be exploited."""
    exposure: Exposure | None = None
    """The kind of product and the way in, as the technique model predicts them."""

    @property
    def flaws(self) -> list[Weakness]:
        """The leading answer of each flaw where the text describes several; otherwise none."""
        return [weakness for weakness in self.weaknesses if weakness.verdict]

    def answers_to(self, question: Question) -> Sequence[Weakness | Technique]:
        """The catalogue entries that answer a question. None answers that of the CVSS vector."""
        match question:
            case Question.CWE:
                return self.weaknesses
            case Question.ATTACK:
                return self.techniques
            case Question.CVSS:
                return ()

    def verdict_on(self, question: Question) -> Verdict | None:
        match question:
            case Question.CWE:
                return self.weakness_verdict
            case Question.ATTACK:
                return self.technique_verdict
            case Question.CVSS:
                return self.cvss_verdict


class Reference(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """What MITRE says of an entry that a report mentions. The prose needs the store."""

    name: str
    leads_to: tuple[str, ...] = ()
    """A weakness's attack patterns, a pattern's parent techniques, or a technique's tactics."""
    stix_id: str | None = None
    definition: str = ""
    advice: tuple[str, ...] = ()
    """CWE's own mitigations."""
    created: str | None = None
    """When MITRE created the STIX object of a technique or mitigation."""
    url: str | None = None
    """The page of a D3FEND countermeasure."""
    log_sources: tuple[LogSource, ...] = ()
    """What an analytic reads. An analytic's `name` is its platform."""


Catalogue = dict[str, Reference]


class Settings(msgspec.Struct, frozen=True):
    """The options that decided which answers a report holds, so that a later gate knows what it lacks."""

    least_credible: float
    """The confidence from which predictions beyond `top` were kept."""
    only: Question | None = None
    curated: bool = True
    decisions: bool = True

    def leaves_out(self, question: Question) -> bool:
        """Whether the question was not asked, or some facts about it were not applied."""
        without_ctid = question is Question.ATTACK and not self.curated
        return self.only not in (None, question) or without_ctid or not self.decisions


class Report(msgspec.Struct, frozen=True, kw_only=True):
    cvelens_report: int = REPORT_FORMAT
    versions: dict[str, str]
    """Of cvelens, its models and the catalogues, and of the KEV and EPSS that were used."""
    results: list[Result]
    catalogue: Catalogue = {}
    """Every tactic in the order of the matrix, then each entry on the results' paths."""
    settings: Settings | None = None
    """None in a report from cvelens 0.2.0."""
    incomplete: list[Incomplete] = []
    """What could not be checked. Where a report comes in parts, the last has this and `gates`."""
    gates: list[GateResult] = []
    vex: VexSummary | None = None
    """What the statements of `--vex` ruled out. The last part has it."""
    assets: list[Asset] = []
    """Every asset that was scanned, even if it is clean. The last part has this and the fields below."""
    plan: list[PlanStep] = []
    """The upgrades and patches, in order of urgency."""
    unfixed: list[PlanStep] = []
    """The open findings that no step of the plan closes, in the same order."""
    changes: Changes | None = None

    @classmethod
    def join(cls, parts: Sequence[Report]) -> Report:
        """The whole of a report that came in one or more parts."""
        return cls(
            versions=parts[0].versions,
            results=[result for part in parts for result in part],
            catalogue={key: entry for part in parts for key, entry in part.catalogue.items()},
            settings=parts[0].settings,
            incomplete=[item for part in parts for item in part.incomplete],
            gates=[gate for part in parts for gate in part.gates],
            vex=next((part.vex for part in reversed(parts) if part.vex), None),
            assets=[asset for part in parts for asset in part.assets],
            plan=[step for part in parts for step in part.plan],
            unfixed=[step for part in parts for step in part.unfixed],
            changes=next((part.changes for part in reversed(parts) if part.changes), None),
        )

    def __repr__(self) -> str:
        """The counts, the first results and what was incomplete, in a few lines."""
        statuses = Counter(result.status for result in self)
        counts = "".join(f", {statuses[status]:,} {status}" for status in Status if statuses[status])
        lines = [f"<Report: {len(self):,} result{'' if len(self) == 1 else 's'}{counts}"]
        for result in self.results[:_RESULTS_IN_REPR]:
            firsts = [answers[0].id for answers in (result.weaknesses, result.techniques) if answers]
            lines.append(" ".join([repr(result.id[:40]), result.status, *firsts]))
        if len(self) > _RESULTS_IN_REPR:
            lines.append(f"and {len(self) - _RESULTS_IN_REPR:,} more")
        if self.incomplete:
            lines.append(f"incomplete: {', '.join(causes_of(self.incomplete))}")
        if self.gates:
            lines.append(f"gates: {', '.join(f'{gate.gate} {gate.state}' for gate in self.gates)}")
        return "\n  ".join(lines) + ">"

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __getitem__(self, index: int) -> Result:
        return self.results[index]
