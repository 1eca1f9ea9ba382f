"""The settings of the encoder's training."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Phase:
    texts: int
    """How many texts to draw, repeats included."""
    rate: float
    """The peak of the learning rate."""
    unlabelled_share: float
    """The share of the draws that goes to CVEs without a weakness."""


@dataclass(frozen=True)
class EncoderRecipe:
    """By default the shipped recipe, which takes ten minutes on an H100."""

    base_model: str = "sentence-transformers/all-MiniLM-L12-v2"
    layers: tuple[int, ...] = (0, 3, 7, 11)
    """Which of the base model's layers the shipped encoder keeps."""
    teacher: Phase | None = Phase(2_000_000, 2e-4, 0.08)
    """Trains the whole base model, for the smaller one to imitate. None leaves it to the labels alone."""
    student: Phase = Phase(4_000_000, 5e-4, 0.15)
    step_tokens: int = 12_000
    masked_share: float = 0.07
    """The share of tokens that is hidden, so that a text that is seen again is not learned by heart."""
    max_tokens: int = 128
    added_words: int = 3000
    composed_texts: int = 200_000
    calibration_texts: int = 4000


WITHOUT_GPU = EncoderRecipe(
    base_model="sentence-transformers/all-MiniLM-L6-v2",
    layers=(0, 2, 4, 5),
    teacher=None,
    student=Phase(300_000, 3.5e-4, 0),
    step_tokens=2000,
    composed_texts=50_000,
)
"""Some hours on two cores."""
