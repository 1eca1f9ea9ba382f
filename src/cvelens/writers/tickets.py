"""CSV for a ticket system: the plan's steps and then what has no fix, by owner."""

from collections.abc import Iterable
from typing import IO

from msgspec.structs import replace

from cvelens.defences.plan import Planner
from cvelens.domain.report import Report
from cvelens.text.display import one_line
from cvelens.writers.delimited import encoded
from cvelens.writers.formats import Layout
from cvelens.writers.plan_rows import TICKET_COLUMNS, ticket_rows


def write(parts: Iterable[Report], out: IO[bytes], layout: Layout) -> None:
    """Without a row to say what was incomplete, the header says so, in one more cell."""
    # A report's plan leaves out what is listed by its id alone, but here that too needs a row.
    unplaced, rest = Planner(every_result=True), []
    for part in parts:
        unplaced.add(replace(part, results=[result for result in part if not result.findings]))
        rest.append(replace(part, results=[]))
    report = Report.join(rest)
    planned = {id for step in report.unfixed for id in step.vulnerabilities}
    others = [step for step in unplaced.steps({})[1] if step.vulnerabilities[0] not in planned]
    rows = list(ticket_rows([*report.plan, *report.unfixed, *others], report.catalogue, by_owner=True))
    incomplete = one_line("; ".join(item.message for item in report.incomplete))
    header = [*TICKET_COLUMNS, "incomplete", *([incomplete] if incomplete and not rows else [])]
    out.write(encoded([header, *([*row, incomplete] for row in rows)]))
