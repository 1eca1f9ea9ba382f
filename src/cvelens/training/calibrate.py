"""Fitting confidence and the `sure` threshold on validation rows."""

import msgspec
import numpy as np
from sklearn.linear_model import LogisticRegression

from cvelens.models.arrays import Floats, Mask, best_columns, logit, pick
from cvelens.models.calibration import Calibration

_RANKS_CALIBRATED = 5


def calibrate_rankings(scores: Floats, gold: Mask, precision: float) -> Calibration:
    """From records by techniques: confidence for the best few, and `sure` where the first has `precision`."""
    top = best_columns(scores, _RANKS_CALIBRATED)
    top_scores, right = pick(scores, top), pick(gold, top)
    platt = fit_platt(top_scores, right)
    threshold = threshold_for(platt(top_scores[:, 0]), right[:, 0], precision)
    return msgspec.structs.replace(platt, threshold=threshold)


def fit_platt(scores: Floats, right: Mask) -> Calibration:
    if right.all() or not right.any():
        return Calibration()
    fitted = LogisticRegression(alpha=0.01).fit(logit(scores).reshape(-1, 1), right.ravel())
    return Calibration(float(fitted.coef_[0, 0]), float(fitted.intercept_[0]))


def threshold_for(confidence: Floats, right: Mask, precision: float) -> float:
    """The lowest confidence above which answers reach the precision, and never below an even chance."""
    order = np.argsort(-confidence, kind="stable")
    reached = np.flatnonzero(np.cumsum(right[order]) >= precision * np.arange(1, len(order) + 1))
    return round(max(float(confidence[order[reached[-1]]]), 0.5), 3) if len(reached) else 1.0
