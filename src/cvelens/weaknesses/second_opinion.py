"""What the scores say beside the list of answers: flags on stated CWEs, and a broader entry."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from cvelens.domain.options import Scope
from cvelens.domain.report import Answer, Flag, FlagKind
from cvelens.knowledge import Kind, Knowledge
from cvelens.models.arrays import Floats, Ints, Mask, best_columns
from cvelens.models.batch import Batch
from cvelens.models.shortlist import shown_confidence
from cvelens.weaknesses.engine import WeaknessEngine
from cvelens.weaknesses.relatives import Relatives
from cvelens.weaknesses.scope import admitted_columns

_USAGE_FLAGS = {"Discouraged": FlagKind.DISCOURAGED, "Prohibited": FlagKind.PROHIBITED}
# A stated entry is contradicted where it scores under the first, and an unrelated one over the second.
_IMPLAUSIBLE, _COMPELLING = 0.02, 0.85
_LEAST_BROADER, _LEAST_RIVAL = 0.3, 0.15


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
        self._relatives, self._family = Relatives(knowledge), cache(self._columns_under)

    def broader(self, scores: Floats, undecided: Mask) -> tuple[list[Answer | None], list[tuple[str, ...]]]:
        """For each undecided record, a more general entry that the text supports, if there is one.

        That is the likeliest entry where it is out of scope, or else the common parent of entries that split
        the vote. The second list has those entries.
        """
        broader: list[Answer | None] = [None] * len(scores)
        split_between: list[tuple[str, ...]] = [()] * len(scores)
        rows = np.flatnonzero(undecided)
        leading = best_columns(scores[rows], 2)
        likeliest = self._answers(scores, rows, leading[:, 0])
        for row, (first, second), answer in zip(rows.tolist(), leading.tolist(), likeliest, strict=True):
            if not self._admitted[first]:
                is_current = answer.id in self._columns
                broader[row] = answer if is_current and answer.confidence >= _LEAST_BROADER else None
            elif scores[row, second] >= _LEAST_RIVAL and (parent := self._parent(scores[row], first, second)):
                broader[row], split_between[row] = parent, (answer.id, self._engine.ids[second])
        return broader, split_between

    def _parent(self, scores: Floats, first: int, second: int) -> Answer | None:
        """The two entries' common parent, if it is `sure` together with all its descendants."""
        ids, calibration = self._engine.ids, self._engine.calibration
        for parent in filter(
            self._columns.__contains__, self._relatives.common_parents(ids[first], ids[second])
        ):
            confidence = float(
                shown_confidence(calibration, scores[self._family(parent)].sum(keepdims=True))[0]
            )
            if confidence >= calibration.threshold:
                return Answer(parent, self._names[self._columns[parent]], confidence)
        return None

    def _columns_under(self, parent: str) -> list[int]:
        return [column for cwe, column in self._columns.items() if parent in self._relatives.lineage(cwe)]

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
            and not self._relatives.related(cwe, better.id)
        ):
            return Flag(FlagKind.CONTRADICTED, cwe, better)
        return None
