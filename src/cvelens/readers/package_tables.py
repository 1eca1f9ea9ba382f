"""The tables that scanners of packages and clouds export. A row is read by a layout, as JSON would be."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from cvelens.domain.errors import InputError
from cvelens.domain.incomplete import Incomplete
from cvelens.domain.vulnerability import Row, Vulnerability
from cvelens.readers.columns import FINDING_FIELDS, Chosen, bare_name
from cvelens.readers.cve_values import is_about_others
from cvelens.readers.findings import issued_by
from cvelens.readers.layout import Level
from cvelens.readers.node import Node
from cvelens.readers.reports import dependency_check, prisma, wiz
from cvelens.readers.rows import invalid_row
from cvelens.readers.source import in_file
from cvelens.readers.words import is_placeholder


class Table(NamedTuple):
    scanner: str
    headers: str
    """Those that tell it apart, spelled as by `bare_name`. The layout's paths are spelled so too."""
    layout: Level


_TABLES = (
    Table("Prisma Cloud", "cveid fixstatus packageversion", prisma.TABLE_ROW),
    Table("Prisma Cloud", "cveid complianceid", prisma.TABLE_ROW),
    Table("Wiz", "name detailedname", wiz.FINDING_ROW),
    Table("Wiz", "name wizurl findingstatus", wiz.FINDING_ROW),
    Table("Wiz", "title issueid controlid", wiz.ISSUE_ROW),
    Table("Dependency-Check", "dependencyname cve vulnerability", dependency_check.TABLE_ROW),
)


def table_of(headers: Iterable[str]) -> Table | None:
    present = set(map(bare_name, headers))
    return next((table for table in _TABLES if present.issuperset(table.headers.split())), None)


def read_packages(
    table: Table,
    headers: Sequence[str],
    records: Iterable[tuple[int, list[str]]],
    origin: str,
    unit: str,
    chosen: Chosen,
) -> Iterator[Row]:
    places = {bare_name(header): place for place, header in enumerate(headers) if not is_about_others(header)}
    number, is_short = 0, False
    for number, cells in records:
        is_short = len(cells) < len(headers)
        texts = [cell.strip() for cell in cells] + [""] * (len(headers) - len(cells))
        if any(texts[len(headers) :]):
            cause = f"{len(cells)} cells under {len(headers)} headers; quote text that holds the separator"
            yield invalid_row(cause, origin, unit, number)
        record = {
            name: "" if is_placeholder(texts[place]) else texts[place] for name, place in places.items()
        }
        for row in table.layout.read(Node(record), _chosen_fields(chosen, record)):
            if isinstance(row, Vulnerability) and row.error:
                yield invalid_row(row.error, origin, unit, number)
            elif isinstance(row, Vulnerability):
                yield issued_by(table.scanner, row)
            else:
                yield in_file(origin, row) if isinstance(row, Incomplete) else row
    if is_short:
        raise InputError(origin, "the last row is cut short", number)


def _chosen_fields(chosen: Chosen, record: dict[str, str]) -> dict[str, object]:
    """The fields that `--column` takes from other columns. One that the table lacks is no error."""
    fields: dict[str, object] = {}
    for field, header in chosen:
        if not (cell := record.get(bare_name(header))):
            continue
        if field in ("cwe", "cvss", "aliases"):
            fields[field] = [cell]
        elif field in ("id", "cve", "description", "state", *FINDING_FIELDS):
            fields["id" if field == "cve" else field] = cell
    return fields
