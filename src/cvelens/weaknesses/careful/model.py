"""The encoder as a model of weaknesses: a text's vector is compared with a vector for each entry."""

from collections.abc import Callable, Sequence
from threading import Lock

import numpy as np

from cvelens.domain.options import Labeller
from cvelens.knowledge import Knowledge
from cvelens.models.arrays import Floats, Tensors, unit_rows
from cvelens.models.encoder import COSINE_SCALE, EncodedText, SentenceEncoder
from cvelens.models.exact import Exact
from cvelens.weaknesses.careful.settings import CarefulSettings


class EncoderModel:
    """Answers with `ids`, which may hold entries newer than the encoder. It loads on first use."""

    def __init__(
        self, load: Callable[[], Tensors], settings: CarefulSettings, ids: Sequence[str], knowledge: Knowledge
    ) -> None:
        self._load, self._settings, self._ids, self._knowledge = load, settings, ids, knowledge
        self._encoder: SentenceEncoder | None = None
        self._outputs: dict[Labeller, tuple[Exact, Floats]] = {}
        self._loading = Lock()

    def encode(self, texts: Sequence[str]) -> list[EncodedText]:
        return self._loaded().encode_all(texts) if texts else []

    def logits(self, encoded: Sequence[EncodedText], labeller: Labeller) -> Floats:
        """Texts by `ids`."""
        self._loaded()
        to_entries, bias = self._outputs[labeller]
        return to_entries(np.stack([text.vector for text in encoded])) + bias

    def _loaded(self) -> SentenceEncoder:
        with self._loading:
            if self._encoder is None:
                tensors = self._load()
                encoder = SentenceEncoder(tensors, self._settings.max_tokens)
                trained = {cwe: row for row, cwe in enumerate(self._settings.ids)}
                new = [cwe for cwe in self._ids if cwe not in trained]
                rows = trained | {cwe: len(trained) + place for place, cwe in enumerate(new)}
                order = [rows[cwe] for cwe in self._ids]
                added = self._from_definitions(encoder, new, tensors)
                for labeller in Labeller:
                    entries, bias = tensors[f"{labeller}.entries"], tensors[f"{labeller}.bias"]
                    entries = np.vstack([entries, added], dtype=np.float32)
                    bias = np.append(bias, np.full(len(new), np.median(bias), np.float32))
                    self._outputs[labeller] = Exact(entries[order].T), bias[order]
                self._encoder = encoder
            return self._encoder

    def _from_definitions(self, encoder: SentenceEncoder, new: Sequence[str], tensors: Tensors) -> Floats:
        """A new entry lies where its definition does, less what all definitions have in common."""
        vectors = np.zeros((len(new), len(tensors["mean_definition"])), np.float32)
        for row, cwe in enumerate(new):
            if cwe in self._knowledge:
                vectors[row] = (
                    encoder.encode(definition(self._knowledge, cwe)).vector - tensors["mean_definition"]
                )
        return COSINE_SCALE * unit_rows(vectors)


def definition(knowledge: Knowledge, cwe: str) -> str:
    """The entry's name and, where the catalogue has its prose, its other terms and its definition."""
    prose = knowledge.prose.get(cwe)
    return ". ".join([knowledge[cwe].name, *((*prose.terms, prose.definition) if prose else ())])
