"""A linear model of an observation. One scores techniques, and another how a flaw is exposed."""

from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np
from scipy.sparse import csr_array

from cvelens.models.arrays import Floats, Ints
from cvelens.models.exact import Exact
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
    term_weights: Floats
    """Terms by outputs, for the terms that several labelled CVEs share."""
    with_text: DenseWeights
    without_text: DenseWeights
    """For records that have no description of a vulnerability."""

    def __call__(self, observation: Observation) -> Floats:
        """Records by outputs."""
        outputs = self.with_text(observation)
        outputs += self._of_terms(observation.terms)
        if len(textless := np.flatnonzero(~observation.described)):
            outputs[textless] = self.without_text(observation.of_rows(textless))
        return outputs

    @cached_property
    def term_table(self) -> Floats:
        """`term_weights` below a row of zeros, which every other term shares."""
        return np.pad(self.term_weights, [(1, 0), (0, 0)])

    @cached_property
    def term_rows(self) -> Ints:
        """For each term of the vocabulary, its row in `term_table`."""
        rows = np.zeros(self.vocabulary_size, np.int32)
        rows[self.terms] = np.arange(len(self.terms)) + 1
        return rows

    def _of_terms(self, texts: csr_array) -> Floats:
        known = csr_array(
            (texts.data.copy(), self.term_rows.take(texts.indices), texts.indptr.copy()),
            (texts.shape[0], len(self.term_table)),
        )
        known.data *= known.indices > 0
        known.eliminate_zeros()
        outputs: Floats = known @ self.term_table
        return outputs
