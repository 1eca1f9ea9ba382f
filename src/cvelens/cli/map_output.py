"""What `cvelens map` writes, and how it exits."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from cvelens.cli.console import note, progress
from cvelens.domain.errors import CvelensError
from cvelens.domain.report import Report, Status
from cvelens.domain.vulnerability import Vulnerability
from cvelens.writers import FORMATS, Layout, format_for, open_output

if TYPE_CHECKING:
    from cvelens.analyzer.analyzer import Analyzer
    from cvelens.defences.coverage import Coverage as Detections
    from cvelens.knowledge import Knowledge

EXIT_INVALID_ROWS, EXIT_GATE = 2, 3
_LONG_WORK = 2_000
_ERRORS_SHOWN = 10
_LONGEST_LISTING = 30

FormatName = StrEnum("FormatName", list(FORMATS))  # type: ignore[misc]
Format = Annotated[
    FormatName | None,
    Option("--format", "-f", case_sensitive=False, help="By default a table, or what -o implies."),
]
File = Annotated[Path | None, Option("--output", "-o", help="Write to this file.")]
Explain = Annotated[bool | None, Option(help="Give the evidence. JSON and HTML have it unless turned off.")]
Strict = Annotated[bool, Option("--strict", help="Exit with 2 if any row is invalid.")]
Summary = Annotated[bool | None, Option(help="Summarise. The table does for large scans unless turned off.")]
Coverage = Annotated[
    list[Path] | None, Option(metavar="PATH", help="Your detections: a Navigator layer, or Sigma rules.")
]
FailOn = Annotated[
    list[str] | None,
    Option(metavar="ID[:CONFIDENCE]", help="Exit with 3 on this technique, tactic, CWE, or kev."),
]


@dataclass
class Output:
    """Made before any input is read, so that bad options are refused at once."""

    format: str | None
    path: Path | None
    explain: bool | None
    strict: bool
    summary: bool | None
    coverage: list[Path]
    fail_on: list[str]

    def __post_init__(self) -> None:
        self._writer = FORMATS[self.format] if self.format else format_for(self.path)
        if self._writer.binary and self.path is None and sys.stdout.isatty():
            raise CvelensError(f"{self._writer.name} is not text; name a file with -o")
        self._detections = self._read_coverage() if self.coverage else None

    @property
    def wants_evidence(self) -> bool:
        return self._writer.holds_evidence if self.explain is None else self.explain

    def write(self, analyzer: "Analyzer", vulnerabilities: Iterable[Vulnerability], total: int) -> None:
        if self.fail_on:
            _warn_of_missing_kev(self.fail_on, analyzer)
        self.write_parts(analyzer.stream(vulnerabilities), total, analyzer.models.knowledge)

    def write_parts(self, parts: Iterable[Report], total: int, knowledge: "Knowledge") -> None:
        layout, statuses = self._layout(total, knowledge), Counter[Status]()
        gates = aside = None
        if self.fail_on:
            from cvelens.defences.gates import Gates

            gates = Gates(self.fail_on, knowledge)
            parts = gates.watching(parts)
        if self._wants_summary_aside(layout):
            aside = layout.fleet_of()
            parts = aside.watching(parts)
        bar = total >= _LONG_WORK and (self.path is not None or not sys.stdout.isatty())
        with open_output(self.path) as out, progress("Mapping", total, wanted=bar) as advance:
            self._writer.write(_tallied(parts, statuses, advance), out, layout)
        if aside:
            from cvelens.writers.terminal_summary import write_summary

            write_summary(aside.summary(), sys.stderr.buffer)
        self._note_outcome(statuses, layout)
        breaches = list(gates.verdicts()) if gates else []
        for breach in breaches:
            note(breach)
        if self.strict and statuses[Status.INVALID]:
            raise typer.Exit(EXIT_INVALID_ROWS)
        if breaches:
            raise typer.Exit(EXIT_GATE)

    def _read_coverage(self) -> "Detections":
        from cvelens.defences.coverage import Coverage as Detections

        if self.path and self.path.resolve() in map(Path.resolve, self.coverage):
            raise CvelensError(f"{self.path}: writing there would replace your coverage; choose another name")
        return Detections.read(self.coverage)

    def _layout(self, total: int, knowledge: "Knowledge") -> Layout:
        unasked = not self.explain and (total > _LONGEST_LISTING or bool(self.coverage))
        return Layout(
            total,
            summary=self._writer.name == "table" and (unasked if self.summary is None else self.summary),
            paths=bool(self.explain),
            coverage=self._detections and self._detections.current(knowledge),
        )

    def _wants_summary_aside(self, layout: Layout) -> bool:
        """What was asked for and has no place in the output goes to standard error."""
        shows_gaps = layout.summary or self._writer.holds_summary
        return bool((self.summary and not layout.summary) or (self.coverage and not shows_gaps))

    def _note_outcome(self, statuses: Counter[Status], layout: Layout) -> None:
        counts = ", ".join(f"{statuses[status]:,} {status}" for status in Status if statuses[status])
        where = f"; written to {self.path}" if self.path else ""
        hint = "; --no-summary lists each, and -o report.html shows all" if layout.summary and counts else ""
        if statuses.total() != 1 or self.path:
            note(f"{counts or 'no vulnerabilities'}{where or hint}")


def _warn_of_missing_kev(conditions: list[str], analyzer: "Analyzer") -> None:
    if "kev" in ",".join(conditions).lower() and not (analyzer.store and "kev" in analyzer.store.sources()):
        note("without KEV in the store, --fail-on kev sees only what inputs state; run `cvelens update`")


def _tallied(
    parts: Iterable[Report], statuses: Counter[Status], advance: Callable[[float], None]
) -> Iterator[Report]:
    for part in parts:
        errors = [result.reason or "" for result in part if result.status is Status.INVALID]
        for error in errors[: max(_ERRORS_SHOWN - statuses[Status.INVALID], 0)]:
            note(f"invalid row: {error}")
        statuses.update(result.status for result in part)
        yield part
        advance(len(part))
