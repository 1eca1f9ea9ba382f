"""Comparing a report with an earlier one, finding by finding."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from operator import itemgetter
from typing import NamedTuple

from msgspec.structs import replace

from cvelens.defences.assets import plain_name, repository_of
from cvelens.defences.credibility import credible
from cvelens.defences.packages import package_of
from cvelens.defences.priority import Urgency, first_reason, tier_of, urgency
from cvelens.defences.risk import is_exposed
from cvelens.domain.change import Change, Changed, Changes
from cvelens.domain.ids import is_cve, is_published
from cvelens.domain.report import Report, Result, Status
from cvelens.domain.vulnerability import Finding, FindingState, Vulnerability

_PORT_OR_LINE = re.compile(r":\d+$")
# An id such as `17` or `findings.csv:17` only tells where a row stood.
_ROW_NUMBER = re.compile(r"(?:.*:)?\d+")
_ANYWHERE = Finding()


def is_news(result: Result) -> bool:
    """Whether a result is exposed, and new or newly exploited."""
    return (result.change is Change.NEW or result.newly_exploited) and is_exposed(result)


def is_new(finding: Finding, result: Result) -> bool:
    """Whether an open finding is new, or of a vulnerability that is newly exploited."""
    return result.newly_exploited or (finding.change or result.change) is Change.NEW


def new_findings(result: Result) -> tuple[Finding, ...]:
    return tuple(finding for finding in result.findings if finding.exposed and is_new(finding, result))


class _Place(NamedTuple):
    """Where a finding is. A package's version and path are left out, since a rebuild changes them."""

    asset: str
    within: str
    """Its package or, without one, its port or file."""

    @classmethod
    def of(cls, finding: Finding) -> _Place:
        package = package_of(finding)
        within = package.key if package else _PORT_OR_LINE.sub("", finding.location or "")
        return cls(plain_name(finding.asset), within)

    @classmethod
    def in_any_build(cls, finding: Finding) -> _Place:
        return cls(_any_build(finding), cls.of(finding).within)


class _Fate(Enum):
    STILL_OPEN = auto()
    FIXED = auto()
    RULED_OUT = auto()
    NOT_RESCANNED = auto()


@dataclass(eq=False)
class _Earlier:
    """A vulnerability of the baseline, and what the new report says of it."""

    record: Vulnerability
    now: dict[_Place, _Fate] = field(default_factory=dict)

    @property
    def open_findings(self) -> list[Finding]:
        return [] if self.record.rejected else _open(self.record.findings)


class Baseline:
    """Marks each result of a report that goes by as new or known, and then says what changed.

    A record's `kev` tells whether it was known to be exploited at the time. `scanned` names the baseline's
    assets, which may be clean.
    """

    def __init__(self, records: Iterable[Vulnerability], scanned: Iterable[str]) -> None:
        self._earlier = [_Earlier(record) for record in records if not record.error]
        self._by_name: defaultdict[str, list[_Earlier]] = defaultdict(list)
        self._assets = set(map(plain_name, scanned))
        for earlier in self._earlier:
            self._assets.update(plain_name(finding.asset) for finding in earlier.record.findings)
            for name in _names(earlier.record):
                self._by_name[name].append(earlier)
        self._new: list[tuple[Urgency, Changed]] = []
        self._newly_exploited: list[tuple[Urgency, Changed]] = []
        self._unchanged = 0
        self._techniques_before: dict[str, str] = {}
        self._techniques_now: dict[str, str] = {}
        self._ecosystems_without_asset: set[str | None] = set()

    def marked(self, result: Result) -> Result:
        """The result with its `change` and those of its open findings. Set its priority first."""
        if result.status is Status.INVALID:
            return result
        matches = self._matches(result)
        self._note(result, matches)
        was_open = [finding for earlier in matches for finding in earlier.open_findings]
        if not is_exposed(result):
            findings = tuple(replace(finding, change=None) for finding in result.findings)
            change = Change.KNOWN if matches else Change.NEW
            return replace(result, findings=findings, change=change, newly_exploited=False)
        is_known = self._test_for(was_open, _open(result.findings))
        findings = tuple(
            replace(f, change=(Change.KNOWN if is_known(f) else Change.NEW) if f.exposed else None)
            for f in result.findings
        )
        new = [finding for finding in findings if finding.change is Change.NEW]
        result = replace(
            result,
            findings=findings,
            change=Change.NEW if new or not was_open else Change.KNOWN,
            newly_exploited=result.kev and bool(was_open) and not any(then.record.kev for then in matches),
        )
        if result.change is Change.NEW:
            self._new.append(_changed(result, new))
        if result.newly_exploited:
            self._newly_exploited.append(_changed(result, _open(findings)))
        self._unchanged += not is_news(result)
        self._techniques_now |= (techniques := _techniques(result))
        self._techniques_before |= techniques if was_open else {}
        return result

    def changes(
        self,
        scanned: Collection[str],
        mapped: Callable[[list[Vulnerability]], Iterable[Report]],
        *,
        is_complete: bool,
    ) -> Changes:
        """What changed, once every result has been marked.

        `scanned` names the new report's assets. `mapped` gives the techniques of what is gone, by today's
        models. Unless the new scan `is_complete`, a finding's absence does not show that it is fixed.
        """
        successors = self._successors(set(map(plain_name, scanned)))
        gone: list[tuple[_Fate, Vulnerability]] = []
        for earlier in self._earlier:
            by_fate = defaultdict(list)
            for finding in earlier.open_findings:
                by_fate[self._fate(finding, earlier, successors, is_complete)].append(finding)
            by_fate.pop(_Fate.STILL_OPEN, None)
            gone += [(fate, replace(earlier.record, findings=tuple(them))) for fate, them in by_fate.items()]
        results = (result for part in mapped([record for _, record in gone]) for result in part)
        lists, before, unconfirmed = defaultdict(list), dict(self._techniques_before), set[str]()
        for (fate, record), result in zip(gone, results, strict=True):
            lists[fate].append(_changed(result, record.findings))
            before |= _techniques(result)
            unconfirmed.update(_techniques(result) if fate is _Fate.NOT_RESCANNED else ())
        now = self._techniques_now
        return Changes(
            new=_most_urgent_first(self._new),
            newly_exploited=_most_urgent_first(self._newly_exploited),
            fixed=_most_urgent_first(lists[_Fate.FIXED]),
            ruled_out=_most_urgent_first(lists[_Fate.RULED_OUT]),
            not_rescanned=_most_urgent_first(lists[_Fate.NOT_RESCANNED]),
            unchanged=self._unchanged,
            techniques_opened={id: now[id] for id in sorted(now.keys() - before.keys())},
            techniques_closed={id: before[id] for id in sorted(before.keys() - now.keys() - unconfirmed)},
        )

    def _matches(self, result: Result) -> list[_Earlier]:
        """The baseline's records of this vulnerability. Two CVEs of one advisory are not each other."""
        named = dict.fromkeys(earlier for name in _names(result) for earlier in self._by_name.get(name, ()))
        return [
            e for e in named if e.record.id == result.id or not (is_cve(e.record.id) and is_cve(result.id))
        ]

    def _note(self, result: Result, matches: list[_Earlier]) -> None:
        """Keep what the new report says at each place, for `changes`."""
        for finding in result.findings or (_ANYWHERE,):
            if not finding.asset:
                self._ecosystems_without_asset.add(_ecosystem(finding))
            place = _Place.of(finding)
            closed = _Fate.FIXED if finding.state is FindingState.FIXED else _Fate.RULED_OUT
            for earlier in matches:
                if finding.exposed and result.status is not Status.REJECTED:
                    earlier.now[place] = earlier.now[_Place.of(_ANYWHERE)] = _Fate.STILL_OPEN
                else:
                    earlier.now.setdefault(place, closed)

    def _test_for(self, was_open: list[Finding], now_open: list[Finding]) -> Callable[[Finding], bool]:
        """A test of whether a finding was open, under its asset's name or that of an earlier build.

        A package that has moved is known. Where it has more paths than it had, the further ones are new.
        """
        before, now = _paths(was_open, _Place.of), _paths(now_open, _Place.of)
        in_any_build = _paths(was_open, _Place.in_any_build)

        def is_known(finding: Finding) -> bool:
            place = _Place.of(finding)
            if not any(place):
                return bool(was_open)
            is_same_build = place.asset in self._assets
            paths = before.get(place) if is_same_build else in_any_build.get(_Place.in_any_build(finding))
            if paths is None:
                return False
            return not paths or finding.location in paths or len(now[place]) <= len(paths)

        return is_known

    def _successors(self, scanned: set[str]) -> Callable[[Finding], Sequence[str]]:
        """For a finding of the baseline, the names under which its asset was scanned again."""
        rebuilt = defaultdict(list)
        for name in scanned - self._assets:
            rebuilt[repository_of(name)].append(name)
        ecosystems = self._ecosystems_without_asset

        def successors(finding: Finding) -> Sequence[str]:
            if name := plain_name(finding.asset):
                return [name] if name in scanned else rebuilt.get(_any_build(finding), ())
            # npm audit and pip-audit name no asset, and a run of one says nothing of the other's packages.
            is_rescanned = _ecosystem(finding) in ecosystems if ecosystems else not scanned
            return [name] if is_rescanned else []

        return successors

    @staticmethod
    def _fate(
        finding: Finding, earlier: _Earlier, successors: Callable[[Finding], Sequence[str]], is_complete: bool
    ) -> _Fate:
        place, assets = _Place.of(finding), successors(finding)
        stated = {earlier.now.get(place._replace(asset=asset)) for asset in (place.asset, *assets)}
        if fate := next((fate for fate in _Fate if fate in stated), None):
            return fate
        return _Fate.FIXED if assets and is_complete else _Fate.NOT_RESCANNED


def _open(findings: Sequence[Finding]) -> list[Finding]:
    """A vulnerability without findings is open, at no place in particular."""
    return [finding for finding in findings if finding.exposed] if findings else [_ANYWHERE]


def _paths(findings: list[Finding], place_of: Callable[[Finding], _Place]) -> dict[_Place, set[str]]:
    """For each place, the paths at which its package was found. There are none if the scan gives none."""
    paths: dict[_Place, set[str]] = {}
    for finding in findings:
        found = paths.setdefault(place_of(finding), set())
        if finding.package and finding.location:
            found.add(finding.location)
    return paths


def _names(flaw: Result | Vulnerability) -> Iterator[str]:
    """What identifies a vulnerability from one scan to the next. A person's own id needs its text too."""
    yield from filter(is_published, (flaw.id, *flaw.aliases))
    if not is_published(flaw.id):
        text = " ".join(flaw.description.split())
        is_a_check = flaw.findings and not _ROW_NUMBER.fullmatch(flaw.id)
        yield flaw.id if is_a_check or not text else text


def _any_build(finding: Finding) -> str:
    """The name of a finding's asset without an image's tag. Without a package, `web:8443` is a port."""
    name = plain_name(finding.asset)
    return name if not finding.package and _PORT_OR_LINE.search(name) else repository_of(name)


def _ecosystem(finding: Finding) -> str | None:
    package = package_of(finding)
    return package.ecosystem if package else None


def _techniques(result: Result) -> dict[str, str]:
    return {technique.id: technique.name for technique in credible(result, result.techniques)}


def _changed(result: Result, findings: Sequence[Finding]) -> tuple[Urgency, Changed]:
    assets = sorted({finding.asset for finding in findings if finding.asset})
    packages = sorted({package.name for package in map(package_of, findings) if package})
    count = sum(finding is not _ANYWHERE for finding in findings)
    changed = Changed(result.id, tier_of(result), first_reason(result), tuple(assets), tuple(packages), count)
    return urgency(result), changed


def _most_urgent_first(ranked: list[tuple[Urgency, Changed]]) -> list[Changed]:
    return [changed for _, changed in sorted(ranked, key=itemgetter(0), reverse=True)]
