"""The `.nessus` file of Nessus and other Tenable products."""

from collections.abc import Iterator
from datetime import datetime
from xml.etree.ElementTree import Element

from cvelens.domain.vulnerability import FindingState, Row, Severity, Vulnerability
from cvelens.readers.findings import best_vector, bulletin, finding, port_of, prose, scanned
from cvelens.readers.network_checks import NESSUS, referenced_cwes
from cvelens.readers.node import ReportError
from cvelens.readers.words import severity_of

_VECTORS = ("cvss3_vector", "cvssv3_vector", "cvss4_vector", "cvss_vector")
_OPEN_PORT = "0"


def read(elements: Iterator[tuple[Element, Element]]) -> Iterator[Row]:
    has_report, ended = False, ""
    for parent, element in elements:
        has_report = has_report or element.tag == "Report"
        if element.tag == "ReportItem" and element.get("pluginID") != _OPEN_PORT:
            yield from _vulnerabilities(parent.get("name", ""), element)
        elif element.tag == "tag" and element.get("name") == "HOST_END":
            ended = _as_iso(element.text or "")
        elif element.tag == "ReportHost":
            yield from scanned(element.get("name", ""), on=ended)
            ended = ""
    if not has_report:
        raise ReportError("a Nessus policy, with no scan results")


def _as_iso(time: str) -> str:
    """Nessus writes `Fri Dec 11 03:25:29 2009`, and Tenable's web scanner ISO 8601."""
    try:
        return datetime.strptime(time, "%a %b %d %H:%M:%S %Y").isoformat()
    except ValueError:
        return time


def _vulnerabilities(host: str, item: Element) -> Iterator[Vulnerability]:
    def text(tag: str) -> str:
        return (item.findtext(tag) or "").strip()

    def listed(tag: str) -> str:
        return ",".join(child.text or "" for child in item.findall(tag))

    severity = NESSUS.scale.get(item.get("severity", ""), text("risk_factor"))
    is_unrated = not any(map(text, ("risk_factor", "cve", "solution", "cvss_base_score", *_VECTORS)))
    if severity == "low" and (text("risk_factor") == "None" or is_unrated):
        # Old versions of Nessus kept severity 0 for open ports, and gave 1 to informational checks too.
        severity = "none"
    found = finding(
        host,
        fix=text("solution").removeprefix("n/a"),
        severity=severity,
        state=FindingState.INFORMATIONAL if severity_of(severity) is Severity.NONE else "",
        location=port_of(item.get("port", ""), item.get("protocol", "")),
        check=item.get("pluginName", ""),
    )
    return bulletin(
        NESSUS.prefix + item.get("pluginID", ""),
        listed("cve"),
        prose(item.get("pluginName", ""), text("description") or text("synopsis")),
        listed("cwe") or referenced_cwes(listed("xref")),
        best_vector(map(text, _VECTORS)),
        found,
    )
