"""From an engine's scores to a record's weaknesses, with a second opinion on those that it states."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from cvelens.domain.decision import Rulings
from cvelens.domain.options import Scope
from cvelens.domain.report import Answer, Flag, FlagKind, Source, Weakness
from cvelens.knowledge import Kind, Knowledge
from cvelens.models.arrays import Floats, Mask
from cvelens.models.batch import Batch
from cvelens.models.shortlist import Shortlist, shortlist, shown_confidence
from cvelens.weaknesses.engine import WeaknessEngine
from cvelens.weaknesses.scope import admits

_USAGE_FLAGS = {"Discouraged": FlagKind.DISCOURAGED, "Prohibited": FlagKind.PROHIBITED}
# A stated entry is contradicted where it scores under the first, and an unrelated one over the second.
_IMPLAUSIBLE, _COMPELLING = 0.02, 0.85
_LEAST_BROADER = 0.3


@dataclass(frozen=True)
class SecondOpinion:
    broader: Answer | None = None
    flags: tuple[Flag, ...] = ()


class WeaknessAnswers:
    def __init__(self, engine: WeaknessEngine, knowledge: Knowledge, scope: Scope, top: int) -> None:
        self.engine, self._knowledge, self._top = engine, knowledge, top
        entries = list(map(knowledge.get, engine.ids))
        self._names = [entry.name if entry else "" for entry in entries]
        self._usages = [entry.usage if entry else None for entry in entries]
        self._admitted = np.array([admits(scope, knowledge, cwe) for cwe in engine.ids])
        self._allowed = np.array([admits(Scope.ALLOWED, knowledge, cwe) for cwe in engine.ids])
        self._columns = {e.id: column for column, e in enumerate(entries) if e and e.active}

    def states_a_weakness(self, cwes: tuple[str, ...]) -> bool:
        return any(map(self._columns.__contains__, cwes))

    def without_rejected(self, scores: Floats, rulings: Mapping[int, Rulings]) -> Floats:
        """So that what an analyst has ruled out is neither suggested nor used as evidence."""
        if rejected := self._ruled(rulings, accepted=False):
            scores = scores.copy()
            scores[tuple(np.array(rejected).T)] = 0
        return scores

    def shortlist(self, batch: Batch, scores: Floats, rulings: Mapping[int, Rulings]) -> Shortlist:
        stated = {
            (row, self._columns[cwe]): Source.RECORD
            for row, record in enumerate(batch.records)
            for cwe in record.cwe
            if cwe in self._columns
        }
        return shortlist(
            self.engine.ids,
            self._names,
            scores,
            self.engine.calibration,
            top=self._top,
            given=stated | dict.fromkeys(self._ruled(rulings, accepted=True), Source.ANALYST),
            rejected=self._ruled(rulings, accepted=False),
            predictable=np.fromiter(map(bool, batch.texts), bool, len(batch)),
            admitted=self._admitted,
        )

    def weaknesses(self, batch: Batch, chosen: Shortlist, explain: bool) -> list[tuple[Weakness, ...]]:
        evidence = self.engine.explain(batch, chosen.columns) if explain else repeat(())
        ids, names, usages = chosen.ids, self._names, self._usages
        return chosen.by_record(
            [
                Weakness(ids[column], names[column], confidence, source, usages[column], cited)
                for (column, confidence, source), cited in zip(chosen.cells(), evidence, strict=False)
            ]
        )

    def second_opinions(
        self, batch: Batch, scores: Floats, chosen: Shortlist, rulings: Mapping[int, Rulings]
    ) -> list[SecondOpinion]:
        opinions = [SecondOpinion()] * len(batch)
        rows = np.flatnonzero(~chosen.sure | np.array([bool(record.cwe) for record in batch.records], bool))
        scores = scores[rows]
        likeliest = self._best(scores, np.ones_like(self._allowed))
        better = self._best(scores, self._allowed & self._admitted)
        for row, own_scores, first, allowed in zip(rows.tolist(), scores, likeliest, better, strict=True):
            in_scope = self._admitted[self._columns.get(first.id, 0)]
            too_broad = not (chosen.sure[row] or in_scope) and first.confidence >= _LEAST_BROADER
            sure = allowed if allowed.confidence >= self.engine.calibration.threshold else None
            stated = batch.records[row].cwe
            flags = (
                self._flag(cwe, stated, own_scores, sure) for cwe in stated if cwe not in rulings.get(row, ())
            )
            opinions[row] = SecondOpinion(first if too_broad else None, tuple(filter(None, flags)))
        return opinions

    def _ruled(self, rulings: Mapping[int, Rulings], *, accepted: bool) -> list[tuple[int, int]]:
        return [
            (row, self._columns[cwe])
            for row, ruled in rulings.items()
            for cwe, ruling in ruled.items()
            if ruling is accepted and cwe in self._columns
        ]

    def _best(self, scores: Floats, among: Mask) -> list[Answer]:
        columns = (scores * among).argmax(axis=1)
        confidences = shown_confidence(self.engine.calibration, scores[np.arange(len(scores)), columns])
        return [
            Answer(self.engine.ids[column], self._names[column], confidence)
            for column, confidence in zip(columns.tolist(), confidences.tolist(), strict=True)
        ]

    def _flag(self, cwe: str, stated: tuple[str, ...], scores: Floats, better: Answer | None) -> Flag | None:
        if cwe not in self._knowledge:
            return Flag(FlagKind.UNKNOWN, cwe, better)
        entry = self._knowledge[cwe]
        if entry.kind is not Kind.WEAKNESS or not entry.active:
            return Flag(FlagKind.NOT_A_WEAKNESS, cwe, better)
        if entry.usage in _USAGE_FLAGS:
            return Flag(_USAGE_FLAGS[entry.usage], cwe, better)
        if (
            better
            and better.confidence >= _COMPELLING
            and better.id not in stated
            and cwe in self._columns
            and scores[self._columns[cwe]] < _IMPLAUSIBLE
            and cwe not in self._knowledge.ancestors(better.id)
            and better.id not in self._knowledge.ancestors(cwe)
        ):
            return Flag(FlagKind.CONTRADICTED, cwe, better)
        return None
