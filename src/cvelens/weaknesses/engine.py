"""What every weakness engine offers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from cvelens.domain.report import Evidence
from cvelens.models.arrays import Floats, Ints
from cvelens.models.batch import Batch
from cvelens.models.calibration import Calibration
from cvelens.text.negation import Span

DESCRIBES_A_FLAW = 0.5
"""From this sum of its scores, a text is taken to describe some flaw."""


@dataclass(frozen=True)
class Flaw:
    """One of the separate flaws of a text: its passage, and each entry's probability for that passage."""

    span: Span
    scores: Floats


@dataclass(frozen=True)
class Prediction:
    """What an engine makes of a batch's descriptions. Callers must not change it."""

    scores: Floats
    """Records by entries: probabilities. What a row lacks of 1 is the chance that it describes no flaw."""
    affirmed: Batch
    """The batch with spaces in place of the passages that rule a flaw out."""
    denying: Collection[int] = ()
    """The rows that have such a passage."""
    flaws: Mapping[int, Sequence[Flaw]] = field(default_factory=dict)
    """By row, for the texts that describe several."""


class WeaknessEngine(Protocol):
    @property
    def ids(self) -> Sequence[str]:
        """The entries that it can answer with."""

    @property
    def calibration(self) -> Calibration: ...

    def predict(self, batch: Batch) -> Prediction: ...

    def explain(self, batch: Batch, chosen: Ints) -> list[tuple[Evidence, ...]]:
        """`chosen` is records by columns. Gives the evidence for each of its cells, record after record."""
