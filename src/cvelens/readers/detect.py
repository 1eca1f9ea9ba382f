"""Choosing the reader for an input by its content."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from cvelens.domain.errors import InputError
from cvelens.domain.vulnerability import Row
from cvelens.readers import archives, delimited, json_input, plain, tables, workbook, xml_input
from cvelens.readers.source import Source


class Reader(NamedTuple):
    name: str
    recognises: Callable[[Source], bool]
    read: Callable[[Source], Iterator[Row]]


PLAIN_TEXT = Reader("plain text named .txt, .md or .patch", plain.is_plain, plain.read_plain)
# From the most distinctive format to the least.
READERS = (
    Reader("Parquet", tables.is_parquet, tables.read_parquet),
    Reader("XLSX", archives.is_workbook, workbook.read_workbook),
    Reader("JSON", json_input.is_json, json_input.read_json),
    Reader("XML", xml_input.is_xml, xml_input.read_xml),
    Reader("a list of ids", plain.is_id_list, plain.read_id_list),
    Reader("CSV", delimited.is_delimited, delimited.read_delimited),
    PLAIN_TEXT,
)


def reader_for(source: Source) -> Reader:
    if not source.opening:
        raise InputError(source.name, "the input is empty", 1)
    for reader in READERS:
        if reader.recognises(source):
            return reader
    raise InputError(source.name, f"unknown format; expected {', '.join(r.name for r in READERS)}", 1)
