"""Input rows in Parquet files and Arrow-compatible tables."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

from cvelens.domain.errors import InputError
from cvelens.domain.vulnerability import Vulnerability
from cvelens.readers.columns import EXPECTED_COLUMNS, Chosen, has_subject, match_columns, require_columns
from cvelens.readers.rows import is_tidy, read_cells
from cvelens.readers.source import Source

if TYPE_CHECKING:
    import polars as pl

_SLICE = 4096


def is_parquet(source: Source) -> bool:
    return source.head.startswith(b"PAR1")


def read_parquet(source: Source) -> Iterator[Vulnerability]:
    import polars as pl

    try:
        table = pl.read_parquet(source.rewound())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(source.name, f"damaged Parquet ({str(error).splitlines()[0]})") from error
    return read_table(table, source.name, source.options.columns)


def read_table(table: Any, origin: str, chosen: Chosen = ()) -> Iterator[Vulnerability]:
    """One row for each row of a pandas or Polars frame, or of whatever else exports an Arrow stream."""
    if is_pandas(table):
        # Arrow needs one type to a column, and pandas does not.
        headers = tuple(map(str, table.columns))
        columns = _columns(headers, origin, chosen)
        cells = (table.iloc[:, place].tolist() for place in range(len(headers)))
        return _read_rows(zip(*cells, strict=True), headers, columns, origin)
    import polars as pl

    frame = pl.DataFrame(table)
    columns = _columns(tuple(frame.columns), origin, chosen)
    wanted = [column for column in frame if column.name in columns.values() or _may_hold_cves(column)]
    parts = pl.DataFrame(wanted).iter_slices(_SLICE)
    rows = chain.from_iterable(zip(*(column.to_list() for column in part), strict=True) for part in parts)
    return _read_rows(rows, tuple(column.name for column in wanted), columns, origin)


def is_pandas(value: object) -> bool:
    return hasattr(value, "iloc") and hasattr(value, "columns")


def _columns(headers: tuple[str, ...], origin: str, chosen: Chosen) -> dict[str, str]:
    require_columns(chosen, headers, origin)
    columns = match_columns(headers, chosen)
    if not has_subject(columns):
        raise InputError(origin, f"no column named {EXPECTED_COLUMNS}")
    return columns


def _may_hold_cves(column: pl.Series) -> bool:
    import polars as pl

    if column.dtype == pl.List(pl.String):
        column = column.list.join(" ")
    if column.dtype in (pl.String, pl.Categorical, pl.Enum) and "CVE" not in column.name:
        return bool(column.cast(pl.String).str.contains("(?i)cve").any())
    return column.dtype.is_nested() or "CVE" in column.name


def _read_rows(
    rows: Iterable[tuple[Any, ...]], headers: tuple[str, ...], columns: dict[str, str], origin: str
) -> Iterator[Vulnerability]:
    is_id_and_text = headers == (columns.get("id"), columns.get("description"))
    for number, cells in enumerate(rows, 1):
        if is_id_and_text and is_tidy(*cells):
            yield Vulnerability(*cells)
        else:
            yield read_cells(dict(zip(headers, cells, strict=True)), columns, origin, "row", number)
