"""The table: a report's summary, or its plan and then each vulnerability."""

from collections.abc import Iterable
from dataclasses import replace
from typing import IO

from msgspec import structs

from cvelens.defences.baseline import is_news
from cvelens.domain.report import Report
from cvelens.writers import terminal
from cvelens.writers.formats import Layout
from cvelens.writers.lines import printer


def write(parts: Iterable[Report], out: IO[bytes], layout: Layout) -> None:
    if layout.summary:
        parts = [_after_summary(parts, out, layout)]
    elif layout.only_changes:
        parts = (structs.replace(part, results=list(filter(is_news, part))) for part in parts)
    elif layout.plan:
        parts = [_after_plan(Report.join(list(parts)), out)]
    terminal.write(parts, out, replace(layout, summary=False))


def _after_summary(parts: Iterable[Report], out: IO[bytes], layout: Layout) -> Report:
    """Write the summary. What is left to show is what was incomplete."""
    from cvelens.writers.terminal_summary import write_summary

    fleet = layout.fleet_of(parts)
    write_summary(fleet, out, only_changes=layout.only_changes)
    if fleet.incomplete:
        out.write(b"\n")
    return Report(versions=fleet.versions, results=[], incomplete=fleet.incomplete)


def _after_plan(report: Report, out: IO[bytes]) -> Report:
    """Write the plan of a short report, if it has one."""
    if report.plan:
        from cvelens.writers.terminal_plan import plan_lines

        with printer(out) as (show, width):
            show(plan_lines(report.plan, report.unfixed, report.catalogue, width))
    return report
