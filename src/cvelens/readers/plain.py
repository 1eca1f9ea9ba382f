"""Plain text: a list of ids, one advisory, or one description a line."""

import re
from collections.abc import Iterator

from cvelens.domain.ids import public_id
from cvelens.domain.vulnerability import Vulnerability
from cvelens.readers.rows import read_row
from cvelens.readers.source import Source

_SUFFIXES = ("", ".txt", ".text", ".md", ".markdown", ".rst")


def is_plain(source: Source) -> bool:
    return (
        source.suffix in _SUFFIXES and "\0" not in source.opening and not source.opening.startswith("<?xml")
    )


def read_plain(source: Source) -> Iterator[Vulnerability]:
    with source.text(source.text_encoding) as stream:
        text = stream.read()
    ids = [public_id(word) for word in re.split(r"[,;\s]+", text) if word]
    if all(ids):
        yield from map(Vulnerability.of, ids)
    elif source.options.lines:
        for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
            if line.strip():
                yield read_row({"description": line.strip()}, source.name, "line", number)
    else:
        yield read_row({"description": text.strip()}, source.name, "line", 1)
