"""Rows of cells under a header, whether they come from a CSV file or a worksheet."""

import re
from collections.abc import Iterator, Sequence

from cvelens.domain.vulnerability import Vulnerability
from cvelens.readers.columns import EXPECTED_COLUMNS, Chosen, match_columns, plain, require_columns
from cvelens.readers.rows import invalid_row, read_cells
from cvelens.readers.scanner_tables import layout_of, read_scan

TITLE_ROWS = 200
NO_HEADER = f"no header row with a column named {EXPECTED_COLUMNS}; name yours with --column FIELD=HEADER"

_DECISIVE = 100
_FILLER = re.compile(r"(?i)(?:(?:grand )?total\b[\d\s:.,%]*|```\w*)?")


def header_score(cells: Sequence[str], chosen: Chosen) -> int:
    """How much a row looks like the header: the number of known columns, or more for a telling one."""
    if layout_of(cells):
        return _DECISIVE
    columns = match_columns(tuple(cells), chosen)
    return len(columns) + _DECISIVE * sum(plain(columns.get(f, "")) == plain(header) for f, header in chosen)


def read_grid(
    records: Iterator[tuple[int, list[str]]], origin: str, unit: str, chosen: Chosen
) -> Iterator[Vulnerability]:
    """`records` are numbered, and start with the header."""
    headers = next(records)[1]
    body = ((number, cells) for number, cells in records if cells != headers and not _is_filler(cells))
    require_columns(chosen, headers, origin)
    if not chosen and (layout := layout_of(headers)):
        yield from read_scan(layout, headers, body, origin, unit)
        return
    places = {field: headers.index(header) for field, header in match_columns(tuple(headers), chosen).items()}
    for number, cells in body:
        if any(map(str.strip, cells[len(headers) :])):
            cause = f"{len(cells)} cells under {len(headers)} headers; quote text that holds the separator"
            yield invalid_row(cause, origin, unit, number)
        else:
            cells += [""] * (len(headers) - len(cells))
            yield read_cells({field: cells[place] for field, place in places.items()}, origin, unit, number)


def _is_filler(cells: list[str]) -> bool:
    """An empty row, a row of totals, or the fence around a table that was pasted from Markdown."""
    return _FILLER.fullmatch(" ".join(cells).strip()) is not None
