"""Scoring texts with both models: the encoder's logits, blended with the word model's and with names."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np

from cvelens.domain.options import Labeller
from cvelens.models.arrays import Floats, softmax
from cvelens.models.batch import Batch
from cvelens.models.encoder import EncodedText
from cvelens.weaknesses.careful.model import EncoderModel
from cvelens.weaknesses.careful.names import FlawNames
from cvelens.weaknesses.careful.settings import CarefulSettings
from cvelens.weaknesses.fast import FastWeaknesses

# Below this, the word model's probabilities are noise, and must not veto what the encoder has understood.
_LEAST_WORD_PROBABILITY = 1e-4
_LEAST_FREQUENCY = 1e-5


@dataclass(frozen=True, eq=False)
class Scorer:
    words: FastWeaknesses
    encoder: EncoderModel
    settings: CarefulSettings
    labeller: Labeller

    @cached_property
    def names(self) -> FlawNames:
        return FlawNames(self.settings.names, self.words.columns)

    def roughly(self, texts: Sequence[str]) -> Floats:
        """Texts by entries, without the encoder: the word model's probability or a name's reliability."""
        return np.maximum(self.words.score(Batch.of_texts(texts)), self.names.strengths(texts))

    def score(self, texts: Sequence[str], encoded: Sequence[EncodedText] | None = None) -> Floats:
        """Texts by entries: probabilities. Give `encoded` where the texts have been encoded already."""
        if not texts:
            return np.zeros((0, len(self.words.ids)), np.float32)
        encoded = encoded or self.encoder.encode(texts)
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

    def signals(self, texts: Sequence[str], encoded: Sequence[EncodedText]) -> Floats:
        """Texts by the signals of `Weights` by entries."""
        of_words = self.words.score(Batch.of_texts(texts))
        of_words = of_words / np.maximum(np.einsum("ij->i", of_words), 1e-30)[:, None]
        frequency = np.log(self.words.layers.base_rates + _LEAST_FREQUENCY)
        signals = (
            np.log(of_words + _LEAST_WORD_PROBABILITY),
            self.encoder.logits(encoded, self.labeller),
            self.names.strengths(texts),
            np.broadcast_to(frequency, of_words.shape),
        )
        return np.stack(signals, axis=1)
