"""What every technique engine offers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from cvelens.domain.report import Evidence, Role
from cvelens.models.arrays import Floats, Ints, Mask
from cvelens.models.batch import Batch
from cvelens.models.calibration import Calibration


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

    def rank(self, batch: Batch, predicted: Floats) -> TechniqueRanking:
        """`predicted` are the weakness engine's scores for the batch."""
