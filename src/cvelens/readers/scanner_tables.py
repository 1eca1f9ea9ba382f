"""The tables that network scanners export. One reader serves them all, given each one's columns."""

import html
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from cvelens.domain.cvss import parse_cvss
from cvelens.domain.errors import InputError
from cvelens.domain.ids import TYPED_CVE
from cvelens.domain.vulnerability import FindingState, Severity, Vulnerability
from cvelens.readers.columns import Chosen, bare_name
from cvelens.readers.cve_values import is_about_others, listed_cves, named_cves
from cvelens.readers.findings import bulletin, finding, port_of, prose
from cvelens.readers.rows import invalid_row
from cvelens.readers.words import is_placeholder, severity_of


class Layout(NamedTuple):
    prefix: str
    """Before the id of a check that lists no CVE."""
    scale: Mapping[str, str]
    """The scanner's own grades of severity."""
    columns: Mapping[str, str]
    """Headers for each field, spelled as by `bare_name`. The first that is filled in is read."""


NESSUS = Layout(
    "NESSUS-",
    {"0": "none", "1": "low", "2": "medium", "3": "high", "4": "critical"},
    {
        "check": "pluginid plugin definitionid",
        "cves": "cve cves definitioncve",
        "title": "name pluginname definitionname",
        "text": "description definitiondescription synopsis definitionsynopsis",
        "references": "xref crossreferences",
        "cwe": "cwe definitioncwe",
        "cvss": "cvss3vector cvssv3vector definitioncvss3basevector cvss4vector cvssv4vector cvssvector "
        "cvssv2vector definitioncvss2basevector",
        "asset": "host dnsname fqdn ipaddress assetname assethostname assetdisplayipv4address",
        "port": "port",
        "protocol": "protocol",
        "fix": "solution stepstoremediate definitionsolution",
        "severity": "risk severity riskfactor",
        "state": "vulnerabilitystate state",
    },
)
QUALYS = Layout(
    "QID-",
    {"1": "low", "2": "low", "3": "medium", "4": "high", "5": "critical"},
    {
        "check": "qid",
        "cves": "cveid cveids cve",
        "title": "title vulntitle",
        "text": "threat",
        "impact": "impact",
        "cwe": "cwe",
        "cvss": "cvss31base cvss3base cvssbase",
        "asset": "dns fqdn hostname assetname ip assetipv4",
        "port": "port",
        "protocol": "protocol",
        "fix": "solution",
        "severity": "severity",
        "state": "vulnstatus status",
        "kind": "type typedetected",
    },
)
OPENVAS = Layout(
    "",
    {},
    {
        "check": "nvtoid",
        "cves": "cves cvereferences",
        "title": "nvtname",
        "text": "summary",
        "insight": "vulnerabilityinsight",
        "impact": "impact",
        "asset": "hostname ip",
        "port": "port",
        "protocol": "portprotocol",
        "fix": "solution",
        "severity": "severity",
    },
)
# The field of a scanner's table that `--column` sets, where it has another name than in the user's own.
_OWN_FIELDS = {"id": "cves", "cve": "cves", "description": "text", "location": "port"}
_INFORMATION = ("ig", "info", "information gathered")
_MARKUP = re.compile(r"(?i)</?(?:p|br|a|b|i|ul|ol|li|pre|code)\b[^<>]*>")


def layout_of(headers: Iterable[str]) -> Layout | None:
    """The scanner whose headers these are: it takes a check's id, beside a title or CVEs."""
    present = set(map(bare_name, headers))
    # A bare `Plugin` can also be a column of a WordPress inventory.
    if "pluginname" not in present:
        present.discard("plugin")
    for layout in (NESSUS, QUALYS, OPENVAS):
        check, title, cves = (present & set(layout.columns[f].split()) for f in ("check", "title", "cves"))
        if check and (title or cves):
            return layout
    return None


def referenced_cwes(references: str) -> str:
    return ",".join(re.findall(r"\bCWE[ :#-]+(\d+)", references))


def read_scan(
    layout: Layout,
    headers: Sequence[str],
    records: Iterable[tuple[int, list[str]]],
    origin: str,
    unit: str,
    chosen: Chosen,
) -> Iterator[Vulnerability]:
    rows = _rows(_places(layout, headers, chosen), headers, records, origin)
    # Nessus repeats a check on a row for each of its CVEs.
    for row, group in groupby(rows, lambda numbered: numbered[1] | {"cves": ""}):
        numbers, cells = zip(*((number, full.get("cves", "")) for number, full in group), strict=True)
        if re.fullmatch(r"[\d.]+|CVE-[\d-]+", row.get("check", "")) or any(map(listed_cves, cells)):
            for cves in cells if len(set(cells)) == 1 else [",".join(cells)]:
                yield from _check(layout, row | {"cves": cves})
        # Qualys also lists the hosts where it found nothing.
        elif any(cells) or row.keys() & {"check", "title"}:
            yield from (invalid_row("the row has no valid id of a check", origin, unit, n) for n in numbers)


def _places(layout: Layout, headers: Sequence[str], chosen: Chosen) -> list[tuple[str, int]]:
    """Each field with a column to read it from. Of a field's columns, the last that is filled in is read."""
    names = list(map(bare_name, headers))
    known = [(field, name) for field, spellings in layout.columns.items() for name in spellings.split()]
    renamed = [("cves", bare_name(h)) for h in headers if re.search("(?i)cve", h) and not is_about_others(h)]
    # The same options serve every file of a run, so a header that this table lacks is no error.
    named = [(_OWN_FIELDS.get(field, field), bare_name(header)) for field, header in chosen]
    places = [(field, names.index(name)) for field, name in (*renamed, *known[::-1], *named) if name in names]
    if all(field != "cves" for field, _ in places):
        # The column of CVEs may have been given any name.
        places += [("listed", place) for place, header in enumerate(headers) if not is_about_others(header)]
    return places


def _rows(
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
            if field == "severity" or not is_placeholder(cell)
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


def _check(layout: Layout, row: dict[str, str]) -> Iterator[Vulnerability]:
    def cell(field: str) -> str:
        return row.get(field, "")

    severity = layout.scale.get(cell("severity"), cell("severity"))
    state = cell("state") or severity
    if severity_of(severity) is Severity.NONE or cell("kind").lower() in _INFORMATION:
        state = FindingState.INFORMATIONAL
    fix = _without_markup(cell("fix"))
    parts = map(cell, ("title", "text", "insight", "impact"))
    return bulletin(
        layout.prefix + cell("check"),
        # OpenVAS's CVE scanner puts the CVE in the place of the check, and an export can lack the column.
        cell("cves") or cell("listed") or ",".join(named_cves(cell("check")) or named_cves(cell("title"))),
        prose(*map(_without_markup, parts)),
        cell("cwe") or referenced_cwes(cell("references")),
        cell("cvss"),
        finding(
            cell("asset"),
            "",
            "",
            fix,
            severity,
            state,
            port_of(cell("port"), cell("protocol")),
            check=cell("title"),
        ),
    )


@lru_cache(maxsize=1024)
def _without_markup(text: str) -> str:
    return html.unescape(_MARKUP.sub(" ", text)).strip() if _MARKUP.search(text) else text
