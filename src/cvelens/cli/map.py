"""`cvelens map`."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from cvelens.cli.console import note, progress
from cvelens.domain.errors import CvelensError
from cvelens.domain.ids import public_id
from cvelens.domain.options import Question, Scope
from cvelens.domain.report import Report, Status
from cvelens.domain.vulnerability import Vulnerability
from cvelens.readers import Inventory, ReadOptions, read
from cvelens.readers.rows import read_row
from cvelens.writers import FORMATS, Layout, format_for, open_output

EXIT_INVALID_ROWS = 2
_LONG_WORK = 2_000
_ERRORS_SHOWN = 10

FormatName = StrEnum("FormatName", list(FORMATS))  # type: ignore[misc]


class Engine(StrEnum):
    FAST = "fast"


def map_inputs(
    inputs: Annotated[
        list[str] | None, Argument(metavar="[INPUT]...", help="Files, ids, or - for standard input.")
    ] = None,
    text: Annotated[list[str] | None, Option(help="A description to map. Can be repeated.")] = None,
    cwe: Annotated[str | None, Option(help="The stated CWE that goes with --text, or alone.")] = None,
    cvss: Annotated[str | None, Option(help="The CVSS vector that goes with --text, or alone.")] = None,
    format: Annotated[
        FormatName | None,
        Option("--format", "-f", help="By default a table, or what the name after -o implies."),
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Write to this file.")] = None,
    top: Annotated[
        int | None, Option(min=1, help="Answers of each kind [default: 3 CWEs, 5 techniques].")
    ] = None,
    only: Annotated[Question | None, Option(help="Answer one question only.")] = None,
    explain: Annotated[bool | None, Option(help="Give the evidence. JSON has it unless turned off.")] = None,
    scope: Annotated[Scope, Option(help="Which CWE entries may be predicted.")] = Scope.ALLOWED,
    curated: Annotated[bool, Option(help="Put CTID's mapping first where there is one.")] = True,
    lines: Annotated[bool, Option("--lines", help="Read plain text as one description a line.")] = False,
    strict: Annotated[bool, Option("--strict", help="Exit with 2 if any row is invalid.")] = False,
    cwe_engine: Annotated[Engine, Option(help="The weakness engine.")] = Engine.FAST,
    attack_engine: Annotated[Engine, Option(help="The technique engine.")] = Engine.FAST,
    models: Annotated[Path | None, Option(help="A folder written by `cvelens train`.")] = None,
) -> None:
    """Map descriptions, advisories and tables to CWE and ATT&CK.

    \b
    cvelens map --text "SQL injection in the login form"
    cvelens map advisories.csv --explain
    cvelens map cves.jsonl -o mapped.jsonl
    """
    from cvelens import Analyzer

    writer = FORMATS[format] if format else format_for(output)
    inputs = inputs or []
    typed = _typed_rows(text or [], cwe, cvss)
    if not inputs and not typed:
        if sys.stdin.isatty():
            raise CvelensError("nothing to map: give a file, an id, --text, or - for standard input")
        inputs = ["-"]
    if output and output.is_file() and any(Path(name).is_file() and output.samefile(name) for name in inputs):
        raise CvelensError(f"{output}: writing there would replace an input; choose another name")

    with Inventory(_rows(inputs, typed, ReadOptions(lines=lines))) as inventory:
        explain = writer.holds_evidence if explain is None else explain
        analyzer = Analyzer(top=top, scope=scope, only=only, explain=explain, curated=curated, models=models)
        statuses: Counter[Status] = Counter()
        bar = len(inventory) >= _LONG_WORK and (output is not None or not sys.stdout.isatty())
        with open_output(output) as out, progress("Mapping", len(inventory), wanted=bar) as advance:
            writer.write(_tallied(analyzer.stream(inventory), statuses, advance), out, Layout(len(inventory)))

    if statuses.total() != 1 or output:
        counts = ", ".join(f"{statuses[status]:,} {status}" for status in Status if statuses[status])
        note(f"{counts or 'no vulnerabilities'}{f'; written to {output}' if output else ''}")
    if strict and statuses[Status.INVALID]:
        raise typer.Exit(EXIT_INVALID_ROWS)


def _typed_rows(texts: list[str], cwe: str | None, cvss: str | None) -> list[Vulnerability]:
    if not all(map(str.strip, texts)):
        raise CvelensError("--text is empty")
    if not (texts or cwe or cvss):
        return []
    rows = [
        read_row(
            {"id" if public_id(text) else "description": text, "cwe": cwe, "cvss": cvss}, "text", "item", n
        )
        for n, text in enumerate(texts or [""], 1)
    ]
    for row in rows:
        if row.error:
            raise CvelensError(row.error)
    return rows


def _rows(inputs: list[str], typed: list[Vulnerability], options: ReadOptions) -> Iterator[Vulnerability]:
    for name in inputs:
        if name == "-":
            yield from read(sys.stdin.buffer, options)
        elif public_id(name) and not Path(name).exists():
            yield Vulnerability.of(name)
        else:
            yield from read(Path(name), options)
    yield from typed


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
