"""The severity model: a small network on the word model's terms and vectors, over whole CVSS vectors."""

from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np

from cvelens.domain.cvss import CONDITIONS
from cvelens.models.arrays import Floats, Tensors, softmax
from cvelens.models.batch import Batch
from cvelens.models.embeddings import Table, embed
from cvelens.models.exact import Exact
from cvelens.models.folder import pack_bytes, quantised
from cvelens.models.sparse import Sparse, SparseRows
from cvelens.severity.settings import SeveritySettings
from cvelens.severity.vectors import VALUES, Candidates, Choice
from cvelens.weaknesses.fast import FastWeaknesses

WORD_VECTOR_SCALE = 0.075
"""Makes the word model's vectors about as long as this model's own sums of embeddings."""
_CONDITION_COLUMNS = list(map(VALUES.index, CONDITIONS))


class Layers(msgspec.Struct, frozen=True):
    """The network's weights, by the names that they have in a model folder."""

    hidden: Floats
    hidden_bias: Floats
    candidates: Floats
    """One row for each vector that can be suggested."""
    candidate_bias: Floats


@dataclass(frozen=True, eq=False)
class SeverityModel:
    settings: SeveritySettings
    words: FastWeaknesses
    embeddings: Table
    """A row for each of the word model's commonest terms, and a last one that its other terms share."""
    layers: Layers

    @classmethod
    def unpack(cls, tensors: Tensors, settings: SeveritySettings, words: FastWeaknesses) -> SeverityModel:
        layers = Layers(*(tensors[name].astype(np.float32) for name in Layers.__struct_fields__))
        return cls(settings, words, quantised("embeddings", tensors), layers)

    def pack(self) -> Tensors:
        layers = msgspec.structs.asdict(self.layers)
        return {
            **pack_bytes("embeddings", self.embeddings, levels=15),
            **{name: layer.astype(np.float16) for name, layer in layers.items()},
        }

    @cached_property
    def candidates(self) -> Candidates:
        return Candidates(self.settings.candidates)

    def probabilities(self, batch: Batch) -> Floats:
        """Records by candidates."""
        to_hidden, to_candidates = self._products
        encoding = batch.once(self.words.encode)
        sums = embed(commonest_terms(encoding.bags.terms, len(self.embeddings)), self.embeddings)
        vectors = np.hstack([sums, encoding.vectors * np.float32(WORD_VECTOR_SCALE)])
        hidden = np.maximum(to_hidden(vectors) + self.layers.hidden_bias, 0)
        logits = to_candidates(np.hstack([vectors, hidden]))
        logits += self.layers.candidate_bias
        return softmax(logits)

    def choose(self, batch: Batch) -> Choice:
        return self.candidates.choose(batch.once(self.probabilities))

    def conditions(self, batch: Batch) -> Floats:
        """Records by `domain.cvss.CONDITIONS`: the probability of each, judged from the description."""
        return np.clip(batch.once(self.choose).of_values[:, _CONDITION_COLUMNS], 0, 1)

    @cached_property
    def _products(self) -> tuple[Exact, Exact]:
        return Exact(self.layers.hidden.T), Exact(self.layers.candidates.T)


def commonest_terms(bags: Sparse, count: int) -> SparseRows:
    """Texts by `count` terms, of which the last stands for all rarer ones. Common terms come first."""
    return SparseRows(bags.data, np.minimum(bags.indices, count - 1), bags.indptr, count)
