"""CSV, one row for each vulnerability."""

import csv
import io
from collections.abc import Iterable, Sequence
from itertools import batched
from typing import IO

from cvelens.domain.incomplete import Incomplete, causes_of
from cvelens.domain.report import Report
from cvelens.text.display import explain_cause
from cvelens.writers.formats import Layout
from cvelens.writers.rows import COLUMNS, Cell, as_rows

# Spreadsheets start a formula at these, and in some locales at their full-width forms.
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
_ROWS_AT_ONCE = 100


def write(parts: Iterable[Report], out: IO[bytes], layout: Layout) -> None:
    """Without a row to say what was incomplete, the header says so, in one more cell for each cause."""
    incomplete: list[Incomplete] = []
    has_rows = False
    for part in parts:
        incomplete += part.incomplete
        if part.results and not has_rows:
            has_rows = True
            out.write(encoded([COLUMNS]))
        out.writelines(map(encoded, batched(as_rows(part), _ROWS_AT_ONCE, strict=False)))
    if not has_rows:
        out.write(encoded([(*COLUMNS, *map(explain_cause, causes_of(incomplete)))]))


def encoded(rows: Iterable[Sequence[Cell]]) -> bytes:
    """Lines of CSV, in which no cell is a formula."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_as_plain_value, row) for row in rows)
    return text.getvalue().encode()


def _as_plain_value(cell: Cell) -> Cell:
    if isinstance(cell, bool):
        return "true" if cell else "false"
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
