"""Kernel ridge regression from observations to techniques, aware that datasets label differently.

Each row trains a shared model, and a smaller correction for its own dataset's convention. The kernel is
linear, so for one convention the solution collapses to plain weights.
"""

from dataclasses import dataclass

import msgspec
import numpy as np
from scipy.linalg import solve
from scipy.sparse import csr_array, diags_array

from cvelens.models.arrays import Floats, Ints
from cvelens.techniques.observation import Observation
from cvelens.techniques.retrieval import DenseWeights


class RegressionRecipe(msgspec.Struct, frozen=True):
    """How much each part of an observation counts in the kernel."""

    terms: float = 0.5
    embedding: float = 0.15
    weaknesses: float = 0.15
    conditions: float = 0.07
    bias: float = 0.05
    own_convention: float = 0.5
    penalty: float = 1.2
    term_count: int = 20_000


@dataclass(frozen=True)
class Solution:
    rows: Ints
    duals: Floats


class RidgeProblem:
    def __init__(
        self,
        observation: Observation,
        terms: csr_array,
        labels: Floats,
        conventions: Ints,
        recipe: RegressionRecipe,
    ) -> None:
        """`terms` may have no columns, for records without a description."""
        self._labels, self._conventions, self._recipe = labels, conventions, recipe
        record_counts = np.bincount(terms.indices, minlength=terms.shape[1])
        rarity = 1 + np.log(terms.shape[0] / np.maximum(record_counts, 1))
        size = terms.power(2) @ rarity**2
        self._term_gain = (recipe.terms * rarity**2 / max(size.mean(), 1e-9)).astype(np.float32)
        self._terms = terms
        parts = (observation.embedding, np.sqrt(observation.weaknesses), observation.conditions)
        self._means = [part.mean(axis=0) for part in parts]
        self._parts = [part - mean for part, mean in zip(parts, self._means, strict=True)]
        self._gains = (recipe.embedding, recipe.weaknesses, recipe.conditions)
        self._kernel = (terms @ diags_array(self._term_gain) @ terms.T).toarray() + np.float32(recipe.bias)
        for gain, part in zip(self._gains, self._parts, strict=True):
            self._kernel += gain * (part @ part.T)
        self._kernel *= 1 + np.float32(recipe.own_convention) * (conventions[:, None] == conventions)

    def solve(self, rows: Ints) -> Solution:
        system = self._kernel[np.ix_(rows, rows)]
        system[np.diag_indices(len(rows))] += self._recipe.penalty
        duals = solve(system.T, self._labels[rows], assume_a="pos", overwrite_a=True, check_finite=False)
        return Solution(rows, duals.astype(np.float32))

    def weights(self, solution: Solution, convention: Floats) -> tuple[Floats, DenseWeights]:
        """The solution as plain weights, for a blend of conventions: those on terms, and the rest."""
        rows = solution.rows
        duals = solution.duals * (1 + self._recipe.own_convention * convention[self._conventions[rows], None])
        dense = [gain * (part[rows].T @ duals) for gain, part in zip(self._gains, self._parts, strict=True)]
        centring = sum(mean @ weights for mean, weights in zip(self._means, dense, strict=True))
        bias = self._recipe.bias * duals.sum(axis=0) - centring
        return self._term_gain[:, None] * (self._terms[rows].T @ duals), DenseWeights(
            dense[0], dense[1], dense[2], bias
        )
