"""What the scores say beside the list of answers: flags on stated CWEs, and a broader entry."""

from collections.abc import Mapping, Sequence

import numpy as np

from cvelens.domain.options import Scope
from cvelens.domain.report import Answer, Flag, FlagKind
from cvelens.knowledge import Kind, Knowledge
from cvelens.models.arrays import Floats, Ints, Mask
from cvelens.models.batch import Batch
from cvelens.models.shortlist import shown_confidence
from cvelens.weaknesses.engine import WeaknessEngine
from cvelens.weaknesses.scope import admitted_columns

_USAGE_FLAGS = {"Discouraged": FlagKind.DISCOURAGED, "Prohibited": FlagKind.PROHIBITED}
# A stated entry is contradicted where it scores under the first, and an unrelated one over the second.
_IMPLAUSIBLE, _COMPELLING = 0.02, 0.85
_LEAST_BROADER = 0.3


class SecondOpinion:
    """`names` and `admitted` are by the engine's columns, and `columns` gives each current weakness's."""

    def __init__(
        self,
        engine: WeaknessEngine,
        knowledge: Knowledge,
        names: Sequence[str],
        columns: Mapping[str, int],
        admitted: Mask,
    ) -> None:
        self._engine, self._knowledge = engine, knowledge
        self._names, self._columns, self._admitted = names, columns, admitted
        self._recommendable = admitted & admitted_columns(Scope.ALLOWED, knowledge, engine.ids)

    def broader(self, scores: Floats, sure: Mask) -> list[Answer | None]:
        """For each record that is not sure, its likeliest entry if that is plausible but out of scope."""
        broader: list[Answer | None] = [None] * len(scores)
        rows = np.flatnonzero(~sure)
        likeliest = scores[rows].argmax(axis=1)
        rows, likeliest = rows[~self._admitted[likeliest]], likeliest[~self._admitted[likeliest]]
        for row, answer in zip(rows.tolist(), self._answers(scores, rows, likeliest), strict=True):
            if answer.confidence >= _LEAST_BROADER:
                broader[row] = answer
        return broader

    def flags(self, batch: Batch, scores: Floats) -> list[tuple[Flag, ...]]:
        """For each record, the doubts about the CWEs that it states and that no analyst has decided on."""
        flags: list[tuple[Flag, ...]] = [()] * len(batch)
        rows = np.flatnonzero([bool(record.cwe) for record in batch.records])
        recommended = self._answers(scores, rows, (scores[rows] * self._recommendable).argmax(axis=1))
        for row, answer in zip(rows.tolist(), recommended, strict=True):
            better = answer if answer.confidence >= self._engine.calibration.threshold else None
            stated, decided = batch.records[row].cwe, batch.decisions.get(row, ())
            doubts = (self._flag(cwe, stated, scores[row], better) for cwe in stated if cwe not in decided)
            flags[row] = tuple(filter(None, doubts))
        return flags

    def _answers(self, scores: Floats, rows: Ints, columns: Ints) -> list[Answer]:
        confidences = shown_confidence(self._engine.calibration, scores[rows, columns])
        ids = self._engine.ids
        return [
            Answer(ids[column], self._names[column], confidence)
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
