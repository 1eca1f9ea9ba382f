"""An Excel workbook: the plan, every vulnerability and finding, the summary, and what was incomplete."""

from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from tempfile import TemporaryDirectory
from typing import IO

from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from cvelens.defences.fleet import Exposure, Fleet
from cvelens.domain.change import Changes
from cvelens.domain.errors import CvelensError
from cvelens.domain.report import Report
from cvelens.domain.vulnerability import Finding
from cvelens.text.display import MITRE_NOTICE, one_line
from cvelens.text.plan import lists_of
from cvelens.text.vex import justification, vex_line
from cvelens.writers.formats import Layout
from cvelens.writers.plan_rows import TICKET_COLUMNS, ticket_rows
from cvelens.writers.rows import COLUMNS, Cell, as_row

_MAX_ROWS, _MAX_CHARACTERS = 1_048_576, 32_767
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
    with TemporaryDirectory() as scratch:
        book = Workbook(out, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        _fill(book, parts, layout)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from error


def _fill(book: Workbook, parts: Iterable[Report], layout: Layout) -> None:
    vulnerabilities = _Sheet(book, "Vulnerabilities", COLUMNS)
    techniques = _Sheet(book, "Techniques", (*_EXPOSURE, "detected") if layout.coverage else _EXPOSURE)
    weaknesses = _Sheet(book, "Weaknesses", _EXPOSURE)
    plan = _Sheet(book, "Mitigations", ("id", "name", "adds", "covered", "techniques", "purpose", "reason"))
    findings = _Sheet(book, "Findings", ("id", *_FINDING, "fix_state", "change", "justification"))
    about = _Sheet(book, "About", ("item", "value"))
    fleet = layout.fleet
    for part in fleet.watching(parts):
        vulnerabilities.extend(as_row(result, part.catalogue) for result in part)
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
        ruled_out = _Sheet(
            book, "Ruled out", ("vulnerability", "asset", "package", "justification", "document")
        )
        ruled_out.extend(
            (item.id, item.finding.asset, item.finding.package, justification(item.finding), item.document)
            for item in fleet.vex.suppressed
        )
        about.extend([("vex", vex_line(fleet.vex))])
    if fleet.incomplete:
        incomplete = _Sheet(book, "Incomplete", ("cause", "message", "examples"))
        incomplete.extend((item.cause, item.message, "; ".join(item.examples)) for item in fleet.incomplete)
    about.extend((f"gate {gate.gate}", gate.state) for gate in fleet.gates)
    about.extend([*fleet.versions.items(), ("notice", MITRE_NOTICE)])


def _add_work(book: Workbook, fleet: Fleet) -> None:
    """The sheets on what to do. The workbook opens at the changes or, without any, at the plan."""
    for name, steps in (("Plan", fleet.patch_plan), ("No fix", fleet.unfixed)):
        if steps:
            sheet = _Sheet(book, name, TICKET_COLUMNS)
            sheet.extend(ticket_rows(steps, fleet.catalogue, by_owner=False))
            if steps is fleet.patch_plan:
                sheet.open_first()
    if fleet.changes:
        sheet = _Sheet(book, "Changes", _CHANGED)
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


class _Sheet:
    def __init__(self, book: Workbook, name: str, columns: Sequence[str]) -> None:
        self._sheet, self._last_column, self._row = book.add_worksheet(name), len(columns) - 1, 0
        percentage = book.add_format({"num_format": "0.0%"})
        for place, column in enumerate(columns):
            style = percentage if column.endswith(_PERCENTAGES) else None
            self._sheet.set_column(place, place, _width(column, place), style)
        heading = book.add_format({"bold": True, "font_color": "#FFFFFF", "bg_color": "#1F2A44"})
        self._sheet.write_row(0, 0, columns, heading)
        self._sheet.freeze_panes(1, 1)

    def open_first(self) -> None:
        self._sheet.activate()

    def extend(self, rows: Iterable[Sequence[Cell]]) -> None:
        for row in rows:
            self._row += 1
            if self._row >= _MAX_ROWS:
                raise CvelensError(f"a worksheet holds {_MAX_ROWS - 1:,} rows at most; write CSV or JSONL")
            for place, cell in enumerate(row):
                if isinstance(cell, str):
                    if cell:
                        self._sheet.write_string(self._row, place, _literal(cell))
                elif isinstance(cell, bool):
                    self._sheet.write_boolean(self._row, place, cell)
                elif cell is not None:
                    self._sheet.write_number(self._row, place, cell)
        self._sheet.autofilter(0, 0, self._row, self._last_column)


def _width(column: str, place: int) -> int:
    if column == "message":
        return 140
    return 44 if column.endswith(_WIDE) else max(len(column) + 4, 18 if place == 0 else 13)


def _literal(text: str) -> str:
    text = one_line(text)
    text = text if len(text) < _MAX_CHARACTERS else text[: _MAX_CHARACTERS - 2] + "…"
    # XlsxWriter takes `<r>...</r>` for its own rich text, and would write it as XML.
    return f"{text} " if text.endswith("</r>") else text
