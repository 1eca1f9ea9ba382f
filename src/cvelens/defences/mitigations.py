"""The defences of many vulnerabilities, ranked as those of one are: fix, way in, impact."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

import msgspec

from cvelens.defences.fix import UPDATE, is_awaited
from cvelens.domain.defence import Defence, Detection, Purpose
from cvelens.domain.report import Result

_STAND_INS, _STAND_IN_DETECTIONS = 4, 3
_LEADING = {Purpose.FIX: 1, Purpose.WAY_IN: 3, Purpose.IMPACT: 2}
_FIX_REASON = "Only the fixes remove the flaws"


class Step(msgspec.Struct, frozen=True):
    """One mitigation in a plan. The shares are of the fleet's risk."""

    id: str
    name: str
    adds: float
    covered: float
    """By this step and the earlier ones of the same purpose."""
    techniques: list[str]
    """Those that it works against, by their risk."""
    purpose: Purpose
    reason: str
    """The one that it has for most of the risk that it adds."""
    vulnerabilities: list[str]
    """The ids of those that list it."""


class Advised(Protocol):
    """A Result, or what is kept of one."""

    @property
    def defences(self) -> tuple[Defence, ...]: ...

    @property
    def detections(self) -> tuple[Detection, ...]: ...


@dataclass
class _Alike:
    """Vulnerabilities that have the same defences."""

    defences: tuple[Defence, ...]
    risk: float = 0.0
    ids: list[str] = field(default_factory=list)


class FleetMitigations:
    """Gathers results' defences. It keeps ids and sums, not results."""

    def __init__(self) -> None:
        self._groups: dict[tuple[Defence, ...], _Alike] = {}

    def add(self, result: Result, risk: float) -> None:
        defences = tuple(_general(defence) for defence in result.defences if not is_awaited(defence))
        group = self._groups.get(defences) or self._groups.setdefault(defences, _Alike(defences))
        group.risk += risk
        group.ids.append(result.id)

    def ranked(self) -> list[Step]:
        """Within each purpose, each step takes the mitigation that fits most of the risk still uncovered."""
        return [step for purpose in Purpose for step in self._steps(purpose)]

    def _steps(self, purpose: Purpose) -> Iterator[Step]:
        whole, covered = sum(group.risk for group in self._groups.values()), 0.0
        listings: defaultdict[str, list[tuple[Defence, _Alike]]] = defaultdict(list)
        for group in self._groups.values():
            for defence in group.defences:
                if defence.purpose is purpose and defence.id.startswith("M"):
                    listings[defence.id].append((defence, group))
        uncovered = {id(group) for group in self._groups.values() if group.risk}
        while True:
            open_listings = {m: [pair for pair in listings[m] if id(pair[1]) in uncovered] for m in listings}
            gains = {m: sum(group.risk for _, group in pairs) for m, pairs in open_listings.items() if pairs}
            if not gains:
                return
            best = max(gains, key=gains.__getitem__)
            covered += gains[best]
            yield Step(
                best,
                listings[best][0][0].name,
                gains[best] / whole,
                covered / whole,
                _by_weight((d.technique, group.risk) for d, group in listings[best] if d.technique),
                purpose,
                _by_weight((d.reason, group.risk) for d, group in open_listings[best])[0],
                [name for _, group in listings[best] for name in group.ids],
            )
            uncovered -= {id(group) for _, group in open_listings[best]}


def leading(steps: Iterable[Step]) -> list[Step]:
    """The first few steps for each purpose, for a view with little room."""
    taken = Counter[Purpose]()
    kept = []
    for step in steps:
        taken[step.purpose] += 1
        if taken[step.purpose] <= _LEADING[step.purpose]:
            kept.append(step)
    return kept


def stand_ins(results: Iterable[Advised]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The ids of the mitigations and detection strategies to use where these flaws have no fix, best first.

    Give the most urgent result first. One counts for more the more results list it, and the earlier they do.
    """
    mitigations, detections = [], []
    for rank, result in enumerate(results, 1):
        others = (defence for defence in result.defences if defence.purpose is not Purpose.FIX)
        mitigations += [(defence.id, 1 / (rank * place)) for place, defence in enumerate(others, 1)]
        detections += [(found.id, 1 / (rank * place)) for place, found in enumerate(result.detections, 1)]
    return tuple(_by_weight(mitigations)[:_STAND_INS]), tuple(_by_weight(detections)[:_STAND_IN_DETECTIONS])


def _general(defence: Defence) -> Defence:
    """Without the version to install, which differs for each vulnerability."""
    if defence.purpose is Purpose.FIX:
        reason = _FIX_REASON if defence.id == UPDATE else "The scanner's solution is a change of settings"
        return Defence(defence.id, defence.name, reason, Purpose.FIX)
    return defence


def _by_weight(weighted: Iterable[tuple[str, float]]) -> list[str]:
    sums: defaultdict[str, float] = defaultdict(float)
    for name, weight in weighted:
        sums[name] += weight
    return sorted(sums, key=sums.__getitem__, reverse=True)
