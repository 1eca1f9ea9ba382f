"""An Excel workbook: every vulnerability and finding, the fleet's summary, and what was incomplete."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from tempfile import TemporaryDirectory
from typing import IO

from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from cvelens.defences.fleet import Exposure
from cvelens.domain.errors import CvelensError
from cvelens.domain.report import Report
from cvelens.text.display import MITRE_NOTICE, one_line
from cvelens.writers.formats import Layout
from cvelens.writers.rows import COLUMNS, Cell, as_row

_MAX_ROWS, _MAX_CHARACTERS = 1_048_576, 32_767
_FINDING = ("asset", "package", "version", "fix", "severity", "state", "location", "purl")
_EXPOSURE = ("id", "name", "exposure", "share", "predicted", "count", "vulnerabilities")
_WIDE = (
    "name",
    "ranking",
    "description",
    "mitigations",
    "vulnerabilities",
    "techniques",
    "notes",
    "value",
    "incomplete",
    "examples",
    "flaws",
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
    plan = _Sheet(book, "Mitigations", ("id", "name", "adds", "covered", "techniques"))
    findings = _Sheet(book, "Findings", ("id", *_FINDING))
    about = _Sheet(book, "About", ("item", "value"))
    fleet = layout.fleet
    for part in fleet.watching(parts):
        vulnerabilities.extend(as_row(result, part.catalogue) for result in part)
        findings.extend(
            (result.id, *attrgetter(*_FINDING)(finding)) for result in part for finding in result.findings
        )
    summary = fleet.summary()
    techniques.extend((*_exposure(technique), technique.detected) for technique in summary.techniques)
    weaknesses.extend(map(_exposure, summary.weaknesses))
    plan.extend(
        (step.id, step.name, step.adds, step.covered, "; ".join(step.techniques)) for step in summary.plan
    )
    if fleet.incomplete:
        incomplete = _Sheet(book, "Incomplete", ("cause", "message", "examples"))
        incomplete.extend((item.cause, item.message, "; ".join(item.examples)) for item in fleet.incomplete)
    about.extend((f"gate {gate.gate}", gate.state) for gate in fleet.gates)
    about.extend([*fleet.versions.items(), ("notice", MITRE_NOTICE)])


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
