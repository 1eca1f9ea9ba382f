"""A row of the user's own, from a table, a JSON object or a Python dict, as a Vulnerability."""

import re
from collections.abc import Mapping
from typing import Any

from cvelens.domain.ids import TYPED_CVE, is_cve, is_published, public_id
from cvelens.domain.vulnerability import Finding, Vulnerability, is_rejection
from cvelens.readers.columns import (
    EXPECTED_COLUMNS,
    FINDING_FIELDS,
    Chosen,
    bare_name,
    has_subject,
    match_columns,
)
from cvelens.readers.cve_values import (
    CveValue,
    cve_values,
    holds_prose,
    holds_titles,
    is_about_others,
    named_cves,
    split_id,
    subject_cves,
)
from cvelens.readers.row_finding import FLAGS, OCCURRENCE_FIELDS, occurrence
from cvelens.readers.words import is_placeholder
from cvelens.text.display import encodable

MAX_DESCRIPTION_CHARS = 1_000_000

# A row of a feed, with only these fields, needs no search for findings or for further CVEs.
_FEED_FIELDS = frozenset({"id", "description", "cwe", "cvss"})
_ID_FIELDS = ("id", "cve", "aliases")
_TEXT_AND_ID_FIELDS = ("description", *_ID_FIELDS)
# A value of another type than text spoils the row in these fields, and is passed over in the rest.
_STRICT_FIELDS = frozenset({"id", "description", "cwe", "cvss", "capec", "aliases"})
_TIDY_ID = re.compile(r"CVE-[0-9]{4}-[0-9]{4,9}|(?!.*(?:CVE|GHSA))[A-Z0-9-]{0,25}[0-9]").fullmatch
_PROSE = re.compile(r"(?!(?i:rejected |cve))\w++\W++\w++\W++\w").match
_CVE_WITHOUT_PREFIX = re.compile(r"(?:^|(?<=[,;|\s]))(?<!cve )(?=(?:19|20)\d\d-\d{4,9}(?:$|[,;|\s]))", re.I)
_GHSA = re.compile(r"GHSA(?:-[0-9a-z]{4}){3}", re.IGNORECASE)
# Checking for `dict` first skips the slow abstract check.
_OBJECTS = (dict, Mapping)


def read_row(row: object, origin: str, unit: str, number: int, chosen: Chosen = ()) -> Vulnerability:
    """The row that stands at `unit` `number` of `origin`, such as line 7. A bad one is invalid, not fatal."""
    if not isinstance(row, _OBJECTS):
        return invalid_row(f"expected an object with {EXPECTED_COLUMNS}", origin, unit, number)
    row = {header: encodable(value) for header, value in row.items() if isinstance(header, str)}
    columns = match_columns(tuple(row), chosen)
    read = read_cells(row, columns, origin, unit, number)
    if read.anonymous and not has_subject(columns):
        return invalid_row(f"has no {EXPECTED_COLUMNS}", origin, unit, number)
    return read


def read_cells(
    row: Mapping[str, Any], columns: Mapping[str, str], origin: str, unit: str, number: int
) -> Vulnerability:
    """`row` holds each cell under its header, and `columns` gives the header of each field."""
    cells = {field: row[header] for field, header in columns.items()}
    if len(row) == 2 and is_tidy(cells.get("id"), cells.get("description")):
        return Vulnerability(cells["id"], cells["description"])
    try:
        return _vulnerability(row, columns, cells, f"{origin}:{number}")
    except (ValueError, RecursionError) as error:
        cause = str(error) if isinstance(error, ValueError) else "the row is nested too deeply"
        name = cells.get("id")
        return invalid_row(cause, origin, unit, number, name if isinstance(name, str) else None)


def _vulnerability(
    row: Mapping[str, Any], columns: Mapping[str, str], cells: dict[str, Any], place: str
) -> Vulnerability:
    """`cells` are those of the row's known columns, by field."""
    for field, cell in cells.items():
        if not isinstance(cell, str):
            cells[field] = _as_text(field, cell)
    description = cells.get("description", "")
    if len(description) > MAX_DESCRIPTION_CHARS:
        raise ValueError(f"description is over the limit of {MAX_DESCRIPTION_CHARS:,} characters")
    is_from_a_feed = len(row) == len(cells) and cells.keys() <= _FEED_FIELDS
    if is_from_a_feed and is_cve(cells.get("id", "")) and _PROSE(description):
        return Vulnerability.of(cells["id"], description, cells.get("cwe"), cells.get("cvss"))
    if "title" in cells and is_placeholder(description):
        description = cells["title"]
    name, cves, aliases = _ids(cells, columns)
    for value in _cves_elsewhere(row, columns, has_cve=bool(cves)):
        cves += value.cves
        if value.alone and value.path == (columns.get("description"),):
            description = ""
        if value.holder is not row and "state" in match_columns(tuple(map(str, value.holder))):
            # The row's state is not that of a finding nested in it.
            cells = {field: cell for field, cell in cells.items() if field not in ("state", *FLAGS)}
    if not (cves or aliases) and (advisory := _advisory_elsewhere(row, name)):
        aliases = [advisory]
    findings: tuple[Finding, ...] = ()
    rejected = False
    if not OCCURRENCE_FIELDS.isdisjoint(cells):
        is_ticket = bool(name and cves and not public_id(name))
        findings, rejected = occurrence(cells, columns, is_ticket=is_ticket)
        if findings and not cves:
            cves = _cves_in_words(row, description, name)
        if findings and (is_ticket or cells.get("state")) and is_rejection(description):
            # It tells why the ticket was turned down, and must not pass for the CVE's record.
            description = ""
    return Vulnerability.of(
        name or next(iter(cves), None),
        description,
        cells.get("cwe"),
        cells.get("cvss"),
        capec=cells.get("capec"),
        aliases=(cves if name else cves[1:]) + aliases,
        findings=findings,
        rejected=rejected,
        place=place,
    )


def is_tidy(name: Any, text: Any) -> bool:
    """Whether an id and a description need no cleaning. Most do not, and take a quarter of the time."""
    return bool(
        type(name) is type(text) is str
        and _TIDY_ID(name)
        and _PROSE(text)
        and len(text) <= MAX_DESCRIPTION_CHARS
    )


def invalid_row(cause: str, origin: str, unit: str, number: int, id: str | None = None) -> Vulnerability:
    return Vulnerability.invalid(f"{origin}:{number}", f"{origin}, {unit} {number}: {cause}", id)


def _ids(cells: Mapping[str, str], columns: Mapping[str, str]) -> tuple[str, list[str], list[str]]:
    """From the columns of ids: the row's id unless that is a CVE, its CVEs, and its other aliases."""
    name = ""
    cves: list[str] = []
    aliases: list[str] = []
    for field in _ID_FIELDS:
        if field not in cells or is_placeholder(cell := cells[field].strip()):
            continue
        if is_cve(cell):
            cves.append(cell)
            continue
        if "cve" in columns[field].lower():
            cell = _CVE_WITHOUT_PREFIX.sub("CVE-", cell)
        own, listed = split_id(public_id(cell) or cell)
        cves += listed
        if field == "id":
            decorated = _GHSA.match(own)
            name = decorated[0] if decorated else own
        elif field == "cve":
            aliases += filter(None, [public_id(cell), *_GHSA.findall(cell)])
        else:
            words = re.split(r"[,;|\s]+", TYPED_CVE.sub(" ", cell))
            aliases += (
                word for word in (word.strip("[]()'\"") for word in words) if not is_placeholder(word)
            )
    return name, cves, aliases


def _cves_elsewhere(row: Mapping[str, Any], columns: Mapping[str, str], *, has_cve: bool) -> list[CveValue]:
    """The CVEs that a row holds outside its columns of ids.

    A title, or a note that is only an id, tells which CVE a row is about where nothing else does. A row
    that has its CVE gains only those that another column lists.
    """
    read = [columns.get(field) for field in (_TEXT_AND_ID_FIELDS if has_cve else _ID_FIELDS)]
    # This spares most rows the search.
    rest = {
        header: value
        for header, value in row.items()
        if (header not in read and "cve" in value.lower() if type(value) is str else _is_nested(value))
        or "CVE-" in header
    }
    if not rest:
        return []
    if "id" not in columns:
        # With no other id, a row's "Reference" is its own.
        rest = {"id" if bare_name(header) == "reference" else header: value for header, value in rest.items()}
    values = [value._replace(holder=row) if value.holder is rest else value for value in cve_values(rest)]
    listed = [value for value in values if value.alone and not holds_prose(value.path[-1])]
    if has_cve or listed:
        return listed
    places = [columns.get(field) for field in FINDING_FIELDS]
    return [value for value in values if value.alone or value.path[0] not in places]


def _cves_in_words(row: Mapping[str, Any], description: str, name: str) -> list[str]:
    """The CVEs of a finding that lists none: those that its title is about, or else its description."""
    if is_published(name):
        # An advisory's sentences are about the advisory, and the CVEs in them are other flaws.
        return named_cves(description)
    titles = (cell for header, cell in row.items() if type(cell) is str and holds_titles(header))
    return next(filter(None, map(subject_cves, (*titles, description))), [])


def _is_nested(value: object) -> bool:
    return value is not None and type(value) not in (int, float, bool)


def _advisory_elsewhere(row: Mapping[str, Any], name: str) -> str | None:
    """The GHSA id that is a whole cell of a row without a public id. Scanners put it in a CVE's place."""
    cells = (cell for header, cell in row.items() if type(cell) is str and not is_about_others(header))
    return None if public_id(name) else next(filter(_GHSA.fullmatch, cells), None)


def _as_text(field: str, value: Any) -> str:
    if hasattr(value, "tolist"):
        value = value.tolist()
    # pandas spells an empty cell as NaN, NaT or NA, none of which equals itself.
    if value is None or (value != value) is not False:
        return ""
    if type(value) in (int, float) and field != "description":
        return str(value).removesuffix(".0")
    if field in FLAGS:
        return str(value)
    if field in _ID_FIELDS and isinstance(value, dict | list | tuple) and any(cve_values({field: value})):
        is_flat = field != "id" and not isinstance(value, dict) and all(type(item) is str for item in value)
        # Nested CVEs are read with the row's other nested values.
        return ", ".join(value) if is_flat else ""
    if isinstance(value, list | tuple) and field not in ("id", "description"):
        return ", ".join(item if isinstance(item, str) else _as_text(field, item) for item in value)
    if field not in _STRICT_FIELDS:
        return ""
    kind = {dict: "an object", list: "a list", bool: "true or false"}.get(type(value), "a number")
    raise ValueError(f"{field} must be text, not {kind}")
