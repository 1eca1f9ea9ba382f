"""CSV and its relatives, as spreadsheets and people really save them."""

import csv
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from cvelens.domain.errors import InputError
from cvelens.domain.vulnerability import Row
from cvelens.readers.columns import Chosen
from cvelens.readers.grid import (
    NO_HEADER,
    TITLE_ROWS,
    header_above_cves,
    header_score,
    read_grid,
    with_listed_cves,
)
from cvelens.readers.source import Source

_DELIMITERS = ",;\t|"
_SUFFIXES = (".csv", ".tsv")
_MAX_FIELD_CHARS = 1 << 26


class _Header(NamedTuple):
    score: int
    line: int
    delimiter: str
    width: int


def is_delimited(source: Source) -> bool:
    """Whether the file is named as CSV, or has a header of two known columns.

    One known column is too little, since a line of an advisory can read `Description`.
    """
    if source.suffix in _SUFFIXES:
        return True
    if "\0" in source.opening:
        return False
    header = _find_header(source)
    if header.delimiter == "|" and header.line > 1:
        # A table inside an advisory, or a scanner's report for the screen.
        return False
    return header.score >= 2 or (header.score == 1 and header.line == 1 and not source.suffix)


def has_columns(source: Source) -> bool:
    """Whether the text has a header of several columns, or of one that the user named."""
    if "\0" in source.opening:
        return False
    header = _find_header(source)
    return bool(header.score and (header.width > 1 or source.options.columns)) and is_delimited(source)


def read_delimited(source: Source) -> Iterator[Row]:
    header = _find_header(source)
    if not header.score:
        header = _header_of_unknown_names(source)
    with closing(_records(source, header)) as records:
        table = read_grid(records, source.name, "line", source.options.columns)
        above = (_cells(line, header.delimiter) for line in _opening_lines(source)[: header.line - 1])
        yield from with_listed_cves(table, above)


def _find_header(source: Source) -> _Header:
    return _best_header(tuple(_opening_lines(source)), source.options.columns)


# Telling the format and reading the file both ask.
@lru_cache(maxsize=1)
def _best_header(lines: tuple[str, ...], chosen: Chosen) -> _Header:
    """The line and separator that give the most known columns, and of those the first line."""
    candidates = (
        _Header(header_score(cells, chosen), number, delimiter, len(cells))
        for number, line in enumerate(lines, 1)
        for delimiter in _DELIMITERS
        if delimiter in line or delimiter == ","
        for cells in [_cells(line, delimiter)]
    )
    return max(candidates, key=lambda header: (header.score, -header.line, header.width))


def _header_of_unknown_names(source: Source) -> _Header:
    for delimiter in _DELIMITERS:
        rows = [_cells(line, delimiter) for line in _opening_lines(source)]
        if (index := header_above_cves(rows)) is not None:
            return _Header(0, index + 1, delimiter, len(rows[index]))
    raise InputError(source.name, NO_HEADER, 1)


def _opening_lines(source: Source) -> list[str]:
    return re.split(r"\r\n?|\n", source.head.decode(source.text_encoding, "replace"))[:TITLE_ROWS]


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def _records(source: Source, header: _Header) -> Generator[tuple[int, list[str]]]:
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
