"""Choosing the reader for an input by its content."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from cvelens.domain.errors import InputError
from cvelens.domain.vulnerability import Vulnerability
from cvelens.readers import delimited, json_rows, plain, tables
from cvelens.readers.source import ReadOptions, Source, open_source


class Reader(NamedTuple):
    name: str
    recognises: Callable[[Source], bool]
    read: Callable[[Source], Iterator[Vulnerability]]


# From the most distinctive format to the least.
READERS = (
    Reader("Parquet", tables.is_parquet, tables.read_parquet),
    Reader("JSON", json_rows.is_json, json_rows.read_json),
    Reader("CSV", delimited.is_delimited, delimited.read_delimited),
    Reader("plain text", plain.is_plain, plain.read_plain),
)


def read(
    origin: Path | IO[bytes], options: ReadOptions | None = None, name: str = "stdin"
) -> Iterator[Vulnerability]:
    """Every row of a file, or of a stream called `name`. An input with only bad rows is an error."""
    with open_source(origin, options or ReadOptions(), name) as source:
        first_error, readable = None, False
        for row in _reader_for(source).read(source):
            first_error = first_error or row.error
            readable = readable or row.error is None
            yield row
        if first_error and not readable:
            raise InputError(first_error, "no row could be read")


def _reader_for(source: Source) -> Reader:
    if not source.opening:
        raise InputError(source.name, "the input is empty", 1)
    for reader in READERS:
        if reader.recognises(source):
            return reader
    raise InputError(source.name, f"unknown format; expected {', '.join(r.name for r in READERS)}", 1)
