"""Inputs as a Python program passes them."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from os import PathLike
from pathlib import Path

from msgspec.structs import replace

from cvelens.domain.asset import Asset
from cvelens.domain.files import NamedFile
from cvelens.domain.ids import is_cve, public_id
from cvelens.domain.incomplete import Incomplete
from cvelens.domain.vulnerability import Row, Vulnerability
from cvelens.readers.files import read
from cvelens.readers.rows import read_row
from cvelens.readers.source import ReadOptions

type Input = "str | PathLike[str] | NamedFile | Mapping[str, object] | Row | Iterable[Input]"


def read_values(value: object, options: ReadOptions | None = None) -> Iterator[Row]:
    """The rows of any `Input`, or of a data frame or Series.

    A string is an id or a description and never a path, so that text from elsewhere cannot open files.
    """
    return _read(value, options or ReadOptions(), count(1))


def _read(value: object, options: ReadOptions, numbers: Iterator[int]) -> Iterator[Row]:
    if isinstance(value, Vulnerability | Incomplete | Asset):
        yield value
    elif isinstance(value, PathLike):
        yield from read(Path(value), options)
    elif isinstance(value, NamedFile):
        yield from read(value.file, options, value.name)
    elif isinstance(value, str):
        yield read_row({"id" if public_id(value) else "description": value}, "input", "item", next(numbers))
    elif hasattr(value, "to_list") and not hasattr(value, "columns"):
        yield from _read_series(value.to_list(), options, numbers)
    elif hasattr(value, "__arrow_c_stream__"):
        from cvelens.readers.tables import read_table

        scope = f"table {id(value)}"
        rows = read_table(value, "table", options.columns)
        yield from (row if row.anonymous or is_cve(row.id) else replace(row, scope=scope) for row in rows)
    elif isinstance(value, Iterable) and not isinstance(value, Mapping | bytes):
        for item in value:
            yield from _read(item, options, numbers)
    else:
        yield read_row(value, "input", "item", next(numbers), options.columns)


def _read_series(items: list[object], options: ReadOptions, numbers: Iterator[int]) -> Iterator[Row]:
    """A pandas or Polars Series of ids or descriptions. A missing item is a row with nothing in it."""
    for item in items:
        yield from _read(
            item if isinstance(item, str | Mapping | list) else {"description": item}, options, numbers
        )
