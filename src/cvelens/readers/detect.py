"""Choosing the reader for an input by its content."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from cvelens.domain.errors import InputError
from cvelens.domain.vulnerability import Vulnerability
from cvelens.readers import archives, delimited, json_input, plain, tables, workbook, xml_input
from cvelens.readers.source import ReadOptions, Source, open_source


class Reader(NamedTuple):
    name: str
    recognises: Callable[[Source], bool]
    read: Callable[[Source], Iterator[Vulnerability]]


# From the most distinctive format to the least.
READERS = (
    Reader("Parquet", tables.is_parquet, tables.read_parquet),
    Reader("XLSX", workbook.is_workbook, workbook.read_workbook),
    Reader("JSON", json_input.is_json, json_input.read_json),
    Reader("XML", xml_input.is_xml, xml_input.read_xml),
    Reader("a list of ids", plain.is_id_list, plain.read_id_list),
    Reader("CSV", delimited.is_delimited, delimited.read_delimited),
    Reader("plain text", plain.is_plain, plain.read_plain),
)


def read(
    origin: Path | IO[bytes], options: ReadOptions | None = None, name: str = "stdin"
) -> Iterator[Vulnerability]:
    """Every row of a file or folder, or of a stream called `name`. A file with only bad rows is an error."""
    for source in _files(origin, options or ReadOptions(), name):
        first_error, readable = None, False
        for row in _reader_for(source).read(source):
            first_error = first_error or row.error
            readable = readable or row.error is None
            yield row
        if first_error and not readable:
            raise InputError(first_error, "no row could be read")


def _files(origin: Path | IO[bytes], options: ReadOptions, name: str) -> Iterator[Source]:
    origins: Iterable[Path | IO[bytes]] = [origin]
    if isinstance(origin, Path) and origin.is_dir():
        origins = list(archives.files_in(origin))
        if not origins:
            raise InputError(origin, "the folder holds no files to read")
    for file in origins:
        with open_source(file, options, name) as source:
            yield from _unpacked(source, archives.Allowance(source), 0)


def _unpacked(source: Source, allowance: archives.Allowance, depth: int) -> Iterator[Source]:
    if archives.is_gzip(source):
        members = archives.gunzipped(source, allowance)
    elif archives.is_zip(source) and not workbook.is_workbook(source):
        members = archives.unzipped(source, allowance)
    else:
        yield source
        return
    if depth == archives.MAX_NESTING:
        raise InputError(source.name, f"archives are nested deeper than the limit of {archives.MAX_NESTING}")
    member = None
    for member in members:
        yield from _unpacked(member, allowance, depth + 1)
    if member is None:
        raise InputError(source.name, "the archive holds no files to read")


def _reader_for(source: Source) -> Reader:
    if not source.opening:
        raise InputError(source.name, "the input is empty", 1)
    for reader in READERS:
        if reader.recognises(source):
            return reader
    raise InputError(source.name, f"unknown format; expected {', '.join(r.name for r in READERS)}", 1)
