"""A linear model of an observation. One scores techniques, and another how a flaw is exposed."""

from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np

from cvelens.models.arrays import Floats, Ints
from cvelens.models.embeddings import Table, embed
from cvelens.models.exact import Exact
from cvelens.models.sparse import Sparse, SparseRows, take_values
from cvelens.techniques.observation import Observation


class DenseWeights(msgspec.Struct, frozen=True, dict=True):
    """The weights on all but the terms. Each matrix is inputs by outputs."""

    embedding: Floats = msgspec.field(name="meaning")
    weaknesses: Floats
    conditions: Floats
    exposure: Floats
    bias: Floats

    def __call__(self, observation: Observation) -> Floats:
        outputs = np.tile(self.bias, (len(observation.described), 1))
        for product, part in zip(self._products, observation.dense_parts(), strict=True):
            outputs += product(part)
        return outputs

    @cached_property
    def _products(self) -> list[Exact]:
        return list(map(Exact, (self.embedding, self.weaknesses, self.conditions, self.exposure)))


@dataclass(frozen=True)
class Regression:
    terms: Ints
    """The vocabulary's column for each row of `term_weights`."""
    vocabulary_size: int
    term_weights: Table
    """Terms by outputs, for the terms that several labelled CVEs share."""
    with_text: DenseWeights
    without_text: DenseWeights
    """For records that have no description of a vulnerability."""

    def __call__(self, observation: Observation) -> Floats:
        """Records by outputs."""
        outputs = self.with_text(observation)
        _, known = self.known_terms(observation.terms)
        outputs += embed(known, self.term_weights)
        if len(textless := np.flatnonzero(~observation.described)):
            outputs[textless] = self.without_text(observation.of_rows(textless))
        return outputs

    def known_terms(self, texts: Sparse) -> tuple[Ints, SparseRows]:
        """The places of the texts' terms that have weights, and the texts by the rows of `term_weights`."""
        rows = self._term_rows.take(texts.indices)
        places = np.flatnonzero(rows >= 0)
        return places, take_values(SparseRows(texts.data, rows, texts.indptr, len(self.terms)), places)

    @cached_property
    def _term_rows(self) -> Ints:
        """For each term of the vocabulary, its row in `term_weights`, or -1."""
        rows = np.full(self.vocabulary_size, -1, np.int32)
        rows[self.terms] = np.arange(len(self.terms))
        return rows
