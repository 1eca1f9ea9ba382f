"""Which column of a user's own table means what."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import TypeAlias

from cvelens.domain.errors import CvelensError, InputError

Chosen: TypeAlias = tuple[tuple[str, str], ...]

_CVE = "cve cveid cves cveids cvenumber cveidentifier definitioncve"
_TITLE = "summary synopsis text title vulnerabilityname vulnerabilitytitle"
# Spellings of each column without case, spaces or punctuation. Of several, the earlier one is read.
_SPELLINGS = {
    "id": f"id {_CVE} vulnerabilityid vulnid advisoryid ghsaid identifier findingid",
    "description": f"description vulnerabilitydescription cvedescription shortdescription "
    f"desc details {_TITLE}",
    "cwe": "cwe cwes cweid cweids",
    "cvss": "cvssvector cvssv31vector cvss31vector cvssv3vector cvss3vector cvssv4vector cvssv40vector "
    "cvss4vector cvssvectorstring vectorstring cvssv2vector cvss2vector cvss cvssv3 cvss3 vector",
    "capec": "capec capecid capecids",
    "aliases": "aliases alias",
    "rejected": "rejected withdrawn",
    "asset": "asset assetname host hostname dnsname fqdn device devicename server image target ipaddress ip",
    "package": "package packagename pkgname component componentname library software softwarename",
    "version": "installedversion packageversion componentversion softwareversion version",
    "fix": "fixedversion fixversion fixedin patchedversion fix",
    "severity": "severity severitylevel risk riskrating",
    "location": "location path port",
    "state": "vexstatus state status vulnstatus",
    # Read beside `id` and `description` where a table has both.
    "cve": _CVE,
    "title": _TITLE,
}
FINDING_FIELDS = ("asset", "package", "version", "fix", "severity", "location")
_SUBJECTS = frozenset({"id", "description", "cwe", "cvss"})
EXPECTED_COLUMNS = "id, description, cwe or cvss"


def plain(header: str) -> str:
    return re.sub(r"[\W_]", "", header.casefold())


@lru_cache(maxsize=256)
def match_columns(headers: tuple[str, ...], chosen: Chosen = ()) -> dict[str, str]:
    """The header to read for each field; empty where no header says what the row is about."""
    free = {plain(header): header for header in reversed(headers)}
    columns = {field: free[plain(header)] for field, header in chosen if plain(header) in free}
    for field, spellings in _SPELLINGS.items():
        found = (free[spelling] for spelling in spellings.split() if spelling in free)
        if field not in columns and (header := next((h for h in found if h not in columns.values()), None)):
            columns[field] = header
    if "description" not in columns:
        columns.pop("title", None)
    if not {"asset", "package", "state"} & columns.keys():
        columns = {field: header for field, header in columns.items() if field not in FINDING_FIELDS}
    return columns if _SUBJECTS & columns.keys() else {}


def chosen_columns(settings: Iterable[str]) -> Chosen:
    """Read settings such as `description=Finding text`."""
    chosen = []
    for setting in settings:
        field, _, header = setting.partition("=")
        if plain(field) not in _SPELLINGS or not plain(header):
            raise CvelensError(
                f"--column {setting}: expected FIELD=HEADER, with one of {', '.join(_SPELLINGS)}"
            )
        chosen.append((plain(field), header))
    return tuple(chosen)


def require_columns(chosen: Chosen, headers: Iterable[str], origin: str) -> None:
    """A mistyped header must not fall back silently on another column."""
    present = {plain(header): header for header in headers}
    for _, header in chosen:
        if plain(header) not in present:
            raise InputError(origin, f"no column named {header!r}; found {', '.join(present.values())[:300]}")
