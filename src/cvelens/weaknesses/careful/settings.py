"""What ships beside the encoder's weights, fitted for one word model."""

import msgspec

from cvelens.domain.options import Labeller
from cvelens.models.calibration import Calibration
from cvelens.weaknesses.careful.names import FlawName

SUBFOLDER = "careful"


class Weights(msgspec.Struct, frozen=True):
    """The say that each signal has in an entry's logit."""

    words: float = 0.5
    """Of the logarithm of the word model's probability."""
    encoder: float = 0.5
    """Of the encoder's logit."""
    name: float = 1.0
    """Of the reliability of a name in the text that means the entry."""
    frequency: float = 0.0
    """Of the logarithm of the entry's share of the training labels."""


class Blend(msgspec.Struct, frozen=True):
    """A text's weights lie between the two, by how much it is written like a CVE record."""

    record: Weights = Weights()
    typed: Weights = Weights()
    calibration: Calibration = Calibration()


class CarefulSettings(msgspec.Struct, frozen=True):
    ids: list[str]
    """The entries that the encoder was trained on."""
    names: list[FlawName] = []
    blends: dict[Labeller, Blend] = msgspec.field(default_factory=lambda: dict.fromkeys(Labeller, Blend()))
    max_tokens: int = 128
    sure_enough: float = 0.6
    """From this probability, the word model answers a plain CVE description alone."""
