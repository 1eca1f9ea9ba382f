"""The `careful` engine. The word model reads every text, and the encoder those that it may have misread."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np

from cvelens.domain.options import Labeller
from cvelens.domain.report import Evidence
from cvelens.knowledge import Knowledge
from cvelens.models.arrays import Floats, Ints, Mask, Tensors, pick, softmax
from cvelens.models.batch import Batch
from cvelens.models.calibration import Calibration
from cvelens.models.encoder import EncodedText
from cvelens.text.negation import Span, blanked
from cvelens.weaknesses.careful.model import EncoderModel
from cvelens.weaknesses.careful.names import FlawNames
from cvelens.weaknesses.careful.passages import denied_passages, end_of_first_flaw, trimmed
from cvelens.weaknesses.careful.routing import needs_encoder
from cvelens.weaknesses.careful.settings import CarefulSettings
from cvelens.weaknesses.denials import hold_back, negations_of
from cvelens.weaknesses.engine import DESCRIBES_A_FLAW, Flaw, Prediction
from cvelens.weaknesses.fast import FastWeaknesses
from cvelens.weaknesses.relatives import Relatives

# Below this, the word model's probabilities are noise, and must not veto what the encoder has understood.
_LEAST_WORD_PROBABILITY = 1e-4
_LEAST_FREQUENCY = 1e-5
_LIKELY, _LEAST_CLAUSE_SUPPORT, _MOST_CLAUSES = 0.5, 0.1, 12
_MOST_FLAWS = 5
_LEAST_FLAW_PROBABILITY = 0.3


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

    def following(self, labeller: Labeller) -> CarefulWeaknesses:
        """This engine, set to predict the CWE that `labeller` would choose."""
        return CarefulWeaknesses(
            self.words.following(labeller), self.encoder, self.settings, self.knowledge, labeller
        )

    def predict(self, batch: Batch) -> Prediction:
        rows = np.flatnonzero(batch.once(self.needs_encoder)).tolist()
        scores, affirmed, flaws = self.words.score(batch).copy(), {}, {}
        for row, reading in zip(rows, self._read(batch, [batch.texts[row] for row in rows]), strict=True):
            scores[row] = reading.scores
            if len(found := self._separate_flaws(reading)) > 1:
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
        return needs_encoder(batch, self.words, self._names, self._relatives, self.settings.sure_enough)

    def encoded(self, batch: Batch, rows: Sequence[int]) -> list[EncodedText]:
        """What the encoder makes of these rows. Any stage may ask: a text is encoded once a batch."""
        return self._encode(batch, [batch.texts[row] for row in rows])

    def signals(self, texts: Sequence[str], encoded: Sequence[EncodedText]) -> Floats:
        """Texts by the signals of `Weights` by entries."""
        of_words = self.words.score(Batch.of_texts(texts))
        of_words = of_words / np.maximum(np.einsum("ij->i", of_words), 1e-30)[:, None]
        frequency = np.log(self.words.layers.base_rates + _LEAST_FREQUENCY)
        signals = (
            np.log(of_words + _LEAST_WORD_PROBABILITY),
            self.encoder.logits(encoded, self.labeller),
            self._names.strengths(texts),
            np.broadcast_to(frequency, of_words.shape),
        )
        return np.stack(signals, axis=1)

    def _encode(self, batch: Batch, texts: Sequence[str]) -> list[EncodedText]:
        known: dict[str, EncodedText] = batch.shared.setdefault(self.encoder, {})
        new = [text for text in texts if text not in known]
        known.update(zip(new, self.encoder.encode(new), strict=True))
        return [known[text] for text in texts]

    def _read(self, batch: Batch, texts: list[str]) -> list[Reading]:
        """Find each text's denials, then score what is left without them."""
        encoded, negations = self._encode(batch, texts), negations_of(Batch.of_texts(texts))
        denials = {
            row: spans
            for row, text in enumerate(encoded)
            if (spans := denied_passages(text, negations.get(row, ()), self.settings.in_denial))
        }
        affirmed = [blanked(text, denials[row]) if row in denials else text for row, text in enumerate(texts)]
        for row, again in zip(denials, self._encode(batch, [affirmed[row] for row in denials]), strict=True):
            encoded[row] = again
        scores = self._score(affirmed, encoded)
        for row, spans in denials.items():
            self._hold_back_denied(scores[row], [texts[row][slice(*span)] for span in spans], affirmed[row])
        return list(map(Reading, affirmed, encoded, scores, strict=True))

    def _score(self, texts: Sequence[str], encoded: Sequence[EncodedText]) -> Floats:
        if not texts:
            return np.zeros((0, len(self.ids)), np.float32)
        blend = self.settings.blends[self.labeller]
        record, typed = (
            np.array(msgspec.structs.astuple(w), np.float32) for w in (blend.record, blend.typed)
        )
        like_a_record = np.array([[text.like_a_record] for text in encoded], np.float32)
        weights = like_a_record * record + (1 - like_a_record) * typed
        logits = (weights[:, :, None] * self.signals(texts, encoded)).sum(axis=1)
        has_flaw = [
            [1 - read.no_flaw if any(map(str.isalpha, text)) else 0]
            for text, read in zip(texts, encoded, strict=True)
        ]
        return softmax(logits) * np.array(has_flaw, np.float32)

    def _hold_back_denied(self, scores: Floats, denials: list[str], affirmed: str) -> None:
        """What a denial speaks of cannot be `sure`, unless the rest of the text names it again."""
        spoken_of = np.maximum(self._names.strengths(denials), self.words.score(Batch.of_texts(denials)))
        named_again = self._names.strengths([affirmed])[0] > 0
        hold_back(scores, np.where(named_again, 0, spoken_of.max(axis=0)), denied=True)

    def _separate_flaws(self, reading: Reading) -> list[Flaw]:
        """Cut off one flaw after another. Passages that turn out to be about one flaw count once."""
        text, start, encoded = reading.affirmed, 0, reading.encoded
        spans: list[Span] = []
        while encoded.several_flaws >= self.settings.several_flaws and len(spans) + 1 < _MOST_FLAWS:
            if (cut := end_of_first_flaw(text[start:], encoded)) is None:
                break
            spans.append((start, start + cut))
            start += cut
            [encoded] = self.encoder.encode([text[start:]])
        if not spans:
            return []
        spans = [trimmed(text, span) for span in (*spans, (start, len(text)))]
        passages = [text[slice(*span)] for span in spans]
        flaws: list[Flaw] = []
        for span, scores in zip(spans, self._score(passages, self.encoder.encode(passages)), strict=True):
            earlier = [self.ids[flaw.scores.argmax()] for flaw in flaws]
            is_new = not any(self._relatives.related(self.ids[scores.argmax()], cwe) for cwe in earlier)
            if is_new and scores.max() >= _LEAST_FLAW_PROBABILITY:
                flaws.append(Flaw(span, scores))
        return flaws

    def _best_clause(self, clauses: list[Evidence], column: int) -> tuple[Evidence, ...]:
        """The clause that, read alone, speaks most for the entry, if any does."""
        texts = [clause.text for clause in clauses[:_MOST_CLAUSES]]
        support = self._score(texts, self.encoder.encode(texts))[:, column]
        return (clauses[support.argmax()],) if texts and support.max() >= _LEAST_CLAUSE_SUPPORT else ()

    @cached_property
    def _names(self) -> FlawNames:
        return FlawNames(self.settings.names, self.words.columns)

    @cached_property
    def _relatives(self) -> Relatives:
        return Relatives(self.knowledge)
