"""The patch plan as flat rows: one ticket for each owner's part of each step."""

from collections.abc import Iterator, Sequence

from cvelens.domain.plan import PlanStep, Work
from cvelens.domain.priority import Tier
from cvelens.domain.report import Catalogue
from cvelens.text.display import one_line
from cvelens.text.plan import step_title
from cvelens.writers.rows import Cell

TICKET_COLUMNS = (
    *("owner", "step", "priority", "summary", "reason", "kev_due", "action", "package", "installed", "fix"),
    *("assets", "vulnerabilities", "exploited", "new", "findings", "techniques", "mitigations", "detections"),
)


def ticket_rows(steps: Sequence[PlanStep], catalogue: Catalogue, *, by_owner: bool) -> Iterator[list[Cell]]:
    """In order of urgency. `by_owner` puts each owner's rows together, and those without one last."""
    numbered: list[tuple[str | None, int, PlanStep, Work]] = []
    for number, step in enumerate(steps, 1):
        numbered += [(ticket.owner, number, step, ticket) for ticket in step.tickets]
        if not step.tickets:
            numbered.append((None, number, step, step))
    if by_owner:
        numbered.sort(key=lambda ticket: list(Tier).index(ticket[3].tier))
        numbered.sort(key=lambda ticket: (ticket[0] is None, (ticket[0] or "").casefold()))
    for owner, number, step, work in numbered:
        yield [
            one_line(owner or ""),
            number,
            work.tier,
            step_title(step),
            one_line(work.reason),
            work.due,
            step.action,
            one_line(step.package or ""),
            _joined(work.installed),
            one_line(step.fix or ""),
            *map(_joined, (work.assets, work.vulnerabilities, work.exploited, work.new)),
            work.findings,
            _named(step.techniques, catalogue),
            _named(step.mitigations, catalogue),
            _named(step.detections, catalogue),
        ]


def _joined(texts: Sequence[str]) -> str:
    return one_line("; ".join(texts))


def _named(ids: Sequence[str], catalogue: Catalogue) -> str:
    return "; ".join(f"{id} {catalogue[id].name}" for id in ids)
