"""The interface of a question, such as "which weakness?", as a stage of the pipeline."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol

from cvelens.models.arrays import Mask
from cvelens.models.batch import Batch
from cvelens.models.shortlist import Shortlist


@dataclass(frozen=True)
class Reporting:
    """How much a full result says beside its answers."""

    explain: bool
    """Give each answer its evidence."""
    least_credible: float
    """The confidence from which a prediction that `top` cuts is still recorded, for gates to see."""


Fields = Mapping[str, Iterable[object]]
"""By the name of a field of `Result`, its value for each record of a batch."""


@dataclass(frozen=True)
class Answers:
    """What one stage makes of one batch."""

    answered: Mask
    """Which records have any answer."""
    sure: Mask
    """Which records have a fact, or a prediction to rely on."""
    columns: Mapping[str, Shortlist | list[str | None]]
    """The answers alone, as columns for `map_table`: lists of answers, or text."""
    fields: Callable[[Reporting], Fields]
    """The answers in full. It is a function because a table does not need this costly part."""


class Stage(Protocol):
    """A stage that builds on another is given that one, and shares its work through `Batch.once`."""

    @property
    def verdict_field(self) -> str:
        """The field of `Result`, and the column of a table, that says whether its answers are sure."""

    def answer(self, batch: Batch) -> Answers: ...
