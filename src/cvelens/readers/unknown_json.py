"""A JSON report of no known format: its CVEs are read where all of them can be, and else it is refused."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from cvelens.domain.errors import InputError
from cvelens.domain.incomplete import Cause, Incomplete
from cvelens.domain.vulnerability import Finding, Row, Vulnerability
from cvelens.readers.columns import match_columns
from cvelens.readers.cve_values import CveValue, cve_values, is_about_others
from cvelens.readers.merging import names_of
from cvelens.readers.rows import read_cells

_ADVICE = "export the report as SARIF, CycloneDX or CSV"
# Of an unknown tool's members, these mean what they seem to. `status: fixed` may only say that a fix exists.
_SAFE_FIELDS = frozenset(
    {"id", "cve", "description", "title", "cwe", "cvss", "severity", "package", "version"}
)

Path = tuple[str, ...]
"""A series of member names. Lists along the way are passed through."""


def read_unknown(document: dict[str, Any], origin: str, number: int) -> list[Row]:
    """Each listed finding as an open one, and a notice that the rest was not read. No rows without CVEs."""
    if not any(cve_values(document)):
        return []
    paths = sorted(_paths_of_findings(document))
    entries = [
        entry for path in paths for entry in _objects_at(document, path) if _describes_a_finding(entry)
    ]
    rows = [_row(entry, origin, number, place) for place, entry in enumerate(entries, 1)]
    read = {name for row in rows for name in names_of(row)}
    for value in cve_values(document, even_of_others=True):
        if not read.issuperset(value.cves):
            raise unread(value, origin, "unknown kind of JSON")
    where = ", ".join(map(".".join, paths))
    message = (
        f"an unknown kind of report, of which only the findings in {where[:200]!r} were read, all as open"
    )
    return [*rows, Incomplete(Cause.SCAN, f"{origin}: {message}; {_ADVICE}")]


def unread(value: CveValue, origin: str, cause: str) -> InputError:
    path = ".".join(value.path)[:200]
    return InputError(origin, f"{cause}: the CVE ids in {path!r} cannot be read as findings; {_ADVICE}")


def _paths_of_findings(value: object, path: Path = (), *, in_list: bool = False) -> set[Path]:
    """Where the innermost objects stand that are within some list, describe a finding and hold a CVE."""
    if isinstance(value, list):
        return {found for item in value for found in _paths_of_findings(item, path, in_list=True)}
    if not isinstance(value, dict):
        return set()
    inner = {
        found
        for name, member in value.items()
        if not is_about_others(name)
        for found in _paths_of_findings(member, (*path, name), in_list=in_list)
    }
    is_finding = not inner and in_list and _describes_a_finding(value) and any(cve_values(value))
    return {path} if is_finding else inner


def _objects_at(value: object, path: Path) -> Iterator[dict[str, Any]]:
    if isinstance(value, list):
        for item in value:
            yield from _objects_at(item, path)
    elif isinstance(value, dict):
        yield from _objects_at(value.get(path[0]), path[1:]) if path else [value]


def _describes_a_finding(item: dict[str, Any]) -> bool:
    return not {"description", "severity"}.isdisjoint(match_columns(tuple(item)))


def _row(entry: Mapping[str, Any], origin: str, number: int, place: int) -> Vulnerability:
    columns = {
        field: member
        for field, member in match_columns(tuple(entry)).items()
        if field in _SAFE_FIELDS and isinstance(entry[member], str)
    }
    row = read_cells(entry, columns, origin, "entry", place)
    name = f"{origin}:{number}.{place}" if row.anonymous else row.id
    return replace(row, id=name, findings=row.findings or (Finding(),), issued=True)
