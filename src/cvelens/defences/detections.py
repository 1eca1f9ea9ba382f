"""ATT&CK's detection strategies for a result, with the analytics for its platform."""

from collections.abc import Iterator
from functools import lru_cache

from cvelens.defences.clues import LINUX, WINDOWS
from cvelens.defences.flaws import Flaw
from cvelens.defences.situation import Situation, likely_techniques
from cvelens.domain.defence import Detection
from cvelens.domain.exposure import WayIn
from cvelens.domain.report import Result, Role
from cvelens.knowledge import Knowledge, Relation

_USUAL_PLATFORMS = frozenset({WINDOWS, LINUX})
_ROLES = (Role.PRIMARY_IMPACT, Role.EXPLOITATION, Role.SECONDARY_IMPACT)
# ATT&CK's analytics for the script interpreters watch processes, and script in a page starts none.
_NOT_IN_A_PAGE = "T1059"


class Detections:
    def __init__(self, knowledge: Knowledge) -> None:
        self._knowledge = knowledge
        self._on = lru_cache(maxsize=4096)(self._on_platforms)

    def of(self, result: Result, situation: Situation) -> tuple[Detection, ...]:
        """For the technique of the way in, whatever its confidence, and then for the likely ones."""

        # A side channel leaves nothing in a log.
        if Flaw.SIDE_CHANNEL in situation.flaws and situation.way_in is WayIn.LOCAL:
            return ()
        platforms = situation.platforms
        found: tuple[Detection, ...] = ()
        way_in = [technique for technique in result.techniques if technique.id == situation.technique]
        others = [technique for technique in likely_techniques(result) if technique.id != situation.technique]
        if situation.technique and not way_in:
            found += self._on(situation.technique, platforms)
        for technique in way_in + sorted(others, key=lambda technique: _ROLES.index(technique.role)):
            if not (technique.id == _NOT_IN_A_PAGE and situation.way_in is WayIn.SCRIPT):
                narrower = technique.subtechniques and self._on(technique.subtechniques[0].id, platforms)
                found += narrower or self._on(technique.id, platforms)
        return found

    def _on_platforms(self, technique: str, platforms: frozenset[str]) -> tuple[Detection, ...]:
        return tuple(self._strategies(technique, platforms))

    def _strategies(self, technique: str, platforms: frozenset[str]) -> Iterator[Detection]:
        """A strategy is left out if its analytics are all for other platforms, or have no log to collect."""
        for strategy in map(
            self._knowledge.__getitem__, self._knowledge.sources(Relation.DETECTS, technique)
        ):
            usable = [analytic for analytic in strategy.analytics if analytic.platform != "PRE"]
            fitting = [
                analytic for analytic in usable if analytic.platform in (platforms or _USUAL_PLATFORMS)
            ]
            chosen = fitting if fitting or platforms else usable
            if chosen or not strategy.analytics:
                yield Detection(strategy.id, technique, tuple(analytic.id for analytic in chosen))
