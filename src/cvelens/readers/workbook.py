"""Excel workbooks."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from cvelens.domain.errors import InputError
from cvelens.domain.vulnerability import Vulnerability
from cvelens.readers.archives import Allowance, open_zip
from cvelens.readers.grid import NO_HEADER, TITLE_ROWS, header_score, read_grid
from cvelens.readers.source import Source

if TYPE_CHECKING:
    from fastexcel import ExcelReader

MAX_CELLS = 50_000_000

_FILLED_CELL = re.compile(rb"""\br=["']([A-Z]{1,3})(\d{1,9})["'][^<>]{0,200}(?<!/)>""")


def read_workbook(source: Source) -> Iterator[Vulnerability]:
    """The worksheet that was asked for, or else every visible one that has a header."""
    import fastexcel

    _refuse_if_vast(source)
    chosen, wanted = source.options.columns, source.options.sheet
    try:
        book = fastexcel.read_excel(source.rewound().read())
        names = [name for name in book.sheet_names if not wanted or name.casefold() == wanted.casefold()]
        if not names:
            raise InputError(
                source.name, f"no worksheet named {wanted!r}; found {', '.join(book.sheet_names)}"
            )
        sheets = {name: _rows(book, name, even_hidden=bool(wanted)) for name in names}
    except fastexcel.FastExcelError as error:
        raise InputError(source.name, f"damaged workbook ({str(error).splitlines()[0]})") from error
    headers = {
        name: max(
            ((header_score(row, chosen), -i) for i, row in enumerate(rows[:TITLE_ROWS])), default=(0, 0)
        )
        for name, rows in sheets.items()
    }
    best = max(score for score, _ in headers.values())
    if not best:
        raise InputError(source.name, NO_HEADER)
    # A cover sheet can say `Summary` too, so one known column counts only where no sheet has more.
    tables = {name: -above for name, (score, above) in headers.items() if score >= min(best, 2)}
    for name, start in tables.items():
        origin = source.name if len(tables) == 1 else f"{source.name}[{name}]"
        yield from read_grid(islice(enumerate(sheets[name], 1), start, None), origin, "row", chosen)


def _rows(book: "ExcelReader", name: str, *, even_hidden: bool) -> list[list[str]]:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    if sheet.visible != "visible" and not even_hidden:
        return []
    return [[cell or "" for cell in row] for row in sheet.to_polars().iter_rows()]


def _refuse_if_vast(source: Source) -> None:
    """The parser allocates the whole rectangle around a sheet's cells, however few they are."""
    with open_zip(source) as archive:
        Allowance(source).spend(sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            width = height = 0
            for cell in _FILLED_CELL.finditer(archive.read(name) if "sheet" in name.lower() else b""):
                column = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(cell[1])))
                width, height = max(width, column), max(height, int(cell[2]))
            if width * height > MAX_CELLS:
                raise InputError(source.name, f"a worksheet spans more than the limit of {MAX_CELLS:,} cells")
