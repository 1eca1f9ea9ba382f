"""`cvelens map`."""

from collections.abc import Callable, Sized
from contextlib import ExitStack
from typing import Annotated, Any

from typer import Argument

from cvelens.analyzer.options import Options
from cvelens.analyzer.typed_input import TypedInput
from cvelens.cli.console import note, progress
from cvelens.cli.map_input import named_inputs, typed_ids
from cvelens.cli.map_output import is_redirected, report_and_exit, standard_output
from cvelens.cli.options import taking
from cvelens.domain.report import Report

_LONG_WORK = 2_000

Names = Annotated[
    list[str] | None, Argument(metavar="INPUT", help="Files, folders, ids, or - for standard input.")
]


@taking(TypedInput, Options)
def map_inputs(names: Names = None, **given: Any) -> None:
    """Map ids, descriptions and scans to CWE and ATT&CK.

    \b
    cvelens map --text "SQL injection in the login form"
    cvelens map CVE-2021-44228
    cvelens map advisories.csv --explain
    cvelens map scan.json -o report.html
    cvelens map scan.json --coverage sigma-rules/
    trivy image -f json acme/shop | cvelens map --fail-on T1190
    """
    from cvelens.analyzer.resources import Resources
    from cvelens.analyzer.run import run

    typed = TypedInput.picked_from(given)
    if given.get("online") is None:
        given["online"] = typed_ids([*(names or ()), *typed.text])
    options = Options.picked_from(given)
    stream, rows = standard_output(options), typed.rows()
    inputs = [*named_inputs(names or ([] if rows else None)), *rows]
    advice: dict[str, None] = {}
    try:
        with ExitStack() as cleanup:
            resources = Resources(options.models, advise=advice.setdefault, processes=True)
            watch = _ProgressBar(cleanup) if is_redirected(options) else None
            outcome = run(inputs, options, resources, stream=stream, watch=watch)
    finally:
        for line in advice:
            note(line)
    report_and_exit(outcome, options)


class _ProgressBar:
    """Appears with the first part of a long report, when the total is known, and lasts until `cleanup`."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup = cleanup
        self._advance: Callable[[float], None] | None = None

    def __call__(self, part: Report, records: Sized, total: int) -> None:
        if self._advance is None:
            self._advance = self._cleanup.enter_context(
                progress("Mapping", total, wanted=total >= _LONG_WORK)
            )
        self._advance(len(part))
