"""Worksheets of plain rows, as an XLSX file.

XlsxWriter makes the workbook with its styles and headings. It takes longer over a row than mapping does, so
rows are written here, as XML, and put into each sheet at the end.
"""

import html
import io
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import lru_cache
from tempfile import TemporaryFile
from typing import IO, NamedTuple, Self
from zipfile import ZIP_DEFLATED, ZipFile

from xlsxwriter import Workbook
from xlsxwriter.utility import xl_col_to_name

from cvelens.domain.errors import CvelensError
from cvelens.text.display import one_line
from cvelens.writers.rows import Cell

_MAX_ROWS, _MAX_CHARACTERS = 1_048_576, 32_767
_LONGEST_CACHED = 2_000
# Excel reads `_x0041_` as the letter A, and XML cannot hold the last two.
_NEEDS_CODE = re.compile("_(?=x[0-9a-fA-F]{4}_)|[\ufffe\uffff]")
_END_OF_ROWS = b"</sheetData>"
_DIMENSION = re.compile(rb'(?<=<dimension ref=")[^"]*')


class Column(NamedTuple):
    heading: str
    width: int
    is_percentage: bool


class Book:
    """Use it in a `with` block, which removes the rows' temporary files."""

    def __init__(self) -> None:
        self._frame, self._files = io.BytesIO(), ExitStack()
        self._book = Workbook(self._frame, {"in_memory": True})
        self._sheets: dict[str, Sheet] = {}
        """By their names in the archive."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._files.close()

    def add(self, name: str, columns: Sequence[Column]) -> Sheet:
        sheet = Sheet(self._book, name, columns, self._files.enter_context(TemporaryFile()))  # noqa: SIM115
        self._sheets[f"xl/worksheets/sheet{len(self._sheets) + 1}.xml"] = sheet
        return sheet

    def save(self, out: IO[bytes]) -> None:
        self._book.close()
        with ZipFile(self._frame) as frame, ZipFile(out, "w", ZIP_DEFLATED, compresslevel=2) as archive:
            for name in frame.namelist():
                sheet = self._sheets.get(name)
                with archive.open(name, "w", force_zip64=bool(sheet and sheet.is_huge)) as member:
                    if sheet:
                        sheet.write_into(frame.read(name), member)
                    else:
                        member.write(frame.read(name))


class Sheet:
    """Every text stays text: no cell is a formula or a link."""

    def __init__(self, book: Workbook, name: str, columns: Sequence[Column], rows: IO[bytes]) -> None:
        self._sheet, self._rows, self._last_row = book.add_worksheet(name), rows, 1
        self._letters = list(map(xl_col_to_name, range(len(columns))))
        percentage = book.add_format({"num_format": "0.0%"})
        # Asking for a format's index is what gives it one.
        style = f' s="{percentage._get_xf_index()}"'
        self._styles = [style if column.is_percentage else "" for column in columns]
        for place, column in enumerate(columns):
            self._sheet.set_column(place, place, column.width, percentage if column.is_percentage else None)
        heading = book.add_format({"bold": True, "font_color": "#FFFFFF", "bg_color": "#1F2A44"})
        self._sheet.write_row(0, 0, [column.heading for column in columns], heading)
        self._sheet.freeze_panes(1, 1)

    def open_first(self) -> None:
        self._sheet.activate()

    def extend(self, rows: Iterable[Sequence[Cell]]) -> None:
        for row in rows:
            self._last_row += 1
            if self._last_row > _MAX_ROWS:
                raise CvelensError(f"a worksheet holds {_MAX_ROWS - 1:,} rows at most; write CSV or JSONL")
            number = str(self._last_row)
            cells = [
                f'<c r="{letter}{number}"{style}{_content(cell)}</c>'
                for letter, style, cell in zip(self._letters, self._styles, row, strict=False)
                if cell not in (None, "")
            ]
            self._rows.write(f'<row r="{number}">{"".join(cells)}</row>'.encode())
        self._sheet.autofilter(0, 0, self._last_row - 1, len(self._letters) - 1)

    @property
    def is_huge(self) -> bool:
        """It may pass the 2 GiB from which an archive needs ZIP64. Not every program opens that."""
        return self._rows.tell() > 2_000_000_000

    def write_into(self, frame: bytes, out: IO[bytes]) -> None:
        """Write XlsxWriter's `frame` of this sheet, with the rows after its heading."""
        frame = _DIMENSION.sub(f"A1:{self._letters[-1]}{self._last_row}".encode(), frame)
        before, after = frame.split(_END_OF_ROWS)
        out.write(before)
        self._rows.seek(0)
        shutil.copyfileobj(self._rows, out)
        out.write(_END_OF_ROWS + after)


def _content(cell: Cell) -> str:
    """A cell's XML from its type to its value."""
    if isinstance(cell, str):
        return _repeated_text(cell) if len(cell) <= _LONGEST_CACHED else _text(cell)
    return f' t="b"><v>{cell:d}</v>' if isinstance(cell, bool) else f"><v>{cell:.16G}</v>"


def _text(text: str) -> str:
    text = one_line(text)
    text = text if len(text) < _MAX_CHARACTERS else text[: _MAX_CHARACTERS - 2] + "…"
    if "_x" in text or not text.isascii():
        text = _NEEDS_CODE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
    return f' t="inlineStr"><is><t>{html.escape(text, quote=False)}</t></is>'


_repeated_text = lru_cache(4096)(_text)
