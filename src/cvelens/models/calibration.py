"""From a model's score to a confidence, and from a confidence to a verdict."""

import msgspec

from cvelens.models.arrays import Floats, logit, sigmoid


class Calibration(msgspec.Struct, frozen=True):
    """Platt scaling and the threshold of `sure`, both fitted on validation rows."""

    slope: float = 1.0
    intercept: float = 0.0
    threshold: float = 0.5

    def __call__(self, scores: Floats) -> Floats:
        return sigmoid(self.slope * logit(scores) + self.intercept)
