"""The `careful` engine. The word model reads every text, and the encoder those that it may have misread."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvelens.domain.options import Labeller, Scope
from cvelens.domain.report import Evidence
from cvelens.knowledge import Knowledge
from cvelens.models.arrays import Floats, Ints, Mask, Tensors, pick
from cvelens.models.batch import Batch
from cvelens.models.calibration import Calibration
from cvelens.models.encoder import EncodedText
from cvelens.text.negation import blanked
from cvelens.weaknesses.careful.denied import denied_passages
from cvelens.weaknesses.careful.model import EncoderModel
from cvelens.weaknesses.careful.routing import needs_encoder
from cvelens.weaknesses.careful.scorer import Scorer
from cvelens.weaknesses.careful.settings import CarefulSettings
from cvelens.weaknesses.careful.several import Splitter
from cvelens.weaknesses.denials import doubt, hold_back, negations_of
from cvelens.weaknesses.engine import DESCRIBES_A_FLAW, Prediction
from cvelens.weaknesses.fast import FastWeaknesses
from cvelens.weaknesses.relatives import Relatives
from cvelens.weaknesses.scope import admits

_LONGEST_TITLE, _SURE_OF_A_TITLE = 16, 0.7
_LIKELY, _LEAST_CLAUSE_SUPPORT, _MOST_CLAUSES = 0.5, 0.1, 12


@dataclass(frozen=True)
class Reading:
    """One text as the encoder has read it."""

    affirmed: str
    """The text with spaces in place of its denials."""
    encoded: EncodedText
    """Of `affirmed`."""
    scores: Floats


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
        splitter = Splitter(self.scorer, self._relatives)
        for row, reading in zip(rows, self._read(batch, [batch.texts[row] for row in rows]), strict=True):
            scores[row] = reading.scores
            if found := splitter.flaws(reading.affirmed, reading.encoded):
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

    def encoded(self, batch: Batch, rows: Sequence[int]) -> list[EncodedText]:
        """What the encoder makes of these rows. Any stage may ask: a text is encoded once a batch."""
        return self._encode(batch, [batch.texts[row] for row in rows])

    def _encode(self, batch: Batch, texts: Sequence[str]) -> list[EncodedText]:
        known: dict[str, EncodedText] = batch.shared.setdefault(self.encoder, {})
        new = [text for text in texts if text not in known]
        known.update(zip(new, self.encoder.encode(new), strict=True))
        return [known[text] for text in texts]

    def _read(self, batch: Batch, texts: list[str]) -> list[Reading]:
        """Find each text's denials, then score what is left without them."""
        negations = negations_of(Batch.of_texts(texts))
        denials = [
            denied_passages(encoded, negations.get(row, ()))
            for row, encoded in enumerate(self._encode(batch, texts))
        ]
        affirmed = [
            blanked(text, spans) if spans else text for text, spans in zip(texts, denials, strict=True)
        ]
        encoded = self._encode(batch, affirmed)
        scores = self.scorer.score(affirmed, encoded)
        for row, spans in enumerate(denials):
            if spans:
                self._hold_back_denied(
                    scores[row], [texts[row][slice(*span)] for span in spans], affirmed[row]
                )
        self._doubt_titles(scores, affirmed)
        return list(map(Reading, affirmed, encoded, scores, strict=True))

    def _hold_back_denied(self, scores: Floats, denials: list[str], affirmed: str) -> None:
        """What a denial speaks of cannot be `sure`, unless the rest of the text names it again."""
        named_again = self.scorer.names.strengths([affirmed])[0] > 0
        hold_back(scores, np.where(named_again, 0, self.scorer.roughly(denials).max(axis=0)), denied=True)

    def _doubt_titles(self, scores: Floats, texts: list[str]) -> None:
        """A title that names no flaw often has too little to go on, so it needs more to be `sure`."""
        for row, text in enumerate(texts):
            best = scores[row].argmax()
            is_title = len(text.split(maxsplit=_LONGEST_TITLE)) <= _LONGEST_TITLE
            if is_title and scores[row, best] < _SURE_OF_A_TITLE and not self.scorer.names.find(text):
                doubt(scores[row])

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
