"""The unit of work that the stages share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

from msgspec.structs import replace

from cvelens.domain.decision import Standing
from cvelens.domain.vulnerability import Vulnerability


class Batch:
    """Records to answer together. `decisions` holds what analysts have decided, by the record's row."""

    def __init__(
        self, records: Sequence[Vulnerability], decisions: Mapping[int, Standing] | None = None
    ) -> None:
        self.records = records
        self.texts = [record.description for record in records]
        self.decisions = decisions or {}
        self.shared: dict[object, Any] = {}
        """What a model keeps by the text, which also holds for the batches that `with_texts` makes."""
        self._derived: dict[object, Any] = {}

    @classmethod
    def of_texts(cls, texts: Sequence[str]) -> Batch:
        return cls([Vulnerability("", text) for text in texts])

    def with_texts(self, texts: Mapping[int, str]) -> Batch:
        """The same records with other descriptions in these rows. Without any, it is this batch."""
        if not texts:
            return self
        records = list(self.records)
        for row, text in texts.items():
            records[row] = replace(records[row], description=text)
        changed = Batch(records, self.decisions)
        changed.shared = self.shared
        return changed

    def __len__(self) -> int:
        return len(self.records)

    def once[Derived](self, derive: Callable[[Batch], Derived]) -> Derived:
        """`derive(self)`, computed for whoever asks first and kept for the rest."""
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        return cast(Derived, self._derived[derive])

    def forget(self) -> None:
        """Free what was derived. Some of it refers to this batch, and would wait for garbage collection."""
        self._derived.clear()
