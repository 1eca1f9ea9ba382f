"""How much each occurrence of a term adds to the score of each of its text's answers.

`found` is texts by terms, with a weight for each occurrence in the text's order. Every function returns
answers by occurrences.
"""

import numpy as np

from cvelens.models.arrays import Floats, Ints
from cvelens.models.embeddings import Blocks, Table, unscaled
from cvelens.models.sparse import Sparse, row_of_each
from cvelens.text.profiles import rows_of


def of_embeddings(found: Sparse, embeddings: Table, directions: Floats) -> Floats:
    """`directions` is texts by answers by width: the gradient of each answer's logit."""
    blocks, answers = Blocks(found, embeddings), directions.shape[1]
    text = np.repeat(np.arange(len(directions)), blocks.counts)
    effects = np.empty((answers, *blocks.weights.shape), np.float32)
    for part, vectors in blocks.vectors():
        # For so few answers, a product with each is twice as fast as one with all.
        np.matvec(vectors[:, None], directions.take(text[part], axis=0), out=effects[:, part].swapaxes(0, 1))
    effects *= blocks.weights
    by_occurrence: Floats = effects.reshape(answers, -1).take(blocks.places, axis=1)
    return by_occurrence


def of_table(found: Sparse, table: Table, chosen: Ints) -> Floats:
    """`table` is terms by possible answers."""
    values, scales = unscaled(table, found.indices)
    cells = np.repeat(chosen.T, np.diff(found.indptr), axis=1)
    cells += found.indices * values.shape[1]
    effects: Floats = values.take(cells) * (found.data * scales)
    return effects


def of_sparse_table(found: Sparse, table: Sparse, chosen: Ints) -> Floats:
    """`table` is terms by possible answers."""
    texts, answers = chosen.shape
    rank_of = np.full((texts, table.shape[1]), answers, np.int16)
    np.put_along_axis(rank_of, chosen, np.arange(answers, dtype=np.int16), axis=1)
    listed, cells = rows_of(table, found.indices)
    occurrences = np.repeat(listed, np.diff(cells.indptr))
    ranks = rank_of.take((row_of_each(found) * table.shape[1]).take(occurrences) + cells.indices)
    kept = np.flatnonzero(ranks < answers)
    occurrences = occurrences.take(kept)
    effects = np.zeros((answers, len(found.indices)), np.float32)
    effects[ranks.take(kept), occurrences] = cells.data.take(kept) * found.data.take(occurrences)
    return effects
