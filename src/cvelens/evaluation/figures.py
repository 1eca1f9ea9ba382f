"""A measured figure with its 95% bootstrap interval."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import msgspec
import numpy as np

from cvelens.models.arrays import Floats, Ints, Mask

_RESAMPLES = 1000

Statistic = Callable[[Floats], float]
"""A metric, given how often each row counts."""


class Figure(msgspec.Struct, frozen=True):
    benchmark: str
    subset: str
    metric: str
    cves: int
    value: float
    low: float
    high: float
    baseline: float | None
    """What answering with the most frequent training labels first would score."""


@dataclass
class Scores:
    figures: list[Figure] = field(default_factory=list)
    first_answers: dict[str, tuple[Floats, Mask]] = field(default_factory=dict)
    """For plots: the confidence of each first answer, and whether it was right."""
    confusion: tuple[Sequence[str], Ints] | None = None
    """Classes, and the CVEs counted by right and by predicted class."""
    losses: dict[str, list[tuple[int, float]]] = field(default_factory=dict)

    def add(
        self,
        benchmark: str,
        subset: str,
        metric: str,
        cves: Sequence[str],
        statistic: Statistic,
        baseline: Statistic | None = None,
    ) -> None:
        """CVEs are resampled, not rows, since one CVE can be scored in several folds."""
        if not len(cves):
            return
        distinct, owner = np.unique(cves, return_inverse=True)
        random, count, once = np.random.default_rng(0), len(distinct), np.ones(len(owner))
        draws = (np.bincount(random.integers(count, size=count), minlength=count) for _ in range(_RESAMPLES))
        low, high = np.quantile([statistic(draw[owner].astype(float)) for draw in draws], [0.025, 0.975])
        of_baseline = baseline(once) if baseline else None
        self.figures.append(
            Figure(benchmark, subset, metric, count, statistic(once), float(low), float(high), of_baseline)
        )


def mean_of(values: Floats | Mask, folds: Ints | None = None) -> Statistic:
    """The mean of the rows or, given folds, the mean of the folds' means."""
    groups = np.zeros(len(values), int) if folds is None else folds

    def mean(weights: Floats) -> float:
        totals, sizes = np.bincount(groups, weights * values), np.bincount(groups, weights)
        return float(np.mean(totals[sizes > 0] / sizes[sizes > 0]))

    return mean
