"""The CVSS vectors that a model chooses among, and how it chooses one.

Choosing each metric apart gives combinations that no analyst writes, such as cross-site scripting that
needs no user and denies service. So a model gives a probability to each whole vector in common use.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cvelens.domain.cvss import CVSS_VALUES
from cvelens.domain.vulnerability import Severity
from cvelens.models.arrays import Floats, Ints, Mask, pick
from cvelens.models.exact import Exact

VALUES = tuple(f"{metric}:{value}" for metric, values in CVSS_VALUES.items() for value in values)
"""The columns of every array "by values"."""
BASE_VECTOR = "/".join(f"{metric}:[{values}]" for metric, values in CVSS_VALUES.items())
"""A regular expression for a version 3 base vector without its prefix."""
PREFIX = "CVSS:3.1/"

# What a choice earns beside 1 for the right vector. Chosen on validation rows.
_GAIN_OF_A_METRIC, _GAIN_OF_THE_RATING, _COST_OF_SQUARED_ERROR = 1 / len(CVSS_VALUES), 0.3, 0.03
_RATINGS = list(Severity)
_MIDDLE_SCORE = 7.0


@dataclass(frozen=True)
class Choice:
    """One vector for each text, with probabilities that are not yet calibrated."""

    columns: Ints
    """The chosen vector's place among the candidates."""
    of_metrics: Floats
    """Texts by metrics: the probability of the chosen vector's value."""
    of_rating: Floats
    of_values: Floats
    """Texts by values: the probability of each, chosen or not."""

    def of(self, texts: Mask) -> Choice:
        return Choice(
            self.columns[texts], self.of_metrics[texts], self.of_rating[texts], self.of_values[texts]
        )


def value_columns(vectors: Sequence[str]) -> Ints:
    """Vectors by metrics: each metric's value, as its place in VALUES."""
    places = {value: place for place, value in enumerate(VALUES)}
    columns = [places[value] for vector in vectors for value in vector.split("/")[1:]]
    return np.array(columns, np.intp).reshape(-1, len(CVSS_VALUES))


def has_values(vectors: Sequence[str]) -> Floats:
    """Vectors by values: 1 where the vector has the value."""
    table: Floats = np.eye(len(VALUES), dtype=np.float32)[value_columns(vectors)].sum(axis=1)
    return table


class Candidates:
    def __init__(self, scores: dict[str, float]) -> None:
        """`scores` has the base score of each vector."""
        self.vectors, self.scores = list(scores), list(scores.values())
        self.ratings = list(map(Severity.of_score, self.scores))
        self.has_values = has_values(self.vectors)
        self._value_columns = value_columns(self.vectors)
        self._rating_columns = np.array(list(map(_RATINGS.index, self.ratings)))
        has_rating = np.eye(len(_RATINGS))[self._rating_columns]
        # Small numbers lose less in an exact product.
        score = np.array(self.scores)[:, None] - _MIDDLE_SCORE
        self._expected = Exact(np.hstack([self.has_values, has_rating, score]))
        # The expected square of (score - right score) is score**2 - 2 * score * the expected right score,
        # plus a part that is the same for every choice.
        gains = (
            _GAIN_OF_A_METRIC * self.has_values,
            _GAIN_OF_THE_RATING * has_rating,
            _COST_OF_SQUARED_ERROR * 2 * score,
        )
        self._gains = Exact(np.hstack(gains).T)
        self._costs = (_COST_OF_SQUARED_ERROR * score[:, 0] ** 2).astype(np.float32)

    def choose(self, probabilities: Floats) -> Choice:
        """From texts by candidates: the vector with the best expected gain.

        That is the likeliest one, unless a close rival agrees better with the rest in its metrics and score.
        """
        expected = self._expected(probabilities)
        gains = self._gains(expected)
        gains += probabilities
        gains -= self._costs
        columns = gains.argmax(axis=1)
        of_values, of_ratings = expected[:, : len(VALUES)], expected[:, len(VALUES) : -1]
        of_rating = of_ratings[np.arange(len(columns)), self._rating_columns[columns]]
        return Choice(columns, pick(of_values, self._value_columns[columns]), of_rating, of_values)
