"""The weakness stage: from an engine's scores to each record's CWEs."""

from functools import partial
from itertools import repeat

import numpy as np

from cvelens.domain.options import Scope
from cvelens.domain.report import Answer, Source, Weakness
from cvelens.knowledge import Knowledge
from cvelens.models.arrays import Floats, Mask
from cvelens.models.batch import Batch
from cvelens.models.shortlist import Cell, Selection, as_index
from cvelens.models.stage import Answers, Fields, Reporting
from cvelens.weaknesses.engine import WeaknessEngine
from cvelens.weaknesses.scope import admitted_columns
from cvelens.weaknesses.second_opinion import SecondOpinion


class WeaknessAnswers:
    """Lists what analysts accepted, then what the record states, then predictions within `scope`."""

    verdict_field = "weakness_verdict"

    def __init__(self, engine: WeaknessEngine, knowledge: Knowledge, scope: Scope, top: int) -> None:
        self.engine, self._top = engine, top
        entries = list(map(knowledge.get, engine.ids))
        self._names = [entry.name if entry else "" for entry in entries]
        self._usages = [entry.usage if entry else None for entry in entries]
        self._columns = {e.id: column for column, e in enumerate(entries) if e and e.active}
        self._admitted = admitted_columns(scope, knowledge, engine.ids)
        self._second_opinion = SecondOpinion(engine, knowledge, self._names, self._columns, self._admitted)

    def answer(self, batch: Batch) -> Answers:
        stated = {
            (row, self._columns[cwe]): Source.RECORD
            for row, record in enumerate(batch.records)
            for cwe in record.cwe
            if cwe in self._columns
        }
        chosen = Selection(
            self.engine.ids,
            self._names,
            self.scores(batch),
            self.engine.calibration,
            top=self._top,
            facts=stated | dict.fromkeys(self._decided(batch, accepted=True), Source.ANALYST),
            rejected=self._decided(batch, accepted=False),
            predictable=np.fromiter(map(bool, batch.texts), bool, len(batch)),
            admitted=self._admitted,
        )
        fields = partial(self._fields, batch, chosen)
        return Answers(chosen.answered, chosen.sure, {"weaknesses": chosen.listed}, fields)

    def scores(self, batch: Batch) -> Floats:
        """The engine's scores, with 0 for what an analyst rejected, so that no later stage builds on it."""
        scores = batch.once(self.engine.score)
        if rejected := self._decided(batch, accepted=False):
            scores = scores.copy()
            scores[as_index(rejected)] = 0
        return scores

    def is_relevant(self, batch: Batch) -> Mask:
        """Which descriptions read like one of a vulnerability: all entries together are likelier than not."""
        relevant: Mask = np.einsum("ij->i", batch.once(self.engine.score)) >= 0.5
        return relevant

    def states_a_weakness(self, cwes: tuple[str, ...]) -> bool:
        """Whether any of these is a current weakness, and not a category, a view or an unknown id."""
        return any(map(self._columns.__contains__, cwes))

    def _fields(self, batch: Batch, chosen: Selection, reporting: Reporting) -> Fields:
        ids, names, usages = self.engine.ids, self._names, self._usages
        evidence = (
            chosen.for_listed(self.engine.explain(batch, chosen.leading)) if reporting.explain else repeat(())
        )
        weaknesses = [
            Weakness(ids[column], names[column], confidence, source, usages[column], cited)
            for (column, confidence, source), cited in zip(chosen.listed, evidence, strict=False)
        ]
        beyond_top = chosen.beyond_top(reporting.least_credible)
        cut = [Answer(ids[column], names[column], confidence) for column, confidence, _ in beyond_top]
        scores = self.scores(batch)
        return {
            "weaknesses": chosen.listed.by_record(weaknesses),
            "weaknesses_beyond_top": beyond_top.by_record(cut),
            "broader": self._second_opinion.broader(scores, chosen.sure),
            "flags": self._second_opinion.flags(batch, scores),
        }

    def _decided(self, batch: Batch, *, accepted: bool) -> list[Cell]:
        return [
            (row, self._columns[cwe])
            for row, standing in batch.decisions.items()
            for cwe, is_accepted in standing.items()
            if is_accepted is accepted and cwe in self._columns
        ]
