"""CSV, one row for each vulnerability."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import IO

from cvelens.domain.report import Report
from cvelens.writers.formats import Layout
from cvelens.writers.rows import COLUMNS, Cell, as_row

# Spreadsheets start a formula at these, and in some locales at their full-width forms.
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def write(parts: Iterable[Report], out: IO[bytes], layout: Layout) -> None:
    out.write(_encoded([COLUMNS]))
    for part in parts:
        out.write(_encoded(as_row(result, part.catalogue) for result in part))


def _encoded(rows: Iterable[Sequence[Cell]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_as_plain_value, row) for row in rows)
    return text.getvalue().encode()


def _as_plain_value(cell: Cell) -> Cell:
    if isinstance(cell, bool):
        return "true" if cell else "false"
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
