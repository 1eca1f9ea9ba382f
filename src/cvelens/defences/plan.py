"""The patch plan: grouping open findings by the action that closes them, and ordering the groups."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from cvelens.defences.baseline import is_new
from cvelens.defences.credibility import credible, weight
from cvelens.defences.fixes import Remedy, remedy_for
from cvelens.defences.packages import Package
from cvelens.defences.priority import Reach, Urgency, by_exposure, urgency
from cvelens.defences.risk import risk
from cvelens.defences.versions import SYSTEM_ECOSYSTEMS, in_order, lowest_fixing_all, release_of
from cvelens.domain.asset import Asset
from cvelens.domain.plan import Action, PlanStep, Ticket
from cvelens.domain.priority import Priority, Tier
from cvelens.domain.report import Report, Result
from cvelens.domain.vulnerability import Finding

# A quoted command or a bulletin's number. Without one, a solution may only say "see the references".
_NAMES_ITS_PATCH = re.compile(r"'\w+ [^']+'|\d{6}")
_REASONS_QUOTED = 2


@dataclass(eq=False, slots=True)
class _Flaw:
    """What the plan keeps of an exposed result."""

    id: str
    priority: Priority
    urgency: Urgency
    reasons: tuple[str, ...]
    due: str | None
    risk_per_finding: float
    techniques: dict[str, float]
    """The weight of each credible one."""


class _Open(NamedTuple):
    """An open finding."""

    flaw: _Flaw
    remedy: Remedy
    asset: str | None
    check: str | None
    is_new: bool


class _Group(NamedTuple):
    fix: str | None
    findings: list[_Open]


class Planner:
    """Builds the plan from a report that is added part by part, once its results have their priority."""

    def __init__(self) -> None:
        self._upgrades: defaultdict[tuple[Package, str | None], list[_Open]] = defaultdict(list)
        """By package and installed version."""
        self._others: defaultdict[Hashable, list[_Open]] = defaultdict(list)
        self._whole_risk = 0.0
        self._has_findings = False

    def add(self, part: Report) -> None:
        for result in part:
            if priority := result.priority:
                its_risk = risk(result)
                self._whole_risk += its_risk
                self._has_findings = self._has_findings or bool(result.findings)
                # A plan must not seem to close every exploited flaw where one was listed by its id alone.
                if result.findings or priority.tier is Tier.EXPLOITED:
                    self._add_findings(result, priority, its_risk)

    def steps(self, assets: Mapping[str, Asset]) -> tuple[list[PlanStep], list[PlanStep]]:
        """The upgrades and patches, and what has no fix. Each list is in order of urgency."""
        if not self._has_findings:
            return [], []
        others = (_Group(findings[0].remedy.solution, findings) for findings in self._others.values())
        ranked = [self._step(group, assets) for group in (*self._upgrade_groups(), *others)]
        ranked.sort(key=lambda pair: (pair[1].package or "", pair[1].fix or "", pair[1].vulnerabilities))
        ranked.sort(key=lambda pair: pair[0], reverse=True)
        steps = [step for _, step in ranked]
        return [step for step in steps if step.fix], [step for step in steps if not step.fix]

    def _add_findings(self, result: Result, priority: Priority, its_risk: float) -> None:
        findings = [finding for finding in result.findings if finding.exposed] or [Finding()]
        techniques = {technique.id: weight(technique) for technique in credible(result, result.techniques)}
        rank = urgency(result)
        # The last reason tells of all the result's assets, and a step has its own.
        reasons = (priority.reasons[:-1] if rank.assets else priority.reasons)[:_REASONS_QUOTED]
        flaw = _Flaw(result.id, priority, rank, reasons, result.kev_due, its_risk / len(findings), techniques)
        for finding in findings:
            remedy = remedy_for(finding)
            found = _Open(flaw, remedy, finding.asset, finding.check, is_new(finding, result))
            if remedy.package and remedy.action is Action.UPGRADE:
                self._upgrades[remedy.package, remedy.installed].append(found)
            else:
                self._others[_shared_by_one_action(found)].append(found)

    def _upgrade_groups(self) -> Iterator[_Group]:
        """One for each package, unless its installations need different lines of releases."""
        ecosystems = defaultdict(set)
        for package, _ in self._upgrades:
            ecosystems[package.name.casefold()] |= {package.ecosystem} - {None}
        by_line, by_fix = defaultdict(list), defaultdict(list)
        for (package, _), findings in self._upgrades.items():
            # A spreadsheet names no ecosystem, but a scan beside it may.
            if len(named := ecosystems[package.name.casefold()]) == 1:
                package = package._replace(ecosystem=next(iter(named)))
            line = _release_line(package, _lowest_fix(findings, package.ecosystem))
            by_line[package.ecosystem, package.key, line] += findings
        for (ecosystem, name, _), findings in by_line.items():
            by_fix[ecosystem, name, _lowest_fix(findings, ecosystem)] += findings
        return (_Group(fix, findings) for (*_, fix), findings in by_fix.items())

    def _step(self, group: _Group, assets: Mapping[str, Asset]) -> tuple[tuple[Any, ...], PlanStep]:
        """A step, after the key by which it is ranked: by its most urgent flaw, and then by its risk."""
        findings = group.findings
        packages = {found.remedy.package for found in findings if found.remedy.package}
        package = min(packages, key=lambda named: (not named.ecosystem, named.name), default=None)
        ecosystem = package.ecosystem if package else None
        checks = {found.check for found in findings}
        exposure = Counter[str]()
        for flaw, count in Counter(found.flaw for found in findings).items():
            for technique, its_weight in flaw.techniques.items():
                exposure[technique] += count * flaw.risk_per_finding * its_weight
        share = round(sum(found.flaw.risk_per_finding for found in findings) / self._whole_risk, 8)
        lead, work = _work(findings, ecosystem, assets)
        step = PlanStep(
            **work,
            action=findings[0].remedy.action,
            package=package.name if package else None,
            fix=group.fix,
            check=checks.pop() if len(checks) == 1 else None,
            ecosystem=ecosystem,
            share=share,
            techniques=tuple(technique for technique, _ in exposure.most_common()),
            tickets=_tickets(findings, work, ecosystem, assets),
        )
        return (
            lead.tier,
            lead.internet_facing,
            lead.criticality,
            lead.ransomware,
            lead.severity,
            share,
        ), step


def _shared_by_one_action(found: _Open) -> Hashable:
    """What findings without an upgrade have in common when they are one piece of work."""
    remedy = found.remedy
    package = (remedy.package.ecosystem, remedy.package.key) if remedy.package else None
    if remedy.solution:
        check = None if package or _NAMES_ITS_PATCH.search(remedy.solution) else found.check
        return package, remedy.solution.casefold(), check
    return remedy.action, package or found.check or found.flaw.id


def _lowest_fix(findings: Sequence[_Open], ecosystem: str | None) -> str:
    return lowest_fixing_all({found.remedy.versions for found in findings}, ecosystem)


def _release_line(package: Package, fix: str) -> Hashable:
    """Installations may share an upgrade within one major release, and one release of a distribution."""
    if package.ecosystem not in SYSTEM_ECOSYSTEMS:
        return release_of(fix)[0]
    numbers = re.findall(r"\d+", package.distribution or "")
    # Scanners spell a distribution differently, but not its number. Alpine's releases have two.
    release = tuple(numbers[: 2 if package.ecosystem == "apk" else 1]) or package.distribution
    return (release, release_of(fix)[0]) if release else fix


def _tickets(
    findings: list[_Open], whole: dict[str, Any], ecosystem: str | None, assets: Mapping[str, Asset]
) -> tuple[Ticket, ...]:
    """`whole` is the work of all these findings."""
    by_owner = defaultdict(list)
    for found in findings:
        by_owner[assets[found.asset].owner if found.asset else None].append(found)
    if not any(by_owner):
        return ()
    if len(by_owner) == 1:
        return (Ticket(**whole, owner=next(iter(by_owner))),)
    ranked = [(*_work(theirs, ecosystem, assets), owner) for owner, theirs in by_owner.items()]
    ranked.sort(key=lambda ticket: ticket[0], reverse=True)
    return tuple(Ticket(**work, owner=owner) for _, work, owner in ranked)


def _work(
    findings: Sequence[_Open], ecosystem: str | None, assets: Mapping[str, Asset]
) -> tuple[Urgency, dict[str, Any]]:
    """The urgency of the most urgent of these findings, and the fields of a `Work` that covers them."""
    places: defaultdict[_Flaw, set[str | None]] = defaultdict(set)
    for found in findings:
        places[found.flaw].add(found.asset)
    reach = {flaw: Reach.of([assets[name] for name in names if name]) for flaw, names in places.items()}
    ranks = {flaw: flaw.urgency.within(reach[flaw]) for flaw in places}
    flaws = sorted(sorted(places, key=lambda flaw: flaw.id), key=ranks.__getitem__, reverse=True)
    lead, new = flaws[0], {found.flaw for found in findings if found.is_new}
    reasons = [*lead.reasons, reach[lead].in_words()] if reach[lead].is_alarming else lead.reasons
    its_assets = [assets[name] for name in {found.asset for found in findings} if name]
    return ranks[lead], {
        "tier": lead.priority.tier,
        "reason": f"{lead.id}: {'; '.join(reasons)}",
        "installed": tuple(in_order(filter(None, (found.remedy.installed for found in findings)), ecosystem)),
        "assets": tuple(asset.name for asset in sorted(its_assets, key=by_exposure)),
        "vulnerabilities": tuple(flaw.id for flaw in flaws),
        "exploited": tuple(flaw.id for flaw in flaws if flaw.priority.tier is Tier.EXPLOITED),
        "new": tuple(flaw.id for flaw in flaws if flaw in new),
        "due": min((flaw.due for flaw in flaws if flaw.due), default=None),
        "findings": len(findings),
    }
