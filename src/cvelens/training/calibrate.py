"""Fitting confidence and the `sure` threshold on validation rows."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from cvelens.models.arrays import Floats, Mask, logit
from cvelens.models.calibration import Calibration


def fit_platt(scores: Floats, right: Mask) -> Calibration:
    if right.all() or not right.any():
        return Calibration()
    fitted = LogisticRegression(C=100).fit(logit(scores).reshape(-1, 1), right.ravel())
    return Calibration(float(fitted.coef_[0, 0]), float(fitted.intercept_[0]))


def threshold_for(confidence: Floats, right: Mask, precision: float) -> float:
    """The lowest confidence above which answers reach the precision, and never below an even chance."""
    order = np.argsort(-confidence, kind="stable")
    reached = np.flatnonzero(np.cumsum(right[order]) >= precision * np.arange(1, len(order) + 1))
    return round(max(float(confidence[order[reached[-1]]]), 0.5), 3) if len(reached) else 1.0
