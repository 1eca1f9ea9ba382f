"""TRACE's pool rule: keep the likeliest candidates until they hold most of the score mass."""

import msgspec
import numpy as np

from cvelens.models.arrays import Floats, Ints, Mask, best_columns, pick

_NEARLY_ZERO, _JUST_BELOW = 1e-30, 0.99


class PoolRule(msgspec.Struct, frozen=True):
    mass: float
    smallest: int
    largest: int

    def select(self, scores: Floats) -> tuple[Ints, Mask]:
        """Each row's `largest` best columns, best first, and which of them are in its pool."""
        candidates = best_columns(scores, self.largest)
        shares = pick(scores, candidates) / scores.sum(axis=1, keepdims=True)
        mass_before = shares.cumsum(axis=1) - shares
        kept = mass_before < self.mass
        kept[:, : self.smallest] = True
        return candidates, kept


def overlay(scores: Floats, candidates: Ints, kept: Mask, reranked: Floats) -> tuple[Floats, Mask]:
    """Merge the `reranked` scores of the pool into the first `scores`. Also returns the pool as a mask.

    Scores outside the pool keep their order, and are scaled down where needed to stay below the pool's.
    """
    pooled = np.zeros(scores.shape, bool)
    np.put_along_axis(pooled, candidates, kept, axis=1)
    lowest_inside = np.where(kept, reranked, 1).min(axis=1, keepdims=True)
    highest_outside = np.where(pooled, _NEARLY_ZERO, scores).max(axis=1, keepdims=True)
    combined = scores * np.minimum(_JUST_BELOW * lowest_inside / highest_outside, 1)
    np.put_along_axis(combined, candidates, np.where(kept, reranked, pick(combined, candidates)), axis=1)
    return combined, pooled
