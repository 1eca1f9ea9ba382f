"""Sparse matrices as compressed rows, with the few operations that the models need.

SciPy would add a quarter to the installed size and to the time that one description takes. Training uses
it, so every function here also accepts its `csr_array`.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from cvelens.models.arrays import Floats, Ints, Mask

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Sparse(Protocol):
    """Row i has the values of `data` from indptr[i] up to indptr[i + 1], in the columns `indices`."""

    @property
    def data(self) -> Floats: ...

    @property
    def indices(self) -> Ints: ...

    @property
    def indptr(self) -> Ints: ...

    @property
    def shape(self) -> tuple[int, ...]: ...


@dataclass(frozen=True)
class SparseRows:
    data: Floats
    indices: Ints
    indptr: Ints
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.indptr) - 1, self.width

    def __getitem__(self, rows: Ints) -> SparseRows:
        return take_rows(self, rows)


def from_cells(rows: Ints, columns: Ints, values: Floats, shape: tuple[int, ...]) -> SparseRows:
    """Each value at its row and column. Values that share a cell are added."""
    height, width = shape
    cells, places = np.unique(rows.astype(np.int64) * width + columns, return_inverse=True)
    sums = np.bincount(places, values, len(cells)).astype(np.float32)
    return SparseRows(sums, cells % width, np.searchsorted(cells, np.arange(height + 1) * width), width)


def from_dense(matrix: Floats) -> SparseRows:
    rows, columns = np.nonzero(matrix)
    return from_cells(rows, columns, matrix[rows, columns], matrix.shape)


def as_dense(matrix: Sparse) -> Floats:
    """Values that share a cell are added, in their order."""
    dense = np.zeros(matrix.shape, np.float32)
    np.add.at(dense.ravel(), row_of_each(matrix) * matrix.shape[1] + matrix.indices, matrix.data)
    return dense


def as_scipy(matrix: Sparse) -> csr_array:
    """For training and the papers' engines, whose extras install SciPy."""
    from scipy.sparse import csr_array

    return csr_array((matrix.data, matrix.indices, matrix.indptr), (matrix.shape[0], matrix.shape[1]))


def row_of_each(matrix: Sparse) -> Ints:
    """The row of each stored value."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def has_values(matrix: Sparse) -> Mask:
    """Which rows are not empty."""
    return matrix.indptr[1:] > matrix.indptr[:-1]


def take_rows(matrix: Sparse, rows: Ints) -> SparseRows:
    starts = matrix.indptr.take(rows)
    counts = matrix.indptr[1:].take(rows) - starts
    bounds = np.append(0, counts.cumsum())
    places = np.arange(bounds[-1]) + np.repeat(starts - bounds[:-1], counts)
    return SparseRows(matrix.data.take(places), matrix.indices.take(places), bounds, matrix.shape[1])


def take_values(matrix: Sparse, places: Ints) -> SparseRows:
    """The matrix with only these of its stored values. `places` must rise."""
    bounds = np.searchsorted(places, matrix.indptr)
    return SparseRows(matrix.data.take(places), matrix.indices.take(places), bounds, matrix.shape[1])


def with_values(matrix: Sparse, values: Floats) -> SparseRows:
    """The same cells with other values."""
    return SparseRows(values, matrix.indices, matrix.indptr, matrix.shape[1])


def dot(matrix: Sparse, vector: Floats) -> Floats:
    """`matrix @ vector`."""
    sums = np.zeros(matrix.shape[0], np.float32)
    np.add.at(sums, row_of_each(matrix), matrix.data * vector.take(matrix.indices))
    return sums


def weighted_sum(*parts: tuple[float, Sparse]) -> SparseRows:
    """Of matrices of one shape, each after its weight."""
    cells = ((row_of_each(matrix), matrix.indices, weight * matrix.data) for weight, matrix in parts)
    rows, columns, values = map(np.concatenate, zip(*cells, strict=True))
    return from_cells(rows, columns, values, parts[0][1].shape)


def with_columns_moved(matrix: Sparse, columns: Ints, width: int) -> SparseRows:
    """Each column at its place in `columns`. Those that meet are added, and one at -1 is dropped."""
    kept = take_values(matrix, np.flatnonzero(columns.take(matrix.indices) >= 0))
    return from_cells(row_of_each(kept), columns.take(kept.indices), kept.data, (matrix.shape[0], width))
