"""What the `careful` engine adds: the sentence encoder's opinion of each metric."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from cvelens.models.arrays import Floats, Mask, softmax
from cvelens.models.batch import Batch
from cvelens.models.encoder import CVSS_VALUES, EncodedText
from cvelens.severity.settings import Blend
from cvelens.severity.vectors import Candidates, Choice
from cvelens.weaknesses.careful.engine import CarefulWeaknesses

_LEAST_VECTOR_PROBABILITY, _LEAST_VALUE_PROBABILITY = 1e-7, 1e-3
_DOUBTFUL_RATING = 0.5
_METRIC_BOUNDS = list(accumulate(map(len, CVSS_VALUES.values())))[:-1]


def needs_encoder(batch: Batch, engine: CarefulWeaknesses, choice: Choice) -> Mask:
    """The texts that are encoded for their weakness anyway, and those whose rating is in real doubt."""
    return batch.once(engine.needs_encoder) | (choice.of_rating < _DOUBTFUL_RATING)


def signals(of_vectors: Floats, of_values: Floats, encoded: Sequence[EncodedText]) -> tuple[Floats, ...]:
    """The logarithms of what a blend weighs.

    These are the severity model's probabilities by candidates and by values, and the encoder's by values.
    """
    logits = np.stack([text.cvss for text in encoded])
    of_encoder = np.hstack([softmax(metric.copy()) for metric in np.split(logits, _METRIC_BOUNDS, axis=1)])
    return (
        np.log(of_vectors + _LEAST_VECTOR_PROBABILITY),
        np.log(of_values + _LEAST_VALUE_PROBABILITY),
        np.log(of_encoder + _LEAST_VALUE_PROBABILITY),
    )


def blended(blend: Blend, candidates: Candidates, signals: tuple[Floats, ...]) -> Floats:
    """Texts by candidates: probabilities.

    The encoder judges each metric apart, so it only shifts the odds of the vectors that have a value. Which
    values go together is still the severity model's say.
    """
    of_vectors, of_values, of_encoder = signals
    shifts = blend.encoder * of_encoder + blend.values * of_values + np.array(blend.bias, np.float32)
    return softmax(blend.vectors * of_vectors + candidates.sum_of_values(shifts))
