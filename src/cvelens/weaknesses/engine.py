"""What every weakness engine offers."""

from collections.abc import Sequence
from typing import Protocol

from cvelens.domain.report import Evidence
from cvelens.models.arrays import Floats, Ints
from cvelens.models.batch import Batch
from cvelens.models.calibration import Calibration


class WeaknessEngine(Protocol):
    @property
    def ids(self) -> Sequence[str]:
        """The entries that it can answer with."""

    @property
    def calibration(self) -> Calibration: ...

    def score(self, batch: Batch) -> Floats:
        """Records by `ids`: probabilities from the description alone. Callers must not change them."""

    def explain(self, batch: Batch, chosen: Ints) -> list[tuple[Evidence, ...]]:
        """`chosen` is records by columns. Gives the evidence for each of its cells, record after record."""
