"""One request's mapping, which runs alike in the server and in a worker process."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from functools import lru_cache
from itertools import tee
from pathlib import Path
from typing import IO

import msgspec

from cvelens.analyzer.analyzer import Analyzer
from cvelens.analyzer.models import Models
from cvelens.analyzer.review import doubt
from cvelens.defences.risk import risk
from cvelens.domain.errors import InputError
from cvelens.domain.options import Question, Scope
from cvelens.domain.report import Report
from cvelens.domain.vulnerability import Vulnerability
from cvelens.readers import Inventory, ReadOptions
from cvelens.readers.json_input import read_json
from cvelens.readers.source import Source
from cvelens.store import Store
from cvelens.store.decisions import Decisions
from cvelens.writers import FORMATS, Layout
from cvelens.writers.json_stream import write_array

FormatName = StrEnum("FormatName", list(FORMATS))  # type: ignore[misc]


class Choices(msgspec.Struct, frozen=True):
    """Those of `cvelens map`. None of them names a file or an address."""

    format: str | None = None
    """By default, a JSON array of results."""
    top: int | None = None
    scope: Scope = Scope.ALLOWED
    only: Question | None = None
    explain: bool | None = None
    curated: bool = True
    decisions: bool = True
    review: bool = False


class Mapper:
    """One set of models, under whatever choices a request makes. It never looks an id up online."""

    def __init__(self, folder: Path, store: Store) -> None:
        self.folder, self.store = folder, store
        self.models, self.decisions = Models(folder, store=store), Decisions(store)
        self.analyzer = lru_cache(maxsize=32)(self._analyzer)

    def write(self, rows: Iterable[Vulnerability], choices: Choices, out: IO[bytes]) -> None:
        with Inventory(rows) as inventory:
            analyzer = self.analyzer(choices)
            parts = self._queueing(analyzer, inventory) if choices.review else analyzer.stream(inventory)
            if choices.format:
                FORMATS[choices.format].write(parts, out, Layout(len(inventory), paths=bool(choices.explain)))
            else:
                write_array(out, (result for part in parts for result in part))

    def _analyzer(self, choices: Choices) -> Analyzer:
        usual = FORMATS[choices.format or "jsonl"].holds_evidence
        return Analyzer(
            top=choices.top,
            scope=choices.scope,
            only=choices.only,
            explain=usual if choices.explain is None else choices.explain,
            curated=choices.curated,
            decisions=choices.decisions,
            models=self.models,
            online=False,
        )

    def _queueing(self, analyzer: Analyzer, inventory: Inventory) -> Iterator[Report]:
        ahead, records = tee(inventory)
        for part in analyzer.stream(ahead):
            pairs = zip(part, records, strict=False)
            self.decisions.enqueue((record, risk(result)) for result, record in pairs if doubt(result))
            yield part


def read_array(body: IO[bytes]) -> Iterator[Vulnerability]:
    """The rows in the body of `POST /v1/map`."""
    source = Source("request", body, ReadOptions())
    if not source.opening.startswith("["):
        raise InputError(source.name, 'expected a JSON array of rows, such as [{"description": "..."}]')
    return read_json(source)
