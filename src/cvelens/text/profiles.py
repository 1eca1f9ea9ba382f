"""Term profiles: the few terms that set a catalogue entry apart, for lexical retrieval."""

from collections.abc import Sequence

import numpy as np

from cvelens.models import sparse
from cvelens.models.arrays import Floats, Ints
from cvelens.models.sparse import Sparse, SparseRows
from cvelens.text.vocabulary import Vocabulary


def centroids(vocabulary: Vocabulary, groups: Sequence[Sequence[str]]) -> SparseRows:
    """Groups by terms: the direction that each group's texts have in common."""
    texts = vocabulary.read([text for group in groups for text in group]).terms
    group_of_text = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    rows = group_of_text.take(sparse.row_of_each(texts))
    return _unit_rows(sparse.from_cells(rows, texts.indices, texts.data, (len(groups), len(vocabulary))))


def profiles(entries: Sparse, size: int, commonest: int) -> SparseRows:
    """Terms by entries: each entry's `size` best terms by TF-IDF, of those in at most `commonest` entries."""
    entry_counts = np.bincount(entries.indices, minlength=entries.shape[1])
    rarity = np.log((entries.shape[0] + 1) / (entry_counts + 1)) * (entry_counts <= commonest)
    weights = entries.data * rarity.take(entries.indices)
    for of_entry in np.split(weights, entries.indptr[1:-1]):
        of_entry[np.argsort(-of_entry, kind="stable")[size:]] = 0
    best = _unit_rows(sparse.take_values(sparse.with_values(entries, weights), np.flatnonzero(weights)))
    return sparse.from_cells(best.indices, sparse.row_of_each(best), best.data, best.shape[::-1])


def match(texts: Sparse, table: Sparse) -> Floats:
    """`texts @ table` as a dense array."""
    listed, cells = rows_of(table, texts.indices)
    values = cells.data * np.repeat(texts.data.take(listed), np.diff(cells.indptr))
    bounds = cells.indptr[np.searchsorted(listed, texts.indptr)]
    return sparse.as_dense(SparseRows(values, cells.indices, bounds, table.shape[1]))


def rows_of(table: Sparse, terms: Ints) -> tuple[Ints, SparseRows]:
    """Which of the terms are in any profile, as most are not, and their rows."""
    listed = np.flatnonzero(sparse.has_values(table).take(terms))
    return listed, sparse.take_rows(table, terms.take(listed))


def _unit_rows(matrix: Sparse) -> SparseRows:
    rows = sparse.row_of_each(matrix)
    lengths = np.sqrt(np.bincount(rows, matrix.data**2))
    return sparse.with_values(matrix, (matrix.data / lengths.take(rows)).astype(np.float32))
