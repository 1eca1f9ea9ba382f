"""Input rows: which column means what, and how a row's cells become a Vulnerability."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from cvelens.domain.vulnerability import Vulnerability

MAX_DESCRIPTION_CHARS = 1_000_000

# Spellings of each column without case, spaces or punctuation. Of several, the earlier one is read.
_SPELLINGS = {
    "id": ("id", "cve", "cveid", "vulnerabilityid", "vulnid", "advisoryid"),
    "description": ("description", "desc", "details", "summary", "text", "title"),
    "cwe": ("cwe", "cwes", "cweid", "cweids"),
    "cvss": ("cvssvector", "cvss", "vector", "vectorstring"),
    "capec": ("capec", "capecid", "capecids"),
    "aliases": ("aliases", "alias"),
    "rejected": ("rejected", "withdrawn"),
}
_SUBJECTS = frozenset({"id", "description", "cwe", "cvss"})
_FALSE = frozenset({"", "false", "no", "n", "0", "none", "null"})
# Checking for `dict` first skips the slow abstract check.
_OBJECTS = (dict, Mapping)
EXPECTED_COLUMNS = "id, description, cwe or cvss"


@lru_cache(maxsize=256)
def match_columns(headers: tuple[str, ...]) -> dict[str, str]:
    """The header to read for each field; empty where no header says what the row is about."""
    plain = {re.sub(r"[\W_]", "", header.casefold()): header for header in reversed(headers)}
    columns = {
        field: plain[spelling]
        for field, spellings in _SPELLINGS.items()
        for spelling in reversed(spellings)
        if spelling in plain
    }
    return columns if _SUBJECTS & columns.keys() else {}


def read_row(row: object, origin: str, unit: str, number: int) -> Vulnerability:
    """The row that stands at `unit` `number` of `origin`, such as line 7. A bad one is invalid, not fatal."""
    if not isinstance(row, _OBJECTS):
        return invalid_row(f"expected an object with {EXPECTED_COLUMNS}", origin, unit, number)
    columns = match_columns(tuple(row))
    if not columns:
        return invalid_row(f"has no {EXPECTED_COLUMNS}", origin, unit, number)
    return read_cells({field: row[header] for field, header in columns.items()}, origin, unit, number)


def read_cells(cells: dict[str, Any], origin: str, unit: str, number: int) -> Vulnerability:
    """A row whose columns already have the fields' names."""
    try:
        for field, value in cells.items():
            if not isinstance(value, str):
                cells[field] = _as_text(field, value)
        if len(cells.get("description", "")) > MAX_DESCRIPTION_CHARS:
            raise ValueError(f"description is over the limit of {MAX_DESCRIPTION_CHARS:,} characters")
    except ValueError as error:
        name = cells.get("id")
        return invalid_row(str(error), origin, unit, number, name if isinstance(name, str) else None)
    aliases = cells.get("aliases")
    return Vulnerability.of(
        cells.get("id"),
        cells.get("description"),
        cells.get("cwe"),
        cells.get("cvss"),
        capec=cells.get("capec"),
        aliases=re.split(r"[,;|\s]+", aliases) if aliases else (),
        rejected="rejected" in cells and cells["rejected"].strip().lower() not in _FALSE,
        place=f"{origin}:{number}",
    )


def invalid_row(cause: str, origin: str, unit: str, number: int, id: str | None = None) -> Vulnerability:
    return Vulnerability.invalid(f"{origin}:{number}", f"{origin}, {unit} {number}: {cause}", id)


def read_rows(rows: Iterable[object], origin: str) -> Iterable[Vulnerability]:
    return (read_row(row, origin, "row", number) for number, row in enumerate(rows, 1))


def _as_text(field: str, value: object) -> str:
    # NaN is how pandas spells an empty cell.
    if value is None or value != value:
        return ""
    if field == "rejected" or (type(value) in (int, float) and field != "description"):
        return str(value).removesuffix(".0")
    if isinstance(value, list | tuple) and field not in ("id", "description"):
        return ", ".join(item if isinstance(item, str) else _as_text(field, item) for item in value)
    kind = {dict: "an object", list: "a list", bool: "true or false"}.get(type(value), "a number")
    raise ValueError(f"{field} must be text, not {kind}")
