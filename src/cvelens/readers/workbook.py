"""Excel workbooks."""

import io
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import chain, count
from typing import NamedTuple
from xml.etree.ElementTree import ParseError

from cvelens.domain.errors import InputError
from cvelens.domain.ids import TYPED_CVE
from cvelens.domain.vulnerability import Finding, Row, Vulnerability
from cvelens.readers.archives import UnpackingBudget, open_zip
from cvelens.readers.columns import Chosen
from cvelens.readers.cve_values import cve_values, is_about_others
from cvelens.readers.grid import (
    NO_HEADER,
    TITLE_ROWS,
    has_id_column,
    header_above_cves,
    header_score,
    read_grid,
    with_listed_cves,
)
from cvelens.readers.merging import names_of
from cvelens.readers.reports import own
from cvelens.readers.sheet_layout import Merge, SheetLayout, closed_up, layout_of, sheet_paths
from cvelens.readers.source import Source, in_file
from cvelens.readers.words import state_of

MAX_CELLS = 50_000_000
# The library allocates the whole rectangle around a sheet's cells. One past both of these is closed up first.
_CHEAP_CELLS = 1_000_000
_MAX_SPARSENESS = 50


class _Sheet(NamedTuple):
    name: str
    is_visible: bool
    numbers: list[int]
    rows: list[list[str]]
    """Those that are not empty. `numbers` has the number of each."""
    header: int
    """The index of the row that looks most like a header."""
    score: int


def read_workbook(source: Source) -> Iterator[Row]:
    """The worksheet that was asked for, or else every visible one that has a header."""
    sheets = _sheets(source)
    shown = [sheet for sheet in sheets if sheet.is_visible or source.options.sheet]
    best = max((sheet.score for sheet in shown), default=0)
    # A cover sheet can say `Summary` too, so one known column counts only where no sheet has more.
    tables = [sheet for sheet in shown if sheet.score and sheet.score >= min(best, 2)]
    is_ours = any(own.is_table(sheet.rows[sheet.header]) for sheet in tables)
    if is_ours:
        # The other sheets summarise these two, and name what was fixed as well.
        tables = [s for s in tables if own.is_table(s.rows[s.header]) or s.name == "Findings"]
    others = [s for s in sheets if not (is_ours or is_about_others(s.name) or any(s is t for t in tables))]
    seen: dict[str, bool] = {}
    has_invalid_rows = False
    for row in chain.from_iterable(_read_sheet(sheet, source, len(tables) > 1) for sheet in tables):
        if isinstance(row, Vulnerability):
            has_invalid_rows = has_invalid_rows or bool(row.error)
            is_open = not row.findings or any(found.exposed for found in row.findings)
            seen.update((name, is_open or seen.get(name, False)) for name in names_of(row) if others)
        yield row
    for sheet in sheets if is_ours else ():
        for cause, *rest in sheet.rows if sheet.name == "Incomplete" else ():
            lasting = own.lasting(cause, *rest[:1], has_invalid_rows=has_invalid_rows)
            yield from (in_file(source.name, found) for found in lasting)
    for sheet in others:
        yield from _read_if_it_adds_cves(sheet, source, seen)
    if not (tables or seen):
        raise InputError(source.name, NO_HEADER)


def visible_rows(source: Source) -> list[list[tuple[int, list[str]]]]:
    """For each visible worksheet, the rows that are not empty, with their numbers."""
    return [list(zip(s.numbers, s.rows, strict=True)) for s in _sheets(source) if s.is_visible]


def _read_sheet(sheet: _Sheet, source: Source, is_one_of_several: bool) -> Iterator[Row]:
    origin = f"{source.name}[{sheet.name}]" if is_one_of_several else source.name
    records = zip(sheet.numbers[sheet.header :], sheet.rows[sheet.header :], strict=True)
    table = read_grid(records, origin, "row", source.options.columns)
    return with_listed_cves(table, sheet.rows[: sheet.header])


def _read_if_it_adds_cves(sheet: _Sheet, source: Source, seen: dict[str, bool]) -> Iterator[Row]:
    """The CVEs of a sheet that is not read as a table, as bare ids.

    `seen` tells of each id in the tables whether it is open there. A cover or a count only repeats those. A
    list of its own reports them again, so a state in some table does not close them.
    """
    headers = sheet.rows[sheet.header] if sheet.rows else []
    is_list = has_id_column(headers) or header_above_cves(sheet.rows[:TITLE_ROWS]) == sheet.header
    for number, cells in zip(sheet.numbers, sheet.rows, strict=True):
        found = (
            cve
            for header, label, cell in zip(headers, ["", *cells], cells, strict=False)
            if TYPED_CVE.search(cell) and not (len(label) < 40 and is_about_others(label))
            for value in cve_values({header if header != cell else "": cell})
            for cve in value.cves
        )
        for cve in found:
            if cve in seen and (seen[cve] or not (is_list and _reports_as_open(cells, sheet))):
                continue
            if not sheet.is_visible:
                raise InputError(
                    source.name,
                    f"the hidden worksheet {sheet.name!r} lists {cve} in row {number}; unhide it to have it "
                    "read, or pick a worksheet with --sheet",
                )
            seen[cve] = True
            yield Vulnerability(cve)


def _reports_as_open(cells: list[str], sheet: _Sheet) -> bool:
    """Whether a row of a list is neither closed, nor a pivot table's count, nor a hidden drop-down's."""
    _, *others = filter(None, cells)
    if not others:
        return sheet.is_visible
    is_count = all(cell.replace(".", "").isdigit() for cell in others)
    return not is_count and all(Finding(state=state_of(cell)).exposed for cell in cells)


def _sheets(source: Source) -> list[_Sheet]:
    import fastexcel

    try:
        content, layouts, closed = _prepared(source)
        book = fastexcel.read_excel(content)
        sheets = []
        for name, layout in layouts.items():
            loaded = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            columns = [column.absolute_index + 1 for column in loaded.selected_columns]
            records = zip(count(1), loaded.to_polars().iter_rows())
            if name in closed:
                columns = [layout.columns[column - 1] for column in columns]
                records = zip(layout.rows, loaded.to_polars().iter_rows(), strict=False)
            filled = {number: [cell or "" for cell in row] for number, row in records if any(row)}
            sheet = _with_header(name, loaded.visible == "visible", filled, source.options.columns)
            _fill_merged_cells(sheet, columns, layout.merges)
            sheets.append(sheet)
    except (fastexcel.FastExcelError, ParseError, KeyError) as error:
        raise InputError(source.name, f"damaged workbook ({str(error).splitlines()[0]})") from error
    return sheets


def _prepared(source: Source) -> tuple[bytes, dict[str, SheetLayout], set[str]]:
    """The workbook's bytes, the layout of each sheet to read, and the names of those that were closed up."""
    from zipfile import ZipFile

    wanted = source.options.sheet
    layouts, replaced = {}, {}
    with open_zip(source) as archive:
        UnpackingBudget(source).spend(sum(member.file_size for member in archive.infolist()))
        paths = {name: path for name, path in sheet_paths(archive).items() if "chartsheets/" not in path}
        for name in (name for name in paths if not wanted or name.casefold() == wanted.casefold()):
            xml = archive.read(paths[name])
            layout = layouts[name] = layout_of(xml)
            if layout.span > MAX_CELLS:
                raise InputError(source.name, f"a worksheet spans more than the limit of {MAX_CELLS:,} cells")
            affordable = max(_CHEAP_CELLS, _MAX_SPARSENESS * layout.cells)
            if layout.span > affordable:
                if not 0 < len(layout.rows) * len(layout.columns) <= affordable:
                    raise InputError(
                        source.name, f"the cells of worksheet {name!r} are too scattered for a table"
                    )
                replaced[paths[name]] = closed_up(xml, layout)
        if not layouts:
            raise InputError(source.name, f"no worksheet named {wanted!r}; found {', '.join(paths)}")
        if not replaced:
            return source.rewound().read(), layouts, set()
        copy = io.BytesIO()
        with ZipFile(copy, "w") as rewritten:
            for member in set(archive.namelist()):
                rewritten.writestr(member, replaced.get(member) or archive.read(member))
    return copy.getvalue(), layouts, {name for name in layouts if paths[name] in replaced}


def _with_header(name: str, is_visible: bool, rows: dict[int, list[str]], chosen: Chosen) -> _Sheet:
    cells = list(rows.values())
    scores = [header_score(row, chosen) for row in cells[:TITLE_ROWS]] or [0]
    header, score = scores.index(max(scores)), max(scores)
    if not score and (above := header_above_cves(cells[:TITLE_ROWS])) is not None:
        header, score = above, 1
    return _Sheet(name, is_visible, list(rows), cells, header, score)


def _fill_merged_cells(sheet: _Sheet, columns: list[int], merges: list[Merge]) -> None:
    """A merged cell below the header holds for each row that it spans, but is stored in the first alone."""
    place_of = {column: place for place, column in enumerate(columns)}
    filled_to: dict[int, int] = {}
    for column, top, bottom in sorted(merges):
        first = bisect_left(sheet.numbers, top)
        has_value = column in place_of and first < len(sheet.rows) and sheet.numbers[first] == top
        # Only a damaged file has merged cells that overlap.
        if has_value and first > sheet.header and top > filled_to.get(column, 0):
            filled_to[column], place = bottom, place_of[column]
            for row in sheet.rows[first + 1 : bisect_right(sheet.numbers, bottom)]:
                row[place] = row[place] or sheet.rows[first][place]
