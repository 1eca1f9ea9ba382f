"""Input rows: how a row's cells become a Vulnerability."""

import re
from collections.abc import Mapping
from typing import Any

from cvelens.domain.ids import cves_in, public_id
from cvelens.domain.vulnerability import Finding, FindingState, Vulnerability
from cvelens.readers.columns import EXPECTED_COLUMNS, FINDING_FIELDS, match_columns
from cvelens.readers.findings import finding, state_of
from cvelens.text.display import encodable

MAX_DESCRIPTION_CHARS = 1_000_000

_FALSE = frozenset({"", "false", "no", "n", "0", "none", "null", "nat"})
_REJECTED = frozenset({"rejected", "reject", "withdrawn"})
_CONTEXT = frozenset({"cve", "title", "state", *FINDING_FIELDS})
_ONE_ID_CHARS = len("CVE-2000-0001,CVE-2000-0002") - 1
_TIDY_ID = re.compile(r"CVE-[0-9]{4}-[0-9]{4,9}|(?!CVE|GHSA)[A-Z0-9-]{1,26}").fullmatch
_PROSE = re.compile(r"(?!(?i:rejected ))\w++\W++\w++\W++\w").match
# Checking for `dict` first skips the slow abstract check.
_OBJECTS = (dict, Mapping)


def read_row(row: object, origin: str, unit: str, number: int) -> Vulnerability:
    """The row that stands at `unit` `number` of `origin`, such as line 7. A bad one is invalid, not fatal."""
    if not isinstance(row, _OBJECTS):
        return invalid_row(f"expected an object with {EXPECTED_COLUMNS}", origin, unit, number)
    columns = match_columns(tuple(key for key in row if isinstance(key, str)))
    if not columns:
        return invalid_row(f"has no {EXPECTED_COLUMNS}", origin, unit, number)
    return read_cells(
        {field: encodable(row[header]) for field, header in columns.items()}, origin, unit, number
    )


def read_cells(cells: dict[str, Any], origin: str, unit: str, number: int) -> Vulnerability:
    """A row whose columns already have the fields' names."""
    if len(cells) == 2 and needs_no_reading(name := cells.get("id"), text := cells.get("description")):
        return Vulnerability(name, text)  # type: ignore[arg-type]
    try:
        for field, value in cells.items():
            if not isinstance(value, str):
                cells[field] = _as_text(field, value)
        findings = () if _CONTEXT.isdisjoint(cells) else _apply_context(cells)
        if len(cells.get("description", "")) > MAX_DESCRIPTION_CHARS:
            raise ValueError(f"description is over the limit of {MAX_DESCRIPTION_CHARS:,} characters")
    except ValueError as error:
        name = cells.get("id")
        return invalid_row(str(error), origin, unit, number, name if isinstance(name, str) else None)
    name, aliases = cells.get("id"), cells.get("aliases")
    if name and len(name) > _ONE_ID_CHARS and len(cves := cves_in(name)) > 1:
        name, aliases = cves[0], f"{','.join(cves)},{aliases or ''}"
    return Vulnerability.of(
        name,
        cells.get("description"),
        cells.get("cwe"),
        cells.get("cvss"),
        capec=cells.get("capec"),
        aliases=re.split(r"[,;|\s]+", aliases) if aliases else (),
        findings=findings,
        rejected="rejected" in cells and cells["rejected"].strip().lower() not in _FALSE,
        place=f"{origin}:{number}",
    )


def needs_no_reading(name: Any, text: Any) -> bool:
    """Most rows are a tidy id and prose. They take a quarter of the time this way."""
    return bool(
        type(name) is type(text) is str
        and _TIDY_ID(name)
        and _PROSE(text)
        and len(text) <= MAX_DESCRIPTION_CHARS
    )


def invalid_row(cause: str, origin: str, unit: str, number: int, id: str | None = None) -> Vulnerability:
    return Vulnerability.invalid(f"{origin}:{number}", f"{origin}, {unit} {number}: {cause}", id)


def _apply_context(cells: dict[str, str]) -> tuple[Finding, ...]:
    """Fold the columns that qualify others into them, and give the finding that the row describes."""
    if cves := cves_in(cells.get("cve", "")) or list(filter(None, [public_id(cells.get("cve", ""))])):
        cells["aliases"] = ",".join([*cves, cells.get("aliases", "")])
    if "title" in cells and not cells["description"].strip():
        cells["description"] = cells["title"]
    state = cells.get("state", "")
    if state.strip().lower() in _REJECTED:
        cells["rejected"] = "yes"
    if not (cells.get("asset") or cells.get("package")) and state_of(state) is FindingState.AFFECTED:
        return ()
    return (finding(**{field: cells.get(field, "") for field in FINDING_FIELDS}, state=state),)


def _as_text(field: str, value: object) -> str:
    # NaN is how pandas spells an empty cell.
    if value is None or value != value:
        return ""
    if field == "rejected" or (type(value) in (int, float) and field != "description"):
        return str(value).removesuffix(".0")
    if isinstance(value, list | tuple) and field not in ("id", "description"):
        return ", ".join(item if isinstance(item, str) else _as_text(field, item) for item in value)
    if field in _CONTEXT:
        return ""
    kind = {dict: "an object", list: "a list", bool: "true or false"}.get(type(value), "a number")
    raise ValueError(f"{field} must be text, not {kind}")
