"""Describing one step of the plan: its assets, vulnerabilities and techniques, and each owner's part."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple, Self

from cvelens.defences.credibility import credible, weight
from cvelens.defences.fixes import Remedy
from cvelens.defences.mitigations import stand_ins
from cvelens.defences.priority import Reach, Urgency, by_exposure, urgency
from cvelens.defences.versions import in_order
from cvelens.domain.asset import Asset
from cvelens.domain.defence import Defence, Detection
from cvelens.domain.plan import PlanStep, Ticket
from cvelens.domain.priority import Priority, Tier
from cvelens.domain.report import Result

_REASONS_QUOTED = 2


@dataclass(eq=False, slots=True)
class Flaw:
    """What the plan keeps of an exposed result."""

    id: str
    tier: Tier
    urgency: Urgency
    reasons: tuple[str, ...]
    due: str | None
    risk_per_finding: float
    techniques: dict[str, float]
    """The weight of each credible one."""
    defences: tuple[Defence, ...] = ()
    detections: tuple[Detection, ...] = ()
    """Like `defences`, needed only where a finding has no fix."""

    @classmethod
    def of(cls, result: Result, priority: Priority, risk_per_finding: float) -> Self:
        rank = urgency(result)
        # The last reason tells of all the result's assets, and a step has its own.
        reasons = (priority.reasons[:-1] if rank.assets else priority.reasons)[:_REASONS_QUOTED]
        techniques = {technique.id: weight(technique) for technique in credible(result, result.techniques)}
        return cls(result.id, priority.tier, rank, reasons, result.kev_due, risk_per_finding, techniques)


class OpenFinding(NamedTuple):
    flaw: Flaw
    remedy: Remedy
    asset: str | None
    check: str | None
    is_new: bool


class Ranked(NamedTuple):
    rank: tuple[float, ...]
    """Greater is more urgent: by the step's most urgent flaw, and then by its share of the risk."""
    step: PlanStep


def ranked_step(
    fix: str | None, findings: Sequence[OpenFinding], assets: Mapping[str, Asset], whole_risk: float
) -> Ranked:
    """The step in which `fix` closes these findings or, without one, in which they stay open."""
    packages = {found.remedy.package for found in findings if found.remedy.package}
    package = min(packages, key=lambda named: (not named.ecosystem, named.name), default=None)
    ecosystem = package.ecosystem if package else None
    checks = {found.check for found in findings}
    risks: defaultdict[Flaw, float] = defaultdict(float)
    for found in findings:
        risks[found.flaw] += found.flaw.risk_per_finding
    lead, work = _work(findings, ecosystem, assets)
    mitigations, detections = stand_ins(() if fix else sorted(risks, key=attrgetter("urgency"), reverse=True))
    step = PlanStep(
        **work,
        action=findings[0].remedy.action,
        package=package.name if package else None,
        fix=fix,
        check=checks.pop() if len(checks) == 1 else None,
        ecosystem=ecosystem,
        share=round(sum(risks.values()) / whole_risk, 10),
        techniques=_by_exposure(risks),
        mitigations=mitigations,
        detections=detections,
        tickets=_tickets(findings, work, ecosystem, assets),
    )
    rank = (lead.tier, lead.internet_facing, lead.criticality, lead.ransomware, lead.severity, step.share)
    return Ranked(rank, step)


def _by_exposure(risks: Mapping[Flaw, float]) -> tuple[str, ...]:
    """The ids of these flaws' techniques."""
    exposure: defaultdict[str, float] = defaultdict(float)
    for flaw, risk in risks.items():
        for technique, its_weight in flaw.techniques.items():
            exposure[technique] += risk * its_weight
    return tuple(sorted(exposure, key=exposure.__getitem__, reverse=True))


def _tickets(
    findings: Sequence[OpenFinding], whole: dict[str, Any], ecosystem: str | None, assets: Mapping[str, Asset]
) -> tuple[Ticket, ...]:
    """Each owner's part, most urgent first. `whole` is the work of all these findings."""
    by_owner = defaultdict(list)
    for found in findings:
        by_owner[assets[found.asset].owner if found.asset else None].append(found)
    if len(by_owner) == 1:
        return tuple(Ticket(**whole, owner=owner) for owner in by_owner if owner)
    parts = [(*_work(theirs, ecosystem, assets), owner) for owner, theirs in by_owner.items()]
    return tuple(
        Ticket(**work, owner=owner) for _, work, owner in sorted(parts, key=itemgetter(0), reverse=True)
    )


def _work(
    findings: Sequence[OpenFinding], ecosystem: str | None, assets: Mapping[str, Asset]
) -> tuple[Urgency, dict[str, Any]]:
    """The urgency of the most urgent of these findings, and the fields of a `Work` that covers them."""
    places: defaultdict[Flaw, set[str | None]] = defaultdict(set)
    for found in findings:
        places[found.flaw].add(found.asset)
    reach = {flaw: Reach.of([assets[name] for name in names if name]) for flaw, names in places.items()}
    ranks = {flaw: flaw.urgency.within(reach[flaw]) for flaw in places}
    flaws = sorted(sorted(places, key=attrgetter("id")), key=ranks.__getitem__, reverse=True)
    lead, new = flaws[0], {found.flaw for found in findings if found.is_new}
    reasons = [*lead.reasons, reach[lead].in_words()] if reach[lead].is_alarming else lead.reasons
    its_assets = [assets[name] for name in {found.asset for found in findings} if name]
    return ranks[lead], {
        "tier": lead.tier,
        "reason": f"{lead.id}: {'; '.join(reasons)}",
        "installed": tuple(in_order(filter(None, (found.remedy.installed for found in findings)), ecosystem)),
        "assets": tuple(asset.name for asset in sorted(its_assets, key=by_exposure)),
        "vulnerabilities": tuple(flaw.id for flaw in flaws),
        "exploited": tuple(flaw.id for flaw in flaws if flaw.tier is Tier.EXPLOITED),
        "new": tuple(flaw.id for flaw in flaws if flaw in new),
        "due": min((flaw.due for flaw in flaws if flaw.due), default=None),
        "findings": len(findings),
    }
