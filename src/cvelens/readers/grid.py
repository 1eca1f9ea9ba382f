"""Rows of cells under a header, whether they come from a CSV file or a worksheet."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from cvelens.domain.ids import cves_in
from cvelens.domain.vulnerability import Row, Vulnerability
from cvelens.readers.columns import (
    EXPECTED_COLUMNS,
    Chosen,
    bare_name,
    has_subject,
    match_columns,
    require_columns,
)
from cvelens.readers.cve_values import cve_values, is_about_others, listed_cves, named_cves
from cvelens.readers.merging import names_of
from cvelens.readers.package_tables import read_packages, table_of
from cvelens.readers.reports import own
from cvelens.readers.rows import invalid_row, is_tidy, read_cells
from cvelens.readers.scanner_tables import read_scan, scanner_of

TITLE_ROWS = 200
NO_HEADER = f"no header row with a column named {EXPECTED_COLUMNS}; name yours with --column FIELD=HEADER"

_DECISIVE = 100
_FILLER = re.compile(r"(?i)(?:(?:grand )?total\b[\d\s:.,%]*|```\w*|[-:\s]*)?")
_FOOTER = re.compile(r"(?i)# |totals?:|(?:report )?(?:exported|generated|printed)\b|confidential$|©")


def header_score(cells: Sequence[str], chosen: Chosen) -> int:
    """The number of known columns in a row. A scanner's header, and each of `chosen`, outweighs them all."""
    if scanner_of(cells) or table_of(cells):
        return _DECISIVE
    columns = match_columns(tuple(cells), chosen)
    if not has_subject(columns):
        return 0
    named = sum(bare_name(columns.get(field, "")) == bare_name(header) for field, header in chosen)
    return len(columns) + _DECISIVE * named


def header_above_cves(rows: Sequence[Sequence[str]]) -> int | None:
    """For a table with no known header: the index of the row of several names just above the first CVE."""
    filled = [(index, cells) for index, cells in enumerate(rows) if any(cells)]
    for (index, above), (_, cells) in pairwise(filled):
        if any(map(named_cves, cells)):
            is_header = sum(map(bool, above)) > 1 and not any(map(cves_in, above))
            return index if is_header else None
    return None


def read_grid(
    records: Iterator[tuple[int, list[str]]], origin: str, unit: str, chosen: Chosen
) -> Iterator[Row]:
    """`records` are numbered, and start with the header."""
    headers = next(records)[1]
    body = ((number, cells) for number, cells in records if cells != headers and not _is_filler(cells))
    if scanner := scanner_of(headers):
        yield from read_scan(scanner, headers, body, origin, unit, chosen)
        return
    if table := table_of(headers):
        yield from read_packages(table, headers, body, origin, unit, chosen)
        return
    require_columns(chosen, headers, origin)
    names = _distinct(headers)
    columns = match_columns(names, chosen)
    is_id_and_text = names == (columns.get("id"), columns.get("description"))
    is_ours = own.is_table(headers)
    if is_ours:
        yield from own.explained_in(" ".join(headers), origin)
    unnamed = [name for name, header in zip(names, headers, strict=True) if not header.strip()]
    for number, cells in body:
        if any(map(str.strip, cells[len(headers) :])):
            cause = f"{len(cells)} cells under {len(headers)} headers; quote text that holds the separator"
            yield invalid_row(cause, origin, unit, number)
            yield from map(Vulnerability, _listed_in(cells))
            continue
        if is_id_and_text and len(cells) == 2 and is_tidy(*cells):
            yield Vulnerability(cells[0], cells[1])
            continue
        row = dict(zip(names, cells + [""] * (len(headers) - len(cells)), strict=False))
        if is_ours:
            yield from own.read_table_row(row, read_cells(row, columns, origin, unit, number), origin)
        elif not (unnamed and _is_stray(row, unnamed)):
            yield read_cells(row, columns, origin, unit, number)


def with_listed_cves(rows: Iterable[Row], outside: Iterable[Sequence[str]]) -> Iterator[Row]:
    """A table's rows, then the CVEs that stand alone in a cell `outside` it, as above its header.

    One that the table has too is taken for a heading, unless it stands in an earlier table.
    """
    unread: dict[str, None] = {}
    tabled: dict[str, None] = {}
    listing = unread
    for cells in outside:
        listing.update(dict.fromkeys(_listed_in(cells)))
        if has_id_column(cells):
            listing = tabled
    for row in rows:
        if unread and isinstance(row, Vulnerability):
            for name in names_of(row):
                unread.pop(name, None)
        yield row
    yield from map(Vulnerability, unread | tabled)


def has_id_column(cells: Sequence[str]) -> bool:
    """Whether a row is a header with a column of ids, and not a label beside its value."""
    return "id" in match_columns(tuple(cells)) and not any(map(cves_in, cells))


def _listed_in(cells: Sequence[str]) -> Iterator[str]:
    """Up to any label such as `Related:`."""
    for cell in cells:
        if not (cves := listed_cves(cell)) and len(cell) < 40 and is_about_others(cell):
            return
        yield from cves


def _distinct(headers: Sequence[str]) -> tuple[str, ...]:
    """A repeated or empty header is numbered, so that its column is not lost."""
    seen: Counter[str] = Counter()
    names = []
    for header in headers:
        seen[header] += 1
        names.append(header if seen[header] == 1 else f"{header} (repeat {seen[header]})")
    return tuple(names)


def _is_filler(cells: list[str]) -> bool:
    """An empty row, totals, a comment or footer, or a fence or rule of a table pasted from Markdown."""
    line = " ".join(cells).strip()
    if _FOOTER.match(line):
        return line == cells[0].strip() and not cves_in(line)
    return _FILLER.fullmatch(line) is not None


def _is_stray(row: dict[str, str], unnamed: list[str]) -> bool:
    """Whether all that a row holds is beside the table, under no header, and names no CVE."""
    return not any(cell.strip() for name, cell in row.items() if name not in unnamed) and not any(
        cve_values(row)
    )
