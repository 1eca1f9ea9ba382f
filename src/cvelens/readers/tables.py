"""Input rows in Parquet files and Arrow-compatible tables."""

from collections.abc import Iterator
from itertools import count, repeat
from typing import Any

from cvelens.domain.errors import InputError
from cvelens.domain.vulnerability import Vulnerability
from cvelens.readers.columns import EXPECTED_COLUMNS, Chosen, match_columns, require_columns
from cvelens.readers.rows import read_cells
from cvelens.readers.source import Source


def is_parquet(source: Source) -> bool:
    return source.head.startswith(b"PAR1")


def read_parquet(source: Source) -> Iterator[Vulnerability]:
    import polars as pl

    try:
        table = pl.read_parquet(source.rewound())
    except pl.exceptions.PolarsError as error:
        raise InputError(source.name, f"damaged Parquet ({str(error).splitlines()[0]})") from error
    return read_table(table, source.name, source.options.columns)


def read_table(arrow: Any, origin: str, chosen: Chosen = ()) -> Iterator[Vulnerability]:
    """Rows of whatever exports an Arrow stream."""
    import polars as pl

    table = pl.DataFrame(arrow)
    require_columns(chosen, table.columns, origin)
    columns = match_columns(tuple(table.columns), chosen)
    if not columns:
        raise InputError(origin, f"no column named {EXPECTED_COLUMNS}")
    rows = pl.DataFrame({field: table[header] for field, header in columns.items()}).iter_rows(named=True)
    return map(read_cells, rows, repeat(origin), repeat("row"), count(1))
