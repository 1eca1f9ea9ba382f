"""Input rows as JSON Lines, a JSON array or one JSON object."""

import re
from collections.abc import Iterator
from itertools import islice

import msgspec

from cvelens.domain.errors import InputError
from cvelens.domain.vulnerability import Vulnerability
from cvelens.readers.rows import EXPECTED_COLUMNS, invalid_row, match_columns, read_row, read_rows
from cvelens.readers.source import Source

_MALFORMED = (msgspec.DecodeError, UnicodeError, RecursionError)


def is_json(source: Source) -> bool:
    """Prose can open with a bracket too: `[Security] ...`."""
    opens_like_json = re.match(r'\{\s*["}]|\[\s*(?:[\[{"\]]|$)', source.opening) is not None
    return opens_like_json or source.suffix in (".json", ".jsonl", ".ndjson")


def read_json(source: Source) -> Iterator[Vulnerability]:
    return _read_lines(source) if _has_a_row_a_line(source) else _read_document(source)


def _has_a_row_a_line(source: Source) -> bool:
    """An object after the first line that starts at the margin; pretty-printers indent theirs."""
    if source.suffix in (".jsonl", ".ndjson"):
        return True
    if source.opening.startswith("["):
        return False
    with source.text(source.unicode_encoding, "replace") as text:
        return any(line.startswith("{") for line in islice(filter(str.strip, text), 1, 4))


def _read_lines(source: Source) -> Iterator[Vulnerability]:
    # Undecodable bytes get as far as the JSON decoder, so that they spoil one row and not the file.
    with source.text(source.unicode_encoding, "surrogateescape") as text:
        for number, line in enumerate(text, 1):
            if line.isspace():
                continue
            try:
                yield read_row(msgspec.json.decode(line), source.name, "line", number)
            except _MALFORMED as error:
                yield invalid_row(_cause(error), source.name, "line", number)


def _read_document(source: Source) -> Iterator[Vulnerability]:
    with source.text(source.unicode_encoding, "surrogateescape") as text:
        content = text.read()
    try:
        document = msgspec.json.decode(content)
    except _MALFORMED as error:
        raise InputError(source.name, _cause(error), _line_of(error, content)) from error
    if isinstance(document, list):
        yield from read_rows(document, source.name)
    elif isinstance(document, dict) and match_columns(tuple(document)):
        yield read_row(document, source.name, "row", 1)
    else:
        raise InputError(source.name, f"unknown kind of JSON; expected rows with {EXPECTED_COLUMNS}", 1)


def _cause(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "JSON is nested too deeply"
    if isinstance(error, UnicodeError):
        return "JSON must be UTF-8; save it as that"
    return "JSON is cut short" if "truncated" in str(error) else re.sub(r" \(byte \d+\)", "", str(error))


def _line_of(error: Exception, content: str) -> int:
    if isinstance(error, UnicodeEncodeError):
        return content.count("\n", 0, error.start) + 1
    if byte := re.search(r"\(byte (\d+)\)", str(error)):
        return content.encode().count(b"\n", 0, int(byte[1])) + 1
    return content.rstrip().count("\n") + 1
