"""Kernel ridge regression from observations to labels, aware that datasets label differently.

Each row trains a shared model, and a smaller correction for its own dataset's convention. The kernel is
linear, so for one convention the solution collapses to plain weights.
"""

from dataclasses import dataclass

import msgspec
import numpy as np
from scipy.linalg import inv, solve
from scipy.sparse import diags_array

from cvelens.models.arrays import Floats, Ints
from cvelens.models.sparse import as_scipy
from cvelens.techniques.observation import Observation
from cvelens.techniques.regression import DenseWeights


class RegressionRecipe(msgspec.Struct, frozen=True):
    """How much each part of an observation counts in the kernel."""

    terms: float = 0.5
    embedding: float = 0.15
    weaknesses: float = 0.15
    conditions: float = 0.07
    exposure: float = 0.1
    bias: float = 0.05
    own_convention: float = 0.5
    penalty: float = 1.2
    term_count: int = 20_000
    rarity_power: float = 1.0
    """How much more a term counts for being rare among the labelled rows."""


@dataclass(frozen=True)
class Solution:
    rows: Ints
    duals: Floats


def commonest_terms(observation: Observation, count: int) -> Ints:
    """The vocabulary's columns for the terms that most of these records have."""
    record_counts = np.bincount(observation.terms.indices, minlength=observation.terms.shape[1])
    return np.sort(np.argsort(-record_counts, kind="stable")[:count]).astype(np.int32)


class RidgeProblem:
    def __init__(
        self, observation: Observation, terms: Ints, conventions: Ints, recipe: RegressionRecipe
    ) -> None:
        """`terms` are the vocabulary's columns to learn from: none for records without a description."""
        self._conventions, self._recipe = conventions, recipe
        self._terms = bags = as_scipy(observation.terms)[:, terms]
        record_counts = np.bincount(bags.indices, minlength=len(terms))
        rarity = (1 + np.log(bags.shape[0] / np.maximum(record_counts, 1))) ** recipe.rarity_power
        size = bags.power(2) @ rarity**2
        self._term_gain = (recipe.terms * rarity**2 / max(size.mean(), 1e-9)).astype(np.float32)
        parts = observation.dense_parts()
        self._means = [part.mean(axis=0) for part in parts]
        self._parts = [part - mean for part, mean in zip(parts, self._means, strict=True)]
        self._gains = (recipe.embedding, recipe.weaknesses, recipe.conditions, recipe.exposure)
        dense = np.hstack([gain**0.5 * part for gain, part in zip(self._gains, self._parts, strict=True)])
        self._kernel = (bags @ diags_array(self._term_gain) @ bags.T).toarray() + np.float32(recipe.bias)
        self._kernel += dense @ dense.T
        self._kernel *= 1 + np.float32(recipe.own_convention) * (conventions[:, None] == conventions)

    def solve(self, rows: Ints, labels: Floats) -> Solution:
        """Learn from these rows of `labels`, which is records by outputs."""
        system = self._system(rows)
        duals = solve(system.T, labels[rows], assume_a="pos", overwrite_a=True, check_finite=False)
        return Solution(rows, duals.astype(np.float32))

    def solve_leaving_each_out(self, labels: Floats) -> tuple[Solution, Floats]:
        """Learn from every row. Also gives each row's estimates as if it alone had been left out."""
        rows = np.arange(len(labels))
        inverse = inv(self._system(rows), assume_a="pos", overwrite_a=True, check_finite=False)
        duals = inverse @ labels
        return Solution(rows, duals), labels - duals / inverse.diagonal()[:, None]

    def weights(self, solution: Solution, convention: Floats) -> tuple[Floats, DenseWeights]:
        """The solution as plain weights, for a blend of conventions: those on terms, and the rest."""
        rows = solution.rows
        duals = solution.duals * (1 + self._recipe.own_convention * convention[self._conventions[rows], None])
        dense = [gain * (part[rows].T @ duals) for gain, part in zip(self._gains, self._parts, strict=True)]
        centring = sum(mean @ weights for mean, weights in zip(self._means, dense, strict=True))
        bias = self._recipe.bias * duals.sum(axis=0) - centring
        of_terms = self._term_gain[:, None] * (self._terms[rows].T @ duals)
        return of_terms, DenseWeights(dense[0], dense[1], dense[2], dense[3], bias)

    def _system(self, rows: Ints) -> Floats:
        system: Floats = self._kernel[np.ix_(rows, rows)]
        system[np.diag_indices(len(rows))] += self._recipe.penalty
        return system
