"""How much each occurrence of a term adds to the score of each of its text's answers.

Every function returns occurrences by answers, for a term of weight 1.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from cvelens.models.arrays import Floats, Ints
from cvelens.text.profiles import row_of_each, rows_of

_BLOCK, _BLOCKS_AT_ONCE = 32, 64


class Occurrences(NamedTuple):
    """Terms where they stand in a batch, text after text."""

    columns: Ints
    """The term's column in the vocabulary."""
    owners: Ints
    """The text that it is in."""


def of_embeddings(found: Occurrences, embeddings: Floats, directions: Floats) -> Floats:
    """`directions` is texts by answers by width: the gradient of each answer's logit."""
    # Each text fills whole blocks of terms, so that one batched product serves texts of any length.
    counts = np.bincount(found.owners, minlength=len(directions))
    blocks = (counts + _BLOCK - 1) // _BLOCK
    padding = (blocks * _BLOCK - counts).cumsum()
    place = np.arange(len(found.owners)) + np.repeat(np.append(0, padding)[:-1], counts)
    terms = np.zeros((blocks.sum(), _BLOCK), np.intp)
    terms.ravel()[place] = found.columns
    text = np.repeat(np.arange(len(directions)), blocks)
    effects = np.empty((len(terms), directions.shape[1], _BLOCK, 1), np.float32)
    for first in range(0, len(terms), _BLOCKS_AT_ONCE):
        part = slice(first, first + _BLOCKS_AT_ONCE)
        # For so few answers, a product with each is twice as fast as one with all.
        vectors = embeddings.take(terms[part], axis=0, mode="clip")[:, None]
        np.matmul(vectors, directions.take(text[part], axis=0)[..., None], out=effects[part])
    by_occurrence: Floats = effects.swapaxes(1, 2).reshape(-1, directions.shape[1]).take(place, axis=0)
    return by_occurrence


def of_table(found: Occurrences, rows: Ints, table: Floats, chosen: Ints) -> Floats:
    """`table` has a column for each possible answer, and `rows` gives each term's row in it."""
    cells = chosen.take(found.owners, axis=0)
    cells += (rows.take(found.columns) * table.shape[1])[:, None]
    return table.take(cells)


def of_sparse_table(found: Occurrences, table: csr_array, chosen: Ints) -> Floats:
    """`table` is terms by possible answers."""
    texts, answers = chosen.shape
    rank_of = np.full((texts, table.shape[1]), answers, np.int16)
    np.put_along_axis(rank_of, chosen, np.arange(answers, dtype=np.int16), axis=1)
    listed, cells = rows_of(table, found.columns)
    occurrence = listed.take(row_of_each(cells))
    ranks = rank_of.take((found.owners * table.shape[1]).take(occurrence) + cells.indices)
    kept = np.flatnonzero(ranks < answers)
    effects = np.zeros((len(found.columns), answers), np.float32)
    effects[occurrence[kept], ranks[kept]] = cells.data[kept]
    return effects
