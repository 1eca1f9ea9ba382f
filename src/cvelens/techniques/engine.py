"""What every technique engine offers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cvelens.domain.exposure import Exposure
from cvelens.domain.report import Evidence, Role
from cvelens.models.arrays import Floats, Ints, Mask
from cvelens.models.batch import Batch
from cvelens.models.calibration import Calibration

NO_LEAD = -1


@dataclass(frozen=True)
class Detail:
    """More about some techniques, in the order in which they were asked for."""

    roles: list[Role]
    subtechniques: dict[int, tuple[str, float]]
    """By place in `roles`: the sub-technique that stands out, and its probability given the parent."""


class TechniqueRanking(Protocol):
    """An engine's work on one batch."""

    @property
    def scores(self) -> Floats:
        """Records by the engine's `ids`: probabilities, with every pooled technique above the rest."""

    @property
    def pooled(self) -> Mask:
        """Records by `ids`: the candidates that were kept for reranking."""

    @property
    def leads(self) -> Ints:
        """For each record, the columns that say how it is exploited, padded with NO_LEAD.

        They are listed before other predictions, whatever their scores. An engine may give none.
        """

    def exposures(self) -> list[Exposure | None]:
        """For each record, its way in and kind of product, where the engine can tell."""

    def detail(self, rows: Ints, columns: Ints) -> Detail:
        """The role and sub-technique of each pair of a record and a technique. No pair comes twice."""

    def explain(self, chosen: Ints) -> list[tuple[Evidence, ...]]:
        """`chosen` is records by columns. Gives the evidence for each of its cells, record after record."""


class TechniqueEngine(Protocol):
    @property
    def ids(self) -> Sequence[str]:
        """The parent techniques that it ranks."""

    @property
    def calibration(self) -> Calibration: ...

    def rank(self, batch: Batch, predicted: Floats, conditions: Floats | None = None) -> TechniqueRanking:
        """`predicted` are the weakness engine's scores, and `conditions` the severity model's."""


class RankedByScore:
    """For a ranking that has no lead and knows nothing of exposure."""

    scores: Floats

    @property
    def leads(self) -> Ints:
        return np.zeros((len(self.scores), 0), np.intp)

    def exposures(self) -> list[Exposure | None]:
        return [None] * len(self.scores)


def listing_order(scores: Floats, leads: Ints) -> Floats:
    """Scores that sort as the techniques are listed: the leads above every probability."""
    is_lead = (leads[:, :, None] == np.arange(scores.shape[1])).any(axis=1)
    order: Floats = scores + is_lead.astype(np.float64)
    return order
