"""What `cvelens map` and `cvelens convert` print beside the report, and how they exit."""

import sys
from typing import TYPE_CHECKING

import typer

from cvelens.analyzer.options import ReportOptions
from cvelens.cli.console import note
from cvelens.domain.errors import CvelensError
from cvelens.domain.incomplete import Cause
from cvelens.domain.report import Status
from cvelens.text.display import explain_gate
from cvelens.text.plan import changes_line
from cvelens.text.vex import vex_line
from cvelens.writers import FORMATS, Stream

if TYPE_CHECKING:
    from cvelens.analyzer.outcome import Outcome

_TABLE = FORMATS["table"]


def standard_output(options: ReportOptions) -> Stream:
    """Where the report goes without -o. A binary format is refused if that is a terminal."""
    format = options.chosen_format or _TABLE
    if format.binary and not is_redirected(options):
        raise CvelensError(f"{format.name} is not text; name a file with -o")
    return Stream(sys.stdout.buffer, _TABLE)


def is_redirected(options: ReportOptions) -> bool:
    """Whether the report goes to a file or a pipe, and not to a terminal."""
    return options.output is not None or not sys.stdout.isatty()


def report_and_exit(outcome: Outcome, options: ReportOptions) -> None:
    """Tell the outcome on standard error, and exit with its code."""
    format = options.chosen_format or _TABLE
    summary_shown = format is _TABLE and outcome.layout.summary
    gaps_shown = summary_shown or format.holds_summary
    if (options.summary and not summary_shown) or (options.coverage and not gaps_shown):
        from cvelens.writers.terminal_summary import write_summary

        write_summary(outcome.layout.fleet, sys.stderr.buffer)
    elif not summary_shown:
        _note_changes(outcome)
    if options.assets and outcome.assets and not any(asset.is_described for asset in outcome.assets):
        note(f"no row of --assets matches a scanned asset, such as {outcome.assets[0].name}")
    _note_counts(outcome, options, summary_shown)
    for item in outcome.incomplete:
        if item.cause is Cause.INVALID:
            for error in item.examples:
                note(f"invalid row: {error}")
        # A table on the terminal has just said the same.
        if format is not _TABLE or is_redirected(options):
            note(f"incomplete ({item.cause}): {item.message}")
    for line in filter(None, map(explain_gate, outcome.gates)):
        note(line)
    if not outcome.passed:
        raise typer.Exit(outcome.exit_code)


def _note_changes(outcome: Outcome) -> None:
    if outcome.changes:
        note(changes_line(outcome.changes))
    if outcome.vex:
        note(vex_line(outcome.vex))


def _note_counts(outcome: Outcome, options: ReportOptions, summary_shown: bool) -> None:
    statuses = outcome.statuses
    counts = ", ".join(f"{statuses[status]:,} {status}" for status in Status if statuses[status])
    line = counts or ("no vulnerabilities found" if outcome.incomplete else "no vulnerabilities")
    if options.output:
        note(f"{line}; written to {options.output}")
    elif statuses.total() != 1:
        hint = "; --no-summary lists each, and -o report.html shows all"
        note(line + hint if summary_shown and counts else line)
