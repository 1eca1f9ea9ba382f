"""`cvelens convert`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from cvelens.cli import map_output
from cvelens.domain.errors import CvelensError
from cvelens.store import Store


def convert(
    saved: Annotated[Path, Argument(metavar="REPORT", help="A file from `cvelens map -f json`.")],
    format: map_output.Format = None,
    output: map_output.File = None,
    explain: map_output.Explain = None,
    summary: map_output.Summary = None,
    coverage: map_output.Coverage = None,
    fail_on: map_output.FailOn = None,
) -> None:
    """Write a saved JSON report in another format.

    \b
    cvelens convert report.json -o report.html
    cvelens convert report.json --fail-on kev
    """
    from cvelens.analyzer.models import Models
    from cvelens.writers.json_report import read_report

    out = map_output.Output(format, output, explain, False, summary, coverage or [], fail_on or [])
    if output and output.resolve() == saved.resolve():
        raise CvelensError(f"{output}: writing there would replace the report; choose another name")
    report = read_report(saved)
    out.write_parts([report], len(report), Models(store=Store()).knowledge)
