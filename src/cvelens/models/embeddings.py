"""Tables with a vector for each term, and the products of texts with them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cvelens.models.arrays import Floats, Ints
from cvelens.models.sparse import Sparse

_BLOCK, _BLOCKS_AT_ONCE = 32, 64


@dataclass(frozen=True)
class Quantised:
    """A table as a model folder has it. It is used so, in a quarter of the memory and without unpacking."""

    values: NDArray[np.int8]
    scales: Floats
    """One for each row."""

    def __len__(self) -> int:
        return len(self.values)


type Table = Floats | Quantised
"""Terms by width. Training leaves floats."""


def as_floats(table: Table) -> Floats:
    if isinstance(table, Quantised):
        floats: Floats = np.multiply(table.values, table.scales[:, None], dtype=np.float32)
        return floats
    return table


def unscaled(table: Table, terms: Ints) -> tuple[NDArray[Any], Floats]:
    """The table's values as stored, and for each of `terms` the factor that its row lacks."""
    if isinstance(table, Quantised):
        return table.values, table.scales.take(terms)
    return table, np.ones(len(terms), np.float32)


class Blocks:
    """Each text's terms in whole blocks of one size, so that a batched product serves texts of any length.

    Every block's product has the same shape, so a text's result does not depend on the rest of its batch.
    """

    def __init__(self, texts: Sparse, table: Table) -> None:
        self.counts = np.maximum(-(-np.diff(texts.indptr) // _BLOCK), 1)
        """How many blocks each text fills. An empty one has a block of padding."""
        self.firsts = self.counts.cumsum() - self.counts
        padding = np.repeat(self.firsts * _BLOCK - texts.indptr[:-1], np.diff(texts.indptr))
        self.places = np.arange(len(texts.indices)) + padding
        """Where each of the texts' terms is in the flattened blocks."""
        self._values, scales = unscaled(table, texts.indices)
        self._terms = np.zeros((self.counts.sum(), _BLOCK), np.intp)
        self._terms.ravel()[self.places] = texts.indices
        self.weights = np.zeros(self._terms.shape, np.float32)
        """Blocks by terms: what to multiply each vector by. Padding has 0."""
        self.weights.ravel()[self.places] = texts.data * scales

    def vectors(self) -> Iterator[tuple[slice, Floats]]:
        """As many blocks at a time as stay in the processor's cache, as blocks by terms by width."""
        for first in range(0, len(self._terms), _BLOCKS_AT_ONCE):
            part = slice(first, first + _BLOCKS_AT_ONCE)
            vectors = self._values.take(self._terms[part], axis=0, mode="clip")
            yield part, vectors.astype(np.float32, copy=False)

    @property
    def width(self) -> int:
        return int(self._values.shape[1])


def embed(texts: Sparse, table: Table) -> Floats:
    """`texts @ table`: for each text, the weighted sum of its terms' vectors."""
    blocks = Blocks(texts, table)
    sums = np.empty((len(blocks.weights), blocks.width), np.float32)
    for part, vectors in blocks.vectors():
        np.vecmat(blocks.weights[part], vectors, out=sums[part])
    # Adding every text's second block, then every third, is several times faster than `np.add.reduceat`.
    totals: Floats = sums[blocks.firsts]
    rows, step = np.flatnonzero(blocks.counts > 1), 1
    while len(rows):
        totals[rows] += sums[blocks.firsts[rows] + step]
        step += 1
        rows = rows[blocks.counts[rows] > step]
    return totals
