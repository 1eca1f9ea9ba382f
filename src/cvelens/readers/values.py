"""Inputs as a Python program passes them."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from cvelens.domain.ids import public_id
from cvelens.domain.vulnerability import Vulnerability
from cvelens.readers.files import read
from cvelens.readers.rows import read_row

Input: TypeAlias = "str | PathLike[str] | Mapping[str, object] | Vulnerability | Iterable[Input]"


def read_values(value: object, numbers: Iterator[int] | None = None) -> Iterator[Vulnerability]:
    """A string is an id or a description, and never a path: text from elsewhere must not open files."""
    numbers = numbers or count(1)
    if isinstance(value, Vulnerability):
        yield value
    elif isinstance(value, PathLike):
        yield from read(Path(value))
    elif isinstance(value, str):
        yield read_row({"id" if public_id(value) else "description": value}, "input", "item", next(numbers))
    elif hasattr(value, "__arrow_c_stream__"):
        from cvelens.readers.tables import read_table

        yield from read_table(value, "table")
    elif isinstance(value, Iterable) and not isinstance(value, Mapping | bytes):
        for item in value:
            yield from read_values(item, numbers)
    else:
        yield read_row(value, "input", "item", next(numbers))
