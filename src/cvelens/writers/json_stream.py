"""Writing a JSON document whose arrays are too long to hold."""

from collections.abc import Iterable, Iterator
from typing import IO

import msgspec


def write_object(out: IO[bytes], fields: Iterable[tuple[str, object]]) -> None:
    """A value that is an iterator becomes an array, and is used up before the next field is asked for."""
    opening = b"{"
    for name, value in fields:
        out.write(opening + msgspec.json.encode(name) + b":")
        if isinstance(value, Iterator):
            write_array(out, value)
        else:
            out.write(msgspec.json.encode(value))
        opening = b","
    out.write(b"}\n")


def write_array(out: IO[bytes], items: Iterable[object]) -> None:
    """One item a line."""
    encode, separator = msgspec.json.Encoder().encode, b"\n"
    out.write(b"[")
    for item in items:
        out.write(separator + encode(item))
        separator = b",\n"
    out.write(b"\n]")
