"""Ranking, classification and calibration metrics.

`hits` is rows by ranks: whether the answer at each rank is right. `weights` say how often each row counts,
which is how the bootstrap resamples.
"""

from collections.abc import Callable

import numpy as np

from cvelens.models.arrays import Floats, Ints, Mask, pick

CLASS_MEASURES = ("precision", "recall", "F1")
_CALIBRATION_BINS = 10

RowMetric = Callable[[Mask], Floats]


def ranked_hits(scores: Floats, gold: Mask) -> Mask:
    return pick(gold, np.argsort(-scores, axis=1, kind="stable"))


def hit_at(hits: Mask, k: int) -> Floats:
    found: Floats = np.any(hits[:, :k], axis=1).astype(np.float64)
    return found


def recall_at(hits: Mask, k: int) -> Floats:
    recall: Floats = hits[:, :k].sum(axis=1) / hits.sum(axis=1)
    return recall


def reciprocal_rank(hits: Mask) -> Floats:
    ranks: Floats = hits.any(axis=1) / (hits.argmax(axis=1) + 1)
    return ranks


def ndcg_at(hits: Mask, k: int) -> Floats:
    discounts = 1 / np.log2(np.arange(min(k, hits.shape[1])) + 2)
    ideal = discounts.cumsum()[np.minimum(hits.sum(axis=1), k) - 1]
    ndcg: Floats = hits[:, :k] @ discounts / ideal
    return ndcg


def class_average(measure: str, by_size: bool, gold: Ints, predicted: Ints, weights: Floats) -> float:
    """One of CLASS_MEASURES, averaged over the classes in the gold labels: equally, or by their size."""
    size = max(gold.max(), predicted.max()) + 1
    actual, answered = np.bincount(gold, weights, size), np.bincount(predicted, weights, size)
    right = np.bincount(gold, weights * (gold == predicted), size)
    out_of = {"precision": answered, "recall": actual, "F1": (actual + answered) / 2}[measure]
    return float(np.average(right / np.maximum(out_of, 1e-12), weights=actual if by_size else actual > 0))


def f1_of(label: int, gold: Ints, predicted: Ints, weights: Floats) -> float:
    actual, answered = gold == label, predicted == label
    return float(2 * weights @ (actual & answered) / max(weights @ actual + weights @ answered, 1e-12))


def precision_by_coverage(confidence: Floats, right: Mask, weights: Floats) -> tuple[Floats, Floats]:
    """At each threshold, from the highest down: the share of rows answered, and their precision."""
    order = np.argsort(-confidence, kind="stable")
    thresholds = np.append(np.diff(confidence[order]) != 0, True)
    answered, correct = weights[order].cumsum()[thresholds], (weights * right)[order].cumsum()[thresholds]
    return answered / answered[-1], correct / np.maximum(answered, 1e-12)


def coverage_at(precision: float, confidence: Floats, right: Mask, weights: Floats) -> float:
    coverages, precisions = precision_by_coverage(confidence, right, weights)
    return float(coverages[precisions >= precision].max(initial=0))


def reliability(confidence: Floats, right: Mask, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """For each tenth of the scale that holds rows: their weight, mean confidence and accuracy."""
    bins = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    mass, mean_confidence, accuracy = (
        np.bincount(bins, weights * part).astype(float) for part in (1, confidence, right)
    )
    return mass[mass > 0], mean_confidence[mass > 0] / mass[mass > 0], accuracy[mass > 0] / mass[mass > 0]


def calibration_error(confidence: Floats, right: Mask, weights: Floats) -> float:
    mass, mean_confidence, accuracy = reliability(confidence, right, weights)
    return float(np.average(np.abs(mean_confidence - accuracy), weights=mass))
