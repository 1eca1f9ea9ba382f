"""CSV for a ticket system: the plan's steps and then what has no fix, by owner."""

from collections.abc import Iterable
from typing import IO

from msgspec.structs import replace

from cvelens.domain.incomplete import causes_of
from cvelens.domain.report import Report
from cvelens.writers.delimited import encoded
from cvelens.writers.formats import Layout
from cvelens.writers.plan_rows import TICKET_COLUMNS, ticket_rows


def write(parts: Iterable[Report], out: IO[bytes], layout: Layout) -> None:
    report = Report.join([replace(part, results=[]) for part in parts])
    incomplete = "; ".join(causes_of(report.incomplete))
    rows = ticket_rows([*report.plan, *report.unfixed], report.catalogue, by_owner=True)
    out.write(encoded([(*TICKET_COLUMNS, "incomplete"), *([*row, incomplete] for row in rows)]))
