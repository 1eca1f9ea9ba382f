"""Matrix products in which a row's result does not depend on the rest of its batch.

BLAS adds in an order that varies with a row's place, the batch's size and the number of threads, and that
can move a confidence's last digit or swap two close answers. Here both sides are first rounded to a grid
on which every partial sum fits in a float32. No addition rounds, so their order cannot matter.
"""

import numpy as np

from cvelens.models.arrays import Floats

# Two vectors of at most this many steps in length have a product within float32's 24 bits.
_STEP_BITS = 12
_ROOM_FOR_ROUNDING = 1.01


class Exact:
    """`Exact(weights)(rows)` is `rows @ weights`, to about a ten-thousandth of the two vectors' lengths."""

    def __init__(self, weights: Floats) -> None:
        self._weights = _on_grid(weights.T).T

    def __call__(self, rows: Floats) -> Floats:
        product: Floats = _on_grid(rows) @ self._weights
        return product


def _on_grid(vectors: Floats) -> Floats:
    vectors = vectors.astype(np.float32, copy=False)
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors)) * _ROOM_FOR_ROUNDING
    # Beside a number of 1.5 * 2**23 steps, a float32 has no room for a part of one, so adding it rounds.
    large = np.ldexp(np.float32(1.5), np.frexp(lengths)[1] - _STEP_BITS + 23)[:, None]
    rounded: Floats = vectors + large
    rounded -= large
    return rounded
