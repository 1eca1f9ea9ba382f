"""Which column of a user's own table means what."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from cvelens.domain.errors import CvelensError, InputError

type Chosen = tuple[tuple[str, str], ...]

_CVE = "cve cveid cves cveids cvenumber cveidentifier definitioncve"
_ADDRESS = "ipaddress ip assetipaddress hostip"
_TITLE = "summary synopsis text title vulnerabilityname vulnerabilitytitle"
# Spellings of each column without case, spaces or punctuation. Of several, the earlier one is read.
_SPELLINGS = {
    "id": f"id {_CVE} vulnerabilityid vulnid advisoryid ghsaid identifier findingid",
    "description": f"description vulnerabilitydescription cvedescription shortdescription "
    f"desc details {_TITLE}",
    "cwe": "cwe cwes cweid cweids",
    "cvss": "cvssvector cvssv31vector cvss31vector cvssv3vector cvss3vector cvssv4vector cvssv40vector "
    "cvss4vector cvssvectorstring vectorstring cvssv2vector cvss2vector cvss cvssv3 cvss3 vector",
    "score": "cvssscore cvssbasescore cvssv31score cvss31score cvssv3score cvss3score cvssv3basescore "
    "cvss3basescore cvssv4score cvss4score basescore",
    "capec": "capec capecid capecids",
    "aliases": "aliases alias",
    "rejected": "rejected withdrawn",
    "falsepositive": "falsepositive isfalsepositive falsep",
    "riskaccepted": "riskaccepted acceptedrisk",
    "asset": "asset assetname host hostname dnsname fqdn device devicename server image target "
    f"{_ADDRESS} computer computername machine resourcename application system repository repo project "
    "product productname",
    "package": "package packagename pkgname component componentname library software softwarename "
    "product productname",
    "purl": "purl packageurl",
    "version": "installedversion packageversion componentversion softwareversion version",
    "fix": "fixedversion fixedversions fixversion fixversions fixedin fixedinversion fixedinversions "
    "patchedversion patchedversions firstpatchedversion recommendedsecurityupdate fix",
    "severity": "severity severitylevel vulnerabilityseveritylevel risk riskrating",
    "location": "location path port serviceport",
    "state": "vexstatus findingstatus state status vulnstatus",
    # Read beside `id`, `description`, `asset` and `state` where a table has both.
    "cve": _CVE,
    "title": _TITLE,
    "address": _ADDRESS,
    "status": "status statusrepeat2",
}
FINDING_FIELDS = ("asset", "package", "version", "fix", "severity", "location", "purl")
EXPECTED_COLUMNS = "id, description, cwe or cvss"


@lru_cache(maxsize=1024)
def bare_name(header: str) -> str:
    """Without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", header.casefold())


@lru_cache(maxsize=256)
def match_columns(headers: tuple[str, ...], chosen: Chosen = ()) -> dict[str, str]:
    """The header to read for each field that the table has."""
    free = {bare_name(header): header for header in reversed(headers)}
    columns = {field: free[bare_name(header)] for field, header in chosen if bare_name(header) in free}
    for field, spellings in _SPELLINGS.items():
        found = (free[spelling] for spelling in spellings.split() if spelling in free)
        if field not in columns and (header := next((h for h in found if h not in columns.values()), None)):
            columns[field] = header
    if "description" not in columns:
        columns.pop("title", None)
    return columns


def has_subject(columns: Mapping[str, str]) -> bool:
    """Whether any column says what a row is about."""
    return "id" in columns or "description" in columns or "cwe" in columns or "cvss" in columns


def chosen_columns(settings: Iterable[str]) -> Chosen:
    """Read settings such as `description=Finding text`."""
    chosen = []
    for setting in settings:
        field, _, header = setting.partition("=")
        if bare_name(field) not in _SPELLINGS or not bare_name(header):
            raise CvelensError(
                f"--column {setting}: expected FIELD=HEADER, with one of {', '.join(_SPELLINGS)}"
            )
        chosen.append(("state" if bare_name(field) == "status" else bare_name(field), header))
    return tuple(chosen)


def require_columns(chosen: Chosen, headers: Iterable[str], origin: str) -> None:
    """Refuse a table that lacks a header named with `--column`, rather than read another column."""
    present = {bare_name(header): header for header in headers}
    for _, header in chosen:
        if bare_name(header) not in present:
            raise InputError(origin, f"no column named {header!r}; found {', '.join(present.values())[:300]}")
