"""CSV and its relatives, as spreadsheets and people really save them."""

import csv
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from cvelens.domain.errors import InputError
from cvelens.domain.vulnerability import Vulnerability
from cvelens.readers.rows import EXPECTED_COLUMNS, invalid_row, match_columns, read_row
from cvelens.readers.source import Source

_DELIMITERS = ",;\t|"
_SUFFIXES = (".csv", ".tsv")
_TITLE_LINES = 50
_MAX_FIELD_CHARS = 1 << 26


class _Header(NamedTuple):
    known_columns: int
    line: int
    delimiter: str


def is_delimited(source: Source) -> bool:
    """Without the suffix it takes two known columns: a line of an advisory can read `Description`."""
    if source.suffix in _SUFFIXES:
        return True
    header = _find_header(source)
    return header.known_columns >= 2 or (header.known_columns == 1 and header.line == 1 and not source.suffix)


def read_delimited(source: Source) -> Iterator[Vulnerability]:
    header = _find_header(source)
    if not header.known_columns:
        raise InputError(source.name, f"no header row with a column named {EXPECTED_COLUMNS}", 1)
    records = _records(source, header)
    names = next(records)[1]
    for line, cells in records:
        if cells == names or not any(map(str.strip, cells)):
            continue
        if any(map(str.strip, cells[len(names) :])):
            cause = f"{len(cells)} cells under {len(names)} headers; quote text with {header.delimiter!r}"
            yield invalid_row(cause, source.name, "line", line)
        else:
            row = dict(reversed(list(zip(names, cells, strict=False))))
            yield read_row(row, source.name, "line", line)


def _find_header(source: Source) -> _Header:
    """The line and separator that give the most known columns, and of those the first line."""
    lines = source.head.decode(source.unicode_encoding, "replace").splitlines()[:_TITLE_LINES]
    candidates = (
        (_Header(len(match_columns(tuple(cells))), number, delimiter), len(cells))
        for number, line in enumerate(lines, 1)
        for delimiter in _DELIMITERS
        for cells in csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    )
    best = max(candidates, key=lambda c: (c[0].known_columns, -c[0].line, c[1]), default=None)
    return best[0] if best else _Header(0, 1, ",")


def _records(source: Source, header: _Header) -> Iterator[tuple[int, list[str]]]:
    """From the header on, each record with the line that it starts on."""
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_FIELD_CHARS))
    with source.text(source.text_encoding) as text:
        lines = islice(text, header.line - 1, None)
        reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
        line = header.line
        try:
            for cells in reader:
                yield line, cells
                line = header.line + reader.line_num
        except csv.Error as error:
            # After a stray quote there is no telling where the next row starts.
            raise InputError(source.name, f"a quote is unbalanced ({error})", line) from error
