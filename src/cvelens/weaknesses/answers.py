"""The weakness stage: from an engine's scores to each record's CWEs."""

from functools import partial
from itertools import repeat

import numpy as np
from msgspec.structs import replace

from cvelens.domain.options import Scope
from cvelens.domain.report import (
    NOT_A_DESCRIPTION,
    ONLY_A_DENIAL,
    Answer,
    Evidence,
    EvidenceKind,
    Source,
    Verdict,
    Weakness,
)
from cvelens.knowledge import Knowledge
from cvelens.models.arrays import Floats
from cvelens.models.batch import Batch
from cvelens.models.shortlist import Cell, Selection, as_index
from cvelens.models.stage import Answers, Fields, Reporting
from cvelens.text.negation import Span
from cvelens.weaknesses.engine import DESCRIBES_A_FLAW, WeaknessEngine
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
        passages, scores = self._passages(batch), self._scores(batch)
        accepted = dict.fromkeys(self._decided(batch, accepted=True), Source.ANALYST)
        chosen = Selection(
            self.engine.ids,
            self._names,
            scores,
            self.engine.calibration,
            top=self._top,
            # Each flaw's first answer is listed like a fact, so that `top` hides no flaw.
            facts=dict.fromkeys(passages, Source.PREDICTED) | stated | accepted,
            rejected=self._decided(batch, accepted=False),
            predictable=np.fromiter(map(bool, batch.texts), bool, len(batch)) & (scores.max(axis=1) > 0),
            admitted=self._admitted,
        )
        fields = partial(self._fields, batch, chosen, passages)
        return Answers(chosen.answered, chosen.sure, {"weaknesses": chosen.listed}, fields)

    def affirmed(self, batch: Batch) -> Batch:
        """The batch without the passages that rule a flaw out, for later stages to read."""
        return batch.once(self.engine.predict).affirmed

    def shares(self, batch: Batch) -> Floats:
        """Records by entries, for later stages to build on. Several flaws share a row equally."""
        scores = self._scores(batch)
        if flaws := batch.once(self.engine.predict).flaws:
            scores = scores.copy()
            scores[list(flaws)] /= [[len(of_row)] for of_row in flaws.values()]
        return scores

    def without_flaw(self, batch: Batch) -> dict[int, str]:
        """The rows whose text describes no flaw, each with the reason to give."""
        return batch.once(self._without_flaw)

    def _without_flaw(self, batch: Batch) -> dict[int, str]:
        prediction = batch.once(self.engine.predict)
        rows = np.flatnonzero(np.einsum("ij->i", prediction.scores) < DESCRIBES_A_FLAW).tolist()
        return {row: ONLY_A_DENIAL if row in prediction.denying else NOT_A_DESCRIPTION for row in rows}

    def states_a_weakness(self, cwes: tuple[str, ...]) -> bool:
        """Whether any of these is a current weakness, and not a category, a view or an unknown id."""
        return any(map(self._columns.__contains__, cwes))

    def _scores(self, batch: Batch) -> Floats:
        """The engine's scores, with 0 for what an analyst rejected."""
        scores = batch.once(self.engine.predict).scores
        if rejected := self._decided(batch, accepted=False):
            scores = scores.copy()
            scores[as_index(rejected)] = 0
        return scores

    def _passages(self, batch: Batch) -> dict[Cell, Span]:
        """Where a text describes several flaws: the first answer of each within scope, and its passage."""
        passages: dict[Cell, Span] = {}
        for row, flaws in batch.once(self.engine.predict).flaws.items():
            for flaw in flaws:
                passages.setdefault((row, int((flaw.scores * self._admitted).argmax())), flaw.span)
        return passages

    def _fields(
        self, batch: Batch, chosen: Selection, passages: dict[Cell, Span], reporting: Reporting
    ) -> Fields:
        ids, names, usages = self.engine.ids, self._names, self._usages
        evidence = (
            chosen.for_listed(self.engine.explain(batch, chosen.leading)) if reporting.explain else repeat(())
        )
        weaknesses = [
            Weakness(ids[column], names[column], confidence, source, usages[column], cited)
            for (column, confidence, source), cited in zip(chosen.listed, evidence, strict=False)
        ]
        for (row, column), span in passages.items():
            for place in chosen.listed.places(row):
                if chosen.listed.columns[place] == column:
                    weaknesses[place] = self._as_flaw(weaknesses[place], batch.texts[row], span)
        beyond_top = chosen.beyond_top(reporting.least_credible)
        cut = [Answer(ids[column], names[column], confidence) for column, confidence, _ in beyond_top]
        scores = self._scores(batch)
        # The first answers of separate flaws are no rivals for one vote.
        undecided = ~chosen.sure
        undecided[[row for row, _ in passages]] = False
        broader, split_between = self._second_opinion.broader(scores, undecided)
        return {
            "weaknesses": chosen.listed.by_record(weaknesses),
            "weaknesses_beyond_top": beyond_top.by_record(cut),
            "broader": broader,
            "split_between": split_between,
            "flags": self._second_opinion.flags(batch, scores),
        }

    def _as_flaw(self, weakness: Weakness, text: str, span: Span) -> Weakness:
        sure = (
            weakness.source is not Source.PREDICTED
            or weakness.confidence >= self.engine.calibration.threshold
        )
        passage = Evidence(EvidenceKind.PHRASE, text[slice(*span)], span)
        return replace(weakness, passage=passage, verdict=Verdict.SURE if sure else Verdict.UNSURE)

    def _decided(self, batch: Batch, *, accepted: bool) -> list[Cell]:
        return [
            (row, self._columns[cwe])
            for row, standing in batch.decisions.items()
            for cwe, is_accepted in standing.items()
            if is_accepted is accepted and cwe in self._columns
        ]
