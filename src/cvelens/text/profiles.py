"""Term profiles: the few terms that set a catalogue entry apart, for lexical retrieval."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, diags_array

from cvelens.models.arrays import Floats, Ints
from cvelens.text.vocabulary import Vocabulary


def unit_sparse_rows(matrix: csr_array) -> csr_array:
    lengths = np.sqrt(matrix.multiply(matrix).sum(axis=1))
    return csr_array(diags_array(1 / np.maximum(lengths, 1e-9)) @ matrix, dtype=np.float32)


def centroids(vocabulary: Vocabulary, groups: Sequence[Sequence[str]]) -> csr_array:
    """Groups by terms: the direction that each group's texts have in common."""
    bounds = np.cumsum([0, *map(len, groups)])
    members = csr_array((np.ones(bounds[-1]), np.arange(bounds[-1]), bounds), (len(groups), bounds[-1]))
    return unit_sparse_rows(members @ vocabulary.read([text for group in groups for text in group]).matrix)


def profiles(entries: csr_array, size: int, commonest: int) -> csr_array:
    """Terms by entries: each entry's `size` best terms by TF-IDF, of those in at most `commonest` entries."""
    entry_counts = np.bincount(entries.indices, minlength=entries.shape[1])
    rarity = np.log((entries.shape[0] + 1) / (entry_counts + 1))
    weighted = csr_array(entries @ diags_array(rarity * (entry_counts <= commonest)))
    for weights in np.split(weighted.data, weighted.indptr[1:-1]):
        weights[np.argsort(-weights, kind="stable")[size:]] = 0
    weighted.eliminate_zeros()
    return csr_array(unit_sparse_rows(weighted).T)


def match(texts: csr_array, table: csr_array) -> Floats:
    """`texts @ table` as a dense array, in half the time that a sparse product takes."""
    listed, cells = rows_of(table, texts.indices)
    cells.data *= texts.data.take(listed).take(row_of_each(cells))
    bounds = cells.indptr[np.searchsorted(listed, texts.indptr)]
    return csr_array((cells.data, cells.indices, bounds), (texts.shape[0], table.shape[1])).toarray()


def rows_of(table: csr_array, terms: Ints) -> tuple[Ints, csr_array]:
    """Which of the terms are in any profile, as most are not, and their rows."""
    listed = np.flatnonzero((table.indptr[1:] > table.indptr[:-1]).take(terms))
    return listed, table[terms.take(listed)]


def row_of_each(cells: csr_array) -> Ints:
    """The row of each stored value, in a matrix without empty rows.

    Unlike `np.repeat`, this releases the interpreter's lock, so other batches can run.
    """
    starts = np.zeros(cells.nnz, np.intp)
    starts[cells.indptr[1:-1]] = 1
    return starts.cumsum(out=starts)
