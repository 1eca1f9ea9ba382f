"""An Excel workbook: the plan, every vulnerability and finding, the summary, and what was incomplete."""

from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import IO

from cvelens.defences.fleet import Exposure, Fleet
from cvelens.domain.change import Changes
from cvelens.domain.report import Report
from cvelens.domain.vulnerability import Finding
from cvelens.text.display import MITRE_NOTICE
from cvelens.text.plan import lists_of
from cvelens.text.vex import justification, vex_line
from cvelens.writers.formats import Layout
from cvelens.writers.plan_rows import TICKET_COLUMNS, ticket_rows
from cvelens.writers.rows import COLUMNS, Cell, as_rows
from cvelens.writers.worksheets import Book, Column, Sheet

_FINDING = ("asset", "package", "version", "fix", "severity", "state", "location", "purl")
_CHANGED = ("change", "vulnerability", "priority", "reason", "assets", "packages", "findings")
_EXPOSURE = ("id", "name", "exposure", "share", "predicted", "count", "vulnerabilities")
_WIDE = (
    *("name", "ranking", "description", "summary", "reason", "reasons", "justification", "notes", "flaws"),
    *("vulnerabilities", "techniques", "mitigations", "defences", "countermeasures", "analytics", "rules"),
    *("ruled_out", "suggested_cvss", "value", "incomplete", "examples"),
)
_PERCENTAGES = ("confidence", "share", "predicted", "adds", "covered", "epss")


def write(parts: Iterable[Report], out: IO[bytes], layout: Layout) -> None:
    with Book() as book:
        _fill(book, parts, layout)
        book.save(out)


def _fill(book: Book, parts: Iterable[Report], layout: Layout) -> None:
    vulnerabilities = _sheet(book, "Vulnerabilities", COLUMNS)
    techniques = _sheet(book, "Techniques", (*_EXPOSURE, "detected") if layout.coverage else _EXPOSURE)
    weaknesses = _sheet(book, "Weaknesses", _EXPOSURE)
    plan = _sheet(book, "Mitigations", ("id", "name", "adds", "covered", "techniques", "purpose", "reason"))
    findings = _sheet(book, "Findings", ("id", *_FINDING, "fix_state", "change", "justification"))
    about = _sheet(book, "About", ("item", "value"))
    fleet = layout.fleet
    for part in fleet.watching(parts):
        vulnerabilities.extend(as_rows(part))
        findings.extend(_finding(result.id, finding) for result in part for finding in result.findings)
    summary = fleet.summary()
    techniques.extend((*_exposure(technique), technique.detected) for technique in summary.techniques)
    weaknesses.extend(map(_exposure, summary.weaknesses))
    plan.extend(
        (step.id, step.name, step.adds, step.covered, "; ".join(step.techniques), step.purpose, step.reason)
        for step in summary.plan
    )
    _add_work(book, fleet)
    if fleet.vex:
        ruled_out = _sheet(
            book, "Ruled out", ("vulnerability", "asset", "package", "justification", "document")
        )
        ruled_out.extend(
            (item.id, item.finding.asset, item.finding.package, justification(item.finding), item.document)
            for item in fleet.vex.suppressed
        )
        about.extend([("vex", vex_line(fleet.vex))])
    if fleet.incomplete:
        incomplete = _sheet(book, "Incomplete", ("cause", "message", "examples"))
        incomplete.extend((item.cause, item.message, "; ".join(item.examples)) for item in fleet.incomplete)
    about.extend((f"gate {gate.gate}", gate.state) for gate in fleet.gates)
    about.extend([*fleet.versions.items(), ("notice", MITRE_NOTICE)])


def _add_work(book: Book, fleet: Fleet) -> None:
    """The sheets on what to do. The workbook opens at the changes or, without any, at the plan."""
    for name, steps in (("Plan", fleet.patch_plan), ("No fix", fleet.unfixed)):
        if steps:
            sheet = _sheet(book, name, TICKET_COLUMNS)
            sheet.extend(ticket_rows(steps, fleet.catalogue, by_owner=False))
            if steps is fleet.patch_plan:
                sheet.open_first()
    if fleet.changes:
        sheet = _sheet(book, "Changes", _CHANGED)
        sheet.extend(_changes(fleet.changes))
        sheet.open_first()


def _changes(changes: Changes) -> Iterator[Sequence[Cell]]:
    for kind, listed in lists_of(changes).items():
        for item in listed:
            places = ("; ".join(item.assets), "; ".join(item.packages))
            yield kind, item.id, item.tier, item.reason, *places, item.findings
    yield from (("technique opened", id, None, name) for id, name in changes.techniques_opened.items())
    yield from (("technique closed", id, None, name) for id, name in changes.techniques_closed.items())


def _finding(id: str, finding: Finding) -> Sequence[Cell]:
    why_closed = justification(finding) if finding.analysis and not finding.exposed else None
    return id, *attrgetter(*_FINDING)(finding), finding.fix_state, finding.change, why_closed


def _exposure(item: Exposure) -> Sequence[Cell]:
    names = item.vulnerabilities
    return (
        item.id,
        item.name,
        round(item.exposure, 2),
        item.share,
        item.predicted,
        len(names),
        "; ".join(names),
    )


def _sheet(book: Book, name: str, headings: Sequence[str]) -> Sheet:
    columns = [
        Column(heading, _width(heading, place), heading.endswith(_PERCENTAGES))
        for place, heading in enumerate(headings)
    ]
    return book.add(name, columns)


def _width(column: str, place: int) -> int:
    if column == "message":
        return 140
    return 44 if column.endswith(_WIDE) else max(len(column) + 4, 18 if place == 0 else 13)
