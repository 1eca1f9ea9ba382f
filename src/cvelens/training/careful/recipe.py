"""The settings of the encoder's training."""

import msgspec


class EncoderRecipe(msgspec.Struct, frozen=True):
    base_model: str = "sentence-transformers/all-MiniLM-L6-v2"
    layers: tuple[int, ...] = (0, 2, 4, 5)
    """Which of the base model's layers to keep. These four learn about as well as all six."""
    texts: int = 260_000
    """How many texts to draw, repeats included."""
    rate: float = 3e-4
    """The peak of the learning rate."""
    step_tokens: int = 2000
    masked_share: float = 0.07
    """The share of tokens that is hidden, so that a text that is seen again is not learned by heart."""
    max_tokens: int = 128
    added_words: int = 3000
    composed_texts: int = 200_000
    """How many texts to compose from the written ones, to draw from."""
    calibration_texts: int = 4000
