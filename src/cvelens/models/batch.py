"""The unit of work that the engines share."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from cvelens.domain.vulnerability import Vulnerability

Derived = TypeVar("Derived")


class Batch:
    def __init__(self, records: Sequence[Vulnerability]) -> None:
        self.records = records
        self.texts = [record.description for record in records]
        self._derived: dict[object, Any] = {}

    def __len__(self) -> int:
        return len(self.records)

    def once(self, derive: Callable[["Batch"], Derived]) -> Derived:
        """`derive(self)`, computed for whichever engine asks first."""
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        return cast(Derived, self._derived[derive])
