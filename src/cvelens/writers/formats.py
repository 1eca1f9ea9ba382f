"""The output formats, and which one a file name implies."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import IO, TYPE_CHECKING

from cvelens.domain.errors import CvelensError
from cvelens.domain.report import Report

if TYPE_CHECKING:
    from cvelens.defences.coverage import Coverage
    from cvelens.defences.fleet import Fleet


@dataclass(frozen=True)
class Layout:
    """What a writer needs to know before the first result."""

    total: int
    summary: bool = False
    """The table shows the fleet's summary, not each vulnerability."""
    paths: bool = False
    """The table shows each path in full."""
    coverage: "Coverage | None" = None

    def fleet_of(self, parts: Iterable[Report] = ()) -> "Fleet":
        from cvelens.defences.fleet import Fleet

        fleet = Fleet(self.coverage)
        for part in parts:
            fleet.add(part)
        return fleet


@dataclass(frozen=True)
class Format:
    name: str
    module: str
    """Has `write(parts, out, layout)`. It is imported on use, so that start-up stays short."""
    suffixes: tuple[str, ...]
    holds_evidence: bool
    """Evidence is included unless it is turned off."""
    holds_summary: bool = False
    """Always, where the table does on request."""
    binary: bool = False

    def write(self, parts: Iterable[Report], out: IO[bytes], layout: Layout) -> None:
        """Write a report that comes in one or more parts."""
        import_module(f"cvelens.writers.{self.module}").write(parts, out, layout)


FORMATS = {
    format.name: format
    for format in (
        Format("table", "terminal", (".txt",), holds_evidence=False),
        Format("json", "json_report", (".json",), holds_evidence=True),
        Format("jsonl", "json_lines", (".jsonl", ".ndjson"), holds_evidence=True),
        Format("csv", "delimited", (".csv",), holds_evidence=False),
        Format("xlsx", "workbook", (".xlsx",), holds_evidence=False, holds_summary=True, binary=True),
        Format("html", "html", (".html", ".htm"), holds_evidence=True, holds_summary=True),
        Format("navigator", "navigator", (".layer.json", ".navigator.json"), False, holds_summary=True),
        Format("stix", "stix", (".stix.json", ".stix"), holds_evidence=False),
        Format("cyclonedx", "cyclonedx", (".cdx.json",), holds_evidence=False),
        Format("cve", "cve_record", (".cve.json",), holds_evidence=False),
    )
}


def format_for(path: Path | None) -> Format:
    if path is None:
        return FORMATS["table"]
    by_suffix = {suffix: format for format in FORMATS.values() for suffix in format.suffixes}
    if matches := [suffix for suffix in by_suffix if path.name.lower().endswith(suffix)]:
        return by_suffix[max(matches, key=len)]
    raise CvelensError(f"{path}: the name implies no format; add --format {'|'.join(FORMATS)}")
