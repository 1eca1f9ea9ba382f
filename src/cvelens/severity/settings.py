"""What a severity model's folder holds beside its weights."""

import msgspec

from cvelens.models.calibration import Calibration

SUBFOLDER = "severity"


class Confidence(msgspec.Struct, frozen=True):
    """From a choice's probabilities to the confidence that users see."""

    metrics: Calibration = Calibration()
    rating: Calibration = Calibration()


class SeveritySettings(msgspec.Struct, frozen=True):
    word_model: str
    """The version of the word model whose terms and vectors it reads."""
    candidates: dict[str, float]
    """Each vector that it can suggest, with its base score."""
    confidence: Confidence = Confidence()
