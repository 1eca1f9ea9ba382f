"""`cvelens convert`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from cvelens.analyzer.options import ReportOptions
from cvelens.cli.map_output import report_and_exit, standard_output
from cvelens.cli.options import taking


@taking(ReportOptions)
def convert(
    saved: Annotated[Path, Argument(metavar="REPORT", help="A file from `cvelens map -f json`.")],
    **given: Any,
) -> None:
    """Write a saved JSON report in another format.

    \b
    cvelens convert report.json -o report.html
    cvelens convert report.json --fail-on kev
    """
    from cvelens.analyzer import run

    options = ReportOptions(**given)
    report_and_exit(run.convert(saved, options, stream=standard_output(options)), options)
