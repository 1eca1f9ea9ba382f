"""The output formats, and which one a file name implies."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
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
    """What a writer needs to know before the first result. It serves one report."""

    total: int
    summary: bool = False
    """The table shows the fleet's summary, not each vulnerability; JSON holds both."""
    paths: bool = False
    """The table shows each path in full."""
    coverage: Coverage | None = None
    cve_metrics: bool = False
    """A CVE block holds the suggested CVSS vector."""
    needs_cwe: bool = False
    """A lone CVE block without a CWE is an error."""
    plan: bool = False
    """The table shows the plan before it lists each vulnerability."""
    only_changes: bool = False
    """The table leaves out what the baseline had."""

    @cached_property
    def fleet(self) -> Fleet:
        """Where the report's summary is gathered, so that the writer and the run's outcome share one."""
        from cvelens.defences.fleet import Fleet

        return Fleet(self.coverage)

    def fleet_of(self, parts: Iterable[Report]) -> Fleet:
        """`fleet`, once these parts have been added to it."""
        for part in parts:
            self.fleet.add(part)
        return self.fleet


@dataclass(frozen=True)
class Format:
    name: str
    module: str
    """Has `write(parts, out, layout)`. It is imported on use, so that start-up stays short."""
    suffixes: tuple[str, ...]
    media_type: str
    holds_evidence: bool = False
    """Evidence is included unless it is turned off."""
    holds_summary: bool = False
    """The fleet summary is always a part of it."""
    summarises_on_request: bool = False
    """It has the summary where `Layout.summary` asks for that."""
    holds_plan: bool = False
    """It shows the patch plan, which is otherwise not worked out for a stream."""
    binary: bool = False

    def write(self, parts: Iterable[Report], out: IO[bytes], layout: Layout) -> None:
        """Write a report that comes in one or more parts."""
        import_module(f"cvelens.writers.{self.module}").write(parts, out, layout)


_JSON = "application/json"
_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
FORMATS = {
    format.name: format
    for format in (
        Format(
            "table", "terminal_report", (".txt",), "text/plain", summarises_on_request=True, holds_plan=True
        ),
        Format(
            "json",
            "json_report",
            (".json",),
            _JSON,
            holds_evidence=True,
            summarises_on_request=True,
            holds_plan=True,
        ),
        Format("jsonl", "json_lines", (".jsonl", ".ndjson"), "application/x-ndjson", holds_evidence=True),
        Format("csv", "delimited", (".csv",), "text/csv"),
        Format("xlsx", "workbook", (".xlsx",), _XLSX, holds_summary=True, holds_plan=True, binary=True),
        Format(
            "html",
            "html",
            (".html", ".htm"),
            "text/html",
            holds_evidence=True,
            holds_summary=True,
            holds_plan=True,
        ),
        Format("navigator", "navigator", (".layer.json", ".navigator.json"), _JSON, holds_summary=True),
        Format("stix", "stix", (".stix.json", ".stix"), _JSON),
        Format("cyclonedx", "cyclonedx", (".cdx.json",), _JSON),
        Format("tickets", "tickets", (".tickets.csv",), "text/csv", holds_plan=True),
        Format("sarif", "sarif", (".sarif", ".sarif.json"), "application/sarif+json", holds_plan=True),
        Format("markdown", "markdown", (".md", ".markdown"), "text/markdown", holds_plan=True),
        Format("misp", "misp", (".misp.json",), _JSON),
        Format("cve", "cve_record", (".cve.json",), _JSON),
    )
}


# Each is JSON by its last suffix, but whoever names such a file expects another standard's document.
_OTHER_STANDARDS = {
    ".spdx.json": "SPDX",
    ".csaf.json": "CSAF",
    ".openvex.json": "OpenVEX",
}


def format_for(path: Path) -> Format:
    """The format that a file's name implies, by its longest known suffix."""
    name, choices = path.name.lower(), "|".join(FORMATS)
    for suffix, standard in _OTHER_STANDARDS.items():
        if f".{name}".endswith(suffix):
            raise CvelensError(
                f"{path}: cvelens does not write {standard}; rename it, or add --format {choices}"
            )
    by_suffix = {suffix: format for format in FORMATS.values() for suffix in format.suffixes}
    if matches := [suffix for suffix in by_suffix if name.endswith(suffix)]:
        return by_suffix[max(matches, key=len)]
    raise CvelensError(f"{path}: the name implies no format; add --format {choices}")
