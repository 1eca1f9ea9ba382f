"""The patch plan: grouping open findings by the action that closes them, and ordering the groups."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import chain
from operator import attrgetter

from cvelens.defences.baseline import is_new
from cvelens.defences.fixes import remedies_for
from cvelens.defences.packages import Package
from cvelens.defences.plan_steps import Flaw, OpenFinding, ranked_step
from cvelens.defences.risk import risk
from cvelens.defences.versions import SYSTEM_ECOSYSTEMS, lowest_fixing_all, release_of
from cvelens.domain.asset import Asset
from cvelens.domain.plan import Action, PlanStep
from cvelens.domain.priority import Priority, Tier
from cvelens.domain.report import Report, Result
from cvelens.domain.vulnerability import Finding

# A quoted command or a bulletin's number. Without one, a solution may only say "see the references".
_NAMES_ITS_PATCH = re.compile(r"'\w+ [^']+'|\d{6}")


class Planner:
    """Builds the plan from a report that is added part by part, once its results have their priority.

    A result without findings names nothing to patch. It is left out, unless `every_result` is asked for.
    """

    def __init__(self, *, every_result: bool = False) -> None:
        self._every_result = every_result
        self._upgrades: defaultdict[tuple[Package, str | None], list[OpenFinding]] = defaultdict(list)
        """By package and installed version."""
        self._others: defaultdict[Hashable, list[OpenFinding]] = defaultdict(list)
        self._whole_risk = 0.0
        self._has_findings = False

    def add(self, part: Report) -> None:
        for result in part:
            if priority := result.priority:
                its_risk = risk(result)
                self._whole_risk += its_risk
                self._has_findings = self._has_findings or bool(result.findings)
                # A plan must not seem to close every exploited flaw where one was listed by its id alone.
                if result.findings or priority.tier is Tier.EXPLOITED or self._every_result:
                    self._add_findings(result, priority, its_risk)

    def steps(self, assets: Mapping[str, Asset]) -> tuple[list[PlanStep], list[PlanStep]]:
        """The upgrades and patches, and what has no fix. Each list is in order of urgency."""
        if not (self._has_findings or self._every_result):
            return [], []
        others = ((findings[0].remedy.solution, findings) for findings in self._others.values())
        groups = chain(self._upgrade_groups(), others)
        ranked = [ranked_step(fix, findings, assets, self._whole_risk) for fix, findings in groups]
        # Equals stand by name, so that the order of the inputs changes nothing.
        ranked.sort(
            key=lambda each: (each.step.package or "", each.step.fix or "", each.step.vulnerabilities)
        )
        steps = [each.step for each in sorted(ranked, key=attrgetter("rank"), reverse=True)]
        return [step for step in steps if step.fix], [step for step in steps if not step.fix]

    def _add_findings(self, result: Result, priority: Priority, its_risk: float) -> None:
        findings = [finding for finding in result.findings if finding.exposed] or [Finding()]
        flaw = Flaw.of(result, priority, its_risk / len(findings))
        for finding, remedy in zip(findings, remedies_for(findings), strict=True):
            found = OpenFinding(flaw, remedy, finding.asset, finding.check, is_new(finding, result))
            if remedy.package and remedy.action is Action.UPGRADE:
                self._upgrades[remedy.package, remedy.installed].append(found)
            else:
                self._others[_shared_by_one_action(found)].append(found)
            if not (remedy.versions or remedy.solution):
                flaw.defences, flaw.detections = result.defences, result.detections

    def _upgrade_groups(self) -> Iterator[tuple[str, list[OpenFinding]]]:
        """A version and its findings for each package, or for each of its lines of releases."""
        ecosystems: defaultdict[str, set[str | None]] = defaultdict(set)
        for package, _ in self._upgrades:
            ecosystems[package.name.casefold()] |= {package.ecosystem} - {None}
        by_line: defaultdict[tuple[str | None, str, Hashable], list[OpenFinding]] = defaultdict(list)
        for (package, _), findings in self._upgrades.items():
            # A spreadsheet names no ecosystem, but a scan beside it may.
            if len(named := ecosystems[package.name.casefold()]) == 1:
                package = package._replace(ecosystem=next(iter(named)))
            line = _release_line(package, _lowest_fix(findings, package.ecosystem))
            by_line[package.ecosystem, package.key, line] += findings
        by_fix: defaultdict[tuple[str | None, str, str], list[OpenFinding]] = defaultdict(list)
        for (ecosystem, name, _), findings in by_line.items():
            by_fix[ecosystem, name, _lowest_fix(findings, ecosystem)] += findings
        return ((fix, findings) for (*_, fix), findings in by_fix.items())


def _shared_by_one_action(found: OpenFinding) -> Hashable:
    """What findings without an upgrade have in common when they are one piece of work."""
    remedy = found.remedy
    package = (remedy.package.ecosystem, remedy.package.key) if remedy.package else None
    if remedy.solution:
        check = None if package or _NAMES_ITS_PATCH.search(remedy.solution) else found.check
        return package, remedy.solution.casefold(), check
    return remedy.action, package or found.check or found.flaw.id


def _lowest_fix(findings: Sequence[OpenFinding], ecosystem: str | None) -> str:
    return lowest_fixing_all({found.remedy.versions for found in findings}, ecosystem)


def _release_line(package: Package, fix: str) -> Hashable:
    """Installations may share an upgrade within one major release, and one release of a distribution."""
    if package.ecosystem not in SYSTEM_ECOSYSTEMS:
        return release_of(fix)[0]
    numbers = re.findall(r"\d+", package.distribution or "")
    # Scanners spell a distribution differently, but not its number. Alpine's releases have two.
    release = tuple(numbers[: 2 if package.ecosystem == "apk" else 1]) or package.distribution
    return (release, release_of(fix)[0]) if release else fix
