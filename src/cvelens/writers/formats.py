"""The output formats, and which one a file name implies."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import IO

from cvelens.domain.errors import CvelensError
from cvelens.domain.report import Report


@dataclass(frozen=True)
class Layout:
    """What a writer needs to know before the first result."""

    total: int


@dataclass(frozen=True)
class Format:
    name: str
    module: str
    """Has `write(parts, out, layout)`. It is imported on use, so that start-up stays short."""
    suffixes: tuple[str, ...]
    holds_evidence: bool
    """Evidence is included unless it is turned off."""

    def write(self, parts: Iterable[Report], out: IO[bytes], layout: Layout) -> None:
        """Write a report that comes in one or more parts."""
        import_module(f"cvelens.writers.{self.module}").write(parts, out, layout)


FORMATS = {
    format.name: format
    for format in (
        Format("table", "terminal", (".txt",), holds_evidence=False),
        Format("json", "json_report", (".json",), holds_evidence=True),
        Format("jsonl", "json_lines", (".jsonl", ".ndjson"), holds_evidence=True),
    )
}


def format_for(path: Path | None) -> Format:
    if path is None:
        return FORMATS["table"]
    for format in FORMATS.values():
        if path.name.lower().endswith(format.suffixes):
            return format
    raise CvelensError(f"{path}: the name implies no format; add --format {'|'.join(FORMATS)}")
