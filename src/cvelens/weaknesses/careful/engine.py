"""The `careful` engine. The word model reads every text, and the encoder those that it may have misread."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import add

import numpy as np

from cvelens.domain.options import Labeller, Scope
from cvelens.domain.report import Evidence
from cvelens.knowledge import Knowledge
from cvelens.models.arrays import Floats, Ints, Mask, Tensors, pick
from cvelens.models.batch import Batch
from cvelens.models.calibration import Calibration
from cvelens.models.encoder import EncodedText
from cvelens.text.negation import blanked
from cvelens.weaknesses.careful.denied import (
    denied_passages,
    doubtful_passages,
    in_context,
    unless_confirmed,
    worded_denials,
)
from cvelens.weaknesses.careful.held_back import HeldBack
from cvelens.weaknesses.careful.model import EncoderModel
from cvelens.weaknesses.careful.own_jargon import defer_to_the_words
from cvelens.weaknesses.careful.routing import needs_encoder
from cvelens.weaknesses.careful.scorer import Scorer
from cvelens.weaknesses.careful.settings import CarefulSettings
from cvelens.weaknesses.careful.several import Splitter
from cvelens.weaknesses.careful.stray_text import discount_stray_text
from cvelens.weaknesses.careful.titles import doubt_a_title
from cvelens.weaknesses.denials import negations_of
from cvelens.weaknesses.engine import DESCRIBES_A_FLAW, Prediction
from cvelens.weaknesses.fast import FastWeaknesses
from cvelens.weaknesses.relatives import Relatives
from cvelens.weaknesses.scope import admits

_LIKELY, _LEAST_CLAUSE_SUPPORT, _MOST_CLAUSES = 0.5, 0.1, 12


@dataclass(frozen=True)
class Reading:
    """One text as the encoder has read it."""

    affirmed: str
    """The text with spaces in place of its denials."""
    encoded: EncodedText
    """Of `affirmed`."""
    scores: Floats
    held_back: HeldBack


@dataclass(frozen=True, eq=False)
class CarefulWeaknesses:
    words: FastWeaknesses
    encoder: EncoderModel
    settings: CarefulSettings
    knowledge: Knowledge
    labeller: Labeller = Labeller.ANY

    @classmethod
    def of(
        cls,
        words: FastWeaknesses,
        load: Callable[[], Tensors],
        settings: CarefulSettings,
        knowledge: Knowledge,
    ) -> CarefulWeaknesses:
        """`load` gives the encoder's tensors, and is not called until a text needs them."""
        return cls(words, EncoderModel(load, settings, words.ids, knowledge), settings, knowledge)

    @property
    def ids(self) -> list[str]:
        return self.words.ids

    @property
    def calibration(self) -> Calibration:
        return self.settings.blends[self.labeller].calibration

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.words, self.encoder, self.settings, self.labeller)

    def following(self, labeller: Labeller) -> CarefulWeaknesses:
        """This engine, set to predict the CWE that `labeller` would choose."""
        return replace(self, words=self.words.following(labeller), labeller=labeller)

    def predict(self, batch: Batch) -> Prediction:
        rows = np.flatnonzero(batch.once(self.needs_encoder)).tolist()
        scores, affirmed, flaws = self.words.score(batch).copy(), {}, {}
        has_flaw_by_words = np.einsum("ij->i", scores)
        splitter = Splitter(self.scorer, self._relatives)
        for row, reading in zip(rows, self._read(batch, [batch.texts[row] for row in rows]), strict=True):
            scores[row] = reading.scores
            discount_stray_text(scores[row], reading.affirmed, has_flaw_by_words[row], self.scorer)
            has_flaw = scores[row].sum() >= DESCRIBES_A_FLAW
            if has_flaw and (found := splitter.flaws(reading.affirmed, reading.encoded)):
                for flaw in found:
                    reading.held_back.lower(flaw.scores)
                flaws[row] = found
                scores[row] = np.max([flaw.scores for flaw in found], axis=0)
            if reading.affirmed != batch.texts[row]:
                affirmed[row] = reading.affirmed
        denying = set(affirmed)
        # Later stages, which match words, must not find a flaw where the encoder saw none.
        affirmed |= {row: " " * len(batch.texts[row]) for row in rows if scores[row].sum() < DESCRIBES_A_FLAW}
        return Prediction(scores, batch.with_texts(affirmed), denying, flaws)

    def explain(self, batch: Batch, chosen: Ints) -> list[tuple[Evidence, ...]]:
        """The word model's evidence or, for a likely answer that it cannot account for, the encoder's."""
        prediction = batch.once(self.predict)
        cited = self.words.cite(prediction, chosen)
        phrases = prediction.affirmed.once(self.words.phrases)
        for row, rank in zip(*np.nonzero(pick(prediction.scores, chosen) >= _LIKELY), strict=True):
            cell = row * chosen.shape[1] + rank
            cited[cell] = cited[cell] or self._best_clause(phrases.quotes_of(row), chosen[row, rank])
        return cited

    def needs_encoder(self, batch: Batch) -> Mask:
        settled = np.array([not self._fit_to_map_to.isdisjoint(record.cwe) for record in batch.records], bool)
        names, sure_enough = self.scorer.names, self.settings.sure_enough
        return needs_encoder(batch, self.words, names, self._relatives, settled, sure_enough)

    def _encode(self, batch: Batch, texts: Sequence[str]) -> list[EncodedText]:
        """A text is encoded once a batch."""
        known: dict[str, EncodedText] = batch.shared.setdefault(self.encoder, {})
        new = [text for text in texts if text not in known]
        known.update(zip(new, self.encoder.encode(new), strict=True))
        return [known[text] for text in texts]

    def _read(self, batch: Batch, texts: list[str]) -> list[Reading]:
        """Find each text's denials, by their wording and by the encoder's tags, and score the rest."""
        negations = negations_of(Batch.of_texts(texts))
        negated = [negations.get(row, []) for row in range(len(texts))]
        whole = list(map(unless_confirmed, self._encode(batch, texts), texts, negated, strict=True))
        worded = list(map(worded_denials, whole, negated, strict=True))
        without_worded = self._encode(batch, list(map(blanked, texts, worded, strict=True)))
        tagged = map(denied_passages, texts, whole, without_worded, strict=True)
        denials = list(map(add, worded, tagged, strict=True))
        affirmed = list(map(blanked, texts, denials, strict=True))
        rest = list(map(in_context, self._encode(batch, affirmed), whole, strict=True))
        for row, text in enumerate(texts):
            if not (negated[row] or denials[row]):
                rest[row] = defer_to_the_words(rest[row], text, self.scorer)
        readings = []
        for row, scores in enumerate(self.scorer.score(affirmed, rest)):
            doubtful = doubtful_passages(texts[row], whole[row], negated[row])
            held_back = HeldBack.of(self.scorer, texts[row], affirmed[row], denials[row], doubtful)
            held_back.lower(scores)
            doubt_a_title(scores, affirmed[row], self.scorer.names)
            readings.append(Reading(affirmed[row], rest[row], scores, held_back))
        return readings

    def _best_clause(self, clauses: list[Evidence], column: int) -> tuple[Evidence, ...]:
        """The clause that, read alone, speaks most for the entry, if any does."""
        support = self.scorer.score([clause.text for clause in clauses[:_MOST_CLAUSES]])[:, column]
        return (clauses[support.argmax()],) if clauses and support.max() >= _LEAST_CLAUSE_SUPPORT else ()

    @cached_property
    def _fit_to_map_to(self) -> frozenset[str]:
        return frozenset(cwe for cwe in self.ids if admits(Scope.ALLOWED, self.knowledge, cwe))

    @cached_property
    def _relatives(self) -> Relatives:
        return Relatives(self.knowledge)
