"""The settings of the encoder's training."""

import msgspec


class Stage(msgspec.Struct, frozen=True):
    to_year: int | None
    published: int
    """How many published texts to draw."""
    composed: int
    """How many texts to compose from the written frames, names and examples."""
    written_passes: float
    catalogue_passes: float
    rate: float
    """The peak of the learning rate."""


class EncoderRecipe(msgspec.Struct, frozen=True):
    base_model: str = "sentence-transformers/all-MiniLM-L6-v2"
    layers: tuple[int, ...] = (0, 2, 4, 5)
    """Which of the base model's layers to keep. These four learn about as well as all six."""
    added_words: int = 1500
    record_tokens: int = 72
    """Published texts are cut shorter in training than in use, so that it sees more of them."""
    max_tokens: int = 128
    token_dropout: float = 0.06
    """The share of tokens left out, so that a text that is seen again is not learned by heart."""
    group_tokens: int = 512
    first: Stage = Stage(2023, 115_000, 10_000, 1, 1, 3.5e-4)
    second: Stage = Stage(None, 92_000, 46_000, 4, 1, 3e-4)
    calibration_texts: int = 4000
