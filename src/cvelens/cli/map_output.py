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
from cvelens.domain.report import Report, Status
from cvelens.domain.vulnerability import Vulnerability
from cvelens.writers import FORMATS, Layout, format_for, open_output

if TYPE_CHECKING:
    from cvelens import Analyzer

EXIT_INVALID_ROWS = 2
_LONG_WORK = 2_000
_ERRORS_SHOWN = 10

FormatName = StrEnum("FormatName", list(FORMATS))  # type: ignore[misc]
Format = Annotated[
    FormatName | None, Option("--format", "-f", help="By default a table, or what -o implies.")
]
File = Annotated[Path | None, Option("--output", "-o", help="Write to this file.")]
Explain = Annotated[bool | None, Option(help="Give the evidence. JSON has it unless turned off.")]
Strict = Annotated[bool, Option("--strict", help="Exit with 2 if any row is invalid.")]
Summary = Annotated[bool | None, Option(help="In the table, summarise. Large scans do unless turned off.")]
Coverage = Annotated[list[Path] | None, Option(help="Your detections: a Navigator layer, or Sigma rules.")]
FailOn = Annotated[list[str] | None, Option(help="Exit with 1 on this technique, tactic, CWE, or kev.")]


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

    @property
    def wants_evidence(self) -> bool:
        return self._writer.holds_evidence if self.explain is None else self.explain

    def write(self, analyzer: "Analyzer", vulnerabilities: Iterable[Vulnerability], total: int) -> None:
        statuses: Counter[Status] = Counter()
        bar = total >= _LONG_WORK and (self.path is not None or not sys.stdout.isatty())
        with open_output(self.path) as out, progress("Mapping", total, wanted=bar) as advance:
            self._writer.write(
                _tallied(analyzer.stream(vulnerabilities), statuses, advance), out, Layout(total)
            )
        if statuses.total() != 1 or self.path:
            counts = ", ".join(f"{statuses[status]:,} {status}" for status in Status if statuses[status])
            note(f"{counts or 'no vulnerabilities'}{f'; written to {self.path}' if self.path else ''}")
        if self.strict and statuses[Status.INVALID]:
            raise typer.Exit(EXIT_INVALID_ROWS)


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
