"""The checks that network scanners run: each scanner's own words, and the rows that one result becomes."""

import html
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from cvelens.domain.vulnerability import FindingState, FixState, Severity, Vulnerability
from cvelens.readers.cve_values import named_cves
from cvelens.readers.findings import bulletin, finding, issued_by, port_of, prose
from cvelens.readers.words import severity_of


class Scanner(NamedTuple):
    name: str
    prefix: str
    """Before the id of a check that lists no CVE."""
    scale: Mapping[str, str]
    """The scanner's own grades of severity."""
    columns: Mapping[str, str]
    """Headers for each field, spelled as by `bare_name`. The first that is filled in is read."""
    check_id: str = r"[\d.]+|CVE-[\d-]+"
    """The pattern of a check's id."""
    states: Mapping[str, FindingState] = {}
    """The scanner's own words for a check's result."""


NESSUS = Scanner(
    "Nessus",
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
QUALYS = Scanner(
    "Qualys",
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
OPENVAS = Scanner(
    "OpenVAS",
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
        "remedy": "solutiontype",
        "severity": "severity",
    },
)
RAPID7 = Scanner(
    "Rapid7",
    "",
    # Rapid7 calls 1 to 3 moderate, 4 to 7 severe and 8 to 10 critical. The grade is a rounded CVSS score.
    dict(
        zip(map(str, range(1, 11)), ["low"] * 3 + ["medium"] * 3 + ["high"] + ["critical"] * 3, strict=True)
    ),
    {
        "check": "vulnerabilityid",
        "cves": "vulnerabilitycveids",
        "title": "vulnerabilitytitle",
        "text": "vulnerabilitydescription",
        "cvss": "vulnerabilitycvssv3vector vulnerabilitycvssvector",
        "asset": "assetnames assetname assetipaddress",
        "port": "serviceport",
        "protocol": "serviceprotocol",
        "fix": "vulnerabilitysolution solution",
        "severity": "vulnerabilityseveritylevel",
        "state": "vulnerabilitytestresultcode",
    },
    r"\S+",
    # Each result has a code in CSV and a name in XML.
    {
        word: state
        for state, words in {
            FindingState.DISMISSED: "ee ev ep exception-vulnerable-exploited exception-vulnerable-version "
            "exception-vulnerable-potential",
            FindingState.NOT_AFFECTED: "nv ov sv not-vulnerable skipped-version "
            "overridden-vulnerable-version",
            FindingState.INFORMATIONAL: "ds sd nt skipped-disabled skipped-dos",
            FindingState.UNDER_INVESTIGATION: "er uk error unknown",
        }.items()
        for word in words.split()
    },
)
_INFORMATION = ("ig", "info", "information gathered")
# OpenVAS says so in the kind of its solution, whose text then only explains.
_NO_REMEDY = {"noneavailable": FixState.NO_FIX, "willnotfix": FixState.WILL_NOT_FIX}
_MARKUP = re.compile(r"(?i)</?(?:p|br|a|b|i|ul|ol|li|pre|code|d[ldt])\b[^<>]*>")


def read_check(scanner: Scanner, cells: Mapping[str, str]) -> Iterator[Vulnerability]:
    """The rows of one check's result on one host. `cells` goes by the fields of `scanner.columns`."""

    def cell(field: str) -> str:
        return cells.get(field, "")

    if not (cell("check") or cell("cves") or cell("listed")):
        yield Vulnerability.invalid(cell("asset") or scanner.name, f"a result on {cell('asset')!r} has no id")
        return
    severity = scanner.scale.get(cell("severity"), cell("severity"))
    state = scanner.states.get(cell("state").lower(), cell("state")) or severity
    if severity_of(severity) is Severity.NONE or cell("kind").lower() in _INFORMATION:
        state = FindingState.INFORMATIONAL
    unfixed = _NO_REMEDY.get(cell("remedy").lower())
    found = finding(
        # Rapid7 lists all the names of a host.
        cell("asset").partition(",")[0] if scanner is RAPID7 else cell("asset"),
        fix="" if unfixed else _without_markup(cell("fix")),
        severity=severity,
        state=state,
        location=port_of(cell("port"), cell("protocol")),
        if_unfixed=unfixed,
        check=cell("title"),
    )
    rows = bulletin(
        scanner.prefix + cell("check"),
        # OpenVAS's CVE scanner puts the CVE in the place of the check, and an export can lack the column.
        cell("cves") or cell("listed") or ",".join(named_cves(cell("check")) or named_cves(cell("title"))),
        prose(*(_without_markup(cell(field)) for field in ("title", "text", "insight", "impact"))),
        cell("cwe") or referenced_cwes(cell("references")),
        cell("cvss"),
        found,
    )
    yield from (issued_by(scanner.name, row) for row in rows)


def referenced_cwes(references: str) -> str:
    return ",".join(re.findall(r"\bCWE[ :#-]+(\d+)", references))


@lru_cache(maxsize=1024)
def _without_markup(text: str) -> str:
    return html.unescape(_MARKUP.sub(" ", text)).strip() if _MARKUP.search(text) else text
