"""What a worksheet's XML says of its shape, which the library that reads its cells does not tell."""

import re
from collections.abc import Iterable
from posixpath import join, normpath
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from zipfile import ZipFile

_CELL_START = rb"<(?:\w{1,20}:)?c"
_FILLED_CELL = re.compile(
    rb"""(%s\s[^<>]{0,200}?\br=["'])([A-Z]{1,3})(\d{1,9})(?=["'][^<>]{0,200}(?<!/)>)""" % _CELL_START
)
_UNPLACED_CELL = re.compile(rb"%s(?:\s(?![^<>]{0,200}\br=)[^<>]{0,200})?(?<!/)>" % _CELL_START)
_ROW = re.compile(rb"""<(?:\w{1,20}:)?row\b(?:[^<>]{0,200}?\br=["'](\d{1,9}))?""")
_MERGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3})(\d{1,9}):[A-Z]{1,3}(\d{1,9})["']""")


class Merge(NamedTuple):
    """A merged cell. Columns and rows count from 1, as on the screen."""

    column: int
    top: int
    bottom: int


class SheetLayout(NamedTuple):
    columns: list[int]
    rows: list[int]
    """Like `columns`, those that hold a cell, in order. Both are empty where cells have no addresses."""
    cells: int
    span: int
    """The number of cells from A1 to the last filled row and column."""
    merges: list[Merge]


def sheet_paths(archive: ZipFile) -> dict[str, str]:
    """The member of the archive that holds each worksheet, by the sheet's name."""
    from defusedxml.ElementTree import fromstring

    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): normpath(join("/xl", link.get("Target", ""))).lstrip("/") for link in links}
    members = {name.lower(): name for name in archive.namelist()}
    return {
        sheet.get("name", ""): members[targets[link].lower()]
        for sheet in fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        for attribute, link in sheet.items()
        if attribute.endswith("}id")
    }


def layout_of(xml: bytes) -> SheetLayout:
    letters: set[bytes] = set()
    digits: set[bytes] = set()
    cells = 0
    for cell in _FILLED_CELL.finditer(xml):
        letters.add(cell[2])
        digits.add(cell[3])
        cells += 1
    columns, rows = sorted(map(_column_number, letters)), sorted(set(map(int, digits)))
    merges = [Merge(_column_number(at), int(top), int(bottom)) for at, top, bottom in _MERGE.findall(xml)]
    width, height = max(columns, default=0), max(rows, default=0)
    if unplaced := len(_UNPLACED_CELL.findall(xml)):
        # A cell without an address follows the one before it, and so does a row.
        parts = _ROW.split(xml)
        numbers, contents = parts[1::2], parts[2::2]
        height = max([height, *map(int, filter(None, numbers))]) + numbers.count(None)
        width += max(
            (len(re.findall(_CELL_START + rb"\b", content)) for content in contents), default=unplaced
        )
        columns, rows = [], []
    return SheetLayout(columns, rows, cells + unplaced, width * height, merges)


def closed_up(xml: bytes, layout: SheetLayout) -> bytes:
    """The sheet without its empty rows and columns."""
    letters = {number: _column_letters(place) for number, place in _places(layout.columns).items()}
    rows = _places(layout.rows)
    return _FILLED_CELL.sub(
        lambda cell: b"%s%s%d" % (cell[1], letters[_column_number(cell[2])], rows[int(cell[3])]), xml
    )


def _places(numbers: Iterable[int]) -> dict[int, int]:
    return {number: place for place, number in enumerate(numbers, 1)}


def _column_number(letters: bytes) -> int:
    """1 for A, 27 for AA."""
    number = 0
    for letter in letters:
        number = number * 26 + letter - ord("A") + 1
    return number


def _column_letters(number: int) -> bytes:
    from xlsxwriter.utility import xl_col_to_name

    return str(xl_col_to_name(number - 1)).encode()
