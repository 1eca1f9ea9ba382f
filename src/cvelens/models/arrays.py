"""Names for the array types that the models pass around, and the few operations that all of them use."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Keys = NDArray[np.uint64]
Mask = NDArray[np.bool_]
Tensors = dict[str, NDArray[Any]]

_TINY = 1e-6


def sigmoid(logits: Floats) -> Floats:
    probabilities: Floats = 1 / (1 + np.exp(-np.clip(logits, -40, 40)))
    return probabilities


def logit(probabilities: Floats) -> Floats:
    inside = np.clip(probabilities, _TINY, 1 - _TINY)
    return np.log(inside / (1 - inside))


def softmax(logits: Floats) -> Floats:
    """Of each row, in place."""
    logits -= logits.max(axis=1, keepdims=True)
    np.exp(logits, out=logits)
    logits *= 1 / np.einsum("ij->i", logits)[:, None]
    return logits


def unit_rows(vectors: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    unit: Floats = vectors / np.maximum(lengths, _TINY)[:, None]
    return unit


def best_columns(scores: Floats, count: int) -> Ints:
    """Each row's `count` highest columns, best first."""
    if count > 16:
        return np.argsort(-scores, axis=1)[:, :count]
    # A few passes of argmax are several times faster than a partition. Scores are struck out, then put back.
    rows = np.arange(len(scores))
    best = np.empty((len(scores), min(count, scores.shape[1])), np.intp)
    taken = np.empty(best.shape, scores.dtype)
    for rank in range(best.shape[1]):
        column = best[:, rank] = scores.argmax(axis=1)
        taken[:, rank] = scores[rows, column]
        scores[rows, column] = -np.inf
    scores[rows[:, None], best] = taken
    return best


def pick(matrix: NDArray[Any], columns: Ints) -> NDArray[Any]:
    """From each row, the columns chosen for that row."""
    if matrix.flags.c_contiguous:
        picked: NDArray[Any] = matrix.take(columns + np.arange(len(matrix))[:, None] * matrix.shape[1])
        return picked
    return np.take_along_axis(matrix, columns, axis=1)


def first_of_runs(values: Ints) -> Mask:
    """Which values differ from the one before them. The first does."""
    first = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=first[1:])
    return first
