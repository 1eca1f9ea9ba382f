"""The tables that network scanners export. One reader serves them all, given each one's columns."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from cvelens.domain.cvss import parse_cvss
from cvelens.domain.errors import InputError
from cvelens.domain.ids import TYPED_CVE
from cvelens.domain.vulnerability import Vulnerability
from cvelens.readers.columns import Chosen, bare_name
from cvelens.readers.cve_values import is_about_others, listed_cves
from cvelens.readers.network_checks import NESSUS, OPENVAS, QUALYS, RAPID7, Scanner, read_check
from cvelens.readers.rows import invalid_row
from cvelens.readers.words import is_placeholder

# The field of a scanner's table that `--column` sets, where it has another name than in the user's own.
_OWN_FIELDS = {"id": "cves", "cve": "cves", "description": "text", "location": "port"}
_RAPID7_HEADERS = {"vulnerabilitycveids", "vulnerabilitytestresultcode"}


def scanner_of(headers: Iterable[str]) -> Scanner | None:
    """The scanner whose headers these are: it takes a check's id, beside a title or CVEs."""
    present = set(map(bare_name, headers))
    # A bare `Plugin` can also be a column of a WordPress inventory.
    if "pluginname" not in present:
        present.discard("plugin")
    for scanner in (NESSUS, QUALYS, OPENVAS):
        check, title, cves = (present & set(scanner.columns[f].split()) for f in ("check", "title", "cves"))
        if check and (title or cves):
            return scanner
    # Many other tables have a `Vulnerability ID` too.
    is_rapid7 = present & _RAPID7_HEADERS or present >= {"assetipaddress", "vulnerabilityseveritylevel"}
    return RAPID7 if is_rapid7 and "vulnerabilityid" in present else None


def read_scan(
    scanner: Scanner,
    headers: Sequence[str],
    records: Iterable[tuple[int, list[str]]],
    origin: str,
    unit: str,
    chosen: Chosen,
) -> Iterator[Vulnerability]:
    rows = _rows(scanner, _places(scanner, headers, chosen), headers, records, origin)
    # Nessus repeats a check on a row for each of its CVEs.
    for row, group in groupby(rows, lambda numbered: numbered[1] | {"cves": ""}):
        numbers, cells = zip(*((number, full.get("cves", "")) for number, full in group), strict=True)
        if re.fullmatch(scanner.check_id, row.get("check", "")) or any(map(listed_cves, cells)):
            for cves in cells if len(set(cells)) == 1 else [",".join(cells)]:
                yield from read_check(scanner, row | {"cves": cves})
        # Qualys also lists the hosts where it found nothing.
        elif any(cells) or row.keys() & {"check", "title"}:
            yield from (invalid_row("the row has no valid id of a check", origin, unit, n) for n in numbers)


def _places(scanner: Scanner, headers: Sequence[str], chosen: Chosen) -> list[tuple[str, int]]:
    """Each field with a column to read it from. Of a field's columns, the last that is filled in is read."""
    names = list(map(bare_name, headers))
    known = [(field, name) for field, spellings in scanner.columns.items() for name in spellings.split()]
    renamed = [("cves", bare_name(h)) for h in headers if re.search("(?i)cve", h) and not is_about_others(h)]
    # The same options serve every file of a run, so a header that this table lacks is no error.
    named = [(_OWN_FIELDS.get(field, field), bare_name(header)) for field, header in chosen]
    places = [(field, names.index(name)) for field, name in (*renamed, *known[::-1], *named) if name in names]
    if all(field != "cves" for field, _ in places):
        # The column of CVEs may have been given any name.
        places += [("listed", place) for place, header in enumerate(headers) if not is_about_others(header)]
    return places


def _rows(
    scanner: Scanner,
    places: list[tuple[str, int]],
    headers: Sequence[str],
    records: Iterable[tuple[int, list[str]]],
    origin: str,
) -> Iterator[tuple[int, dict[str, str]]]:
    short, number = [], 0
    for number, cells in records:
        row = {
            field: cell
            for field, place in places
            if place < len(cells) and (cell := cells[place].strip())
            # `None` is a severity, and `nv` is Rapid7's code for not vulnerable.
            if field == "severity"
            or (field == "state" and cell.lower() in scanner.states)
            or not is_placeholder(cell)
            if field != "cves" or TYPED_CVE.search(cell)
            if field != "listed" or listed_cves(cell)
            # Qualys has a bare score where it has no vector.
            if field != "cvss" or parse_cvss(cell)
        }
        # A spreadsheet can save whole numbers as `443.0`.
        row |= {
            f: row[f][:-2] for f in ("check", "port", "severity") if re.fullmatch(r"\d+\.0", row.get(f, ""))
        }
        if "check" in row and len(cells) < len(headers):
            short.append(number)
        yield number, row
    if short == [number]:
        raise InputError(origin, "the last row is cut short", number)
