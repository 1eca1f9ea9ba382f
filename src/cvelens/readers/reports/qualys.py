"""Qualys VM's XML: a host-based report, the results of one scan, and the API's list of detections."""

from collections.abc import Iterator
from sys import intern
from xml.etree.ElementTree import Element

from cvelens.domain.cvss import parse_cvss
from cvelens.domain.vulnerability import Row
from cvelens.readers.findings import best_vector, failed_scan, scanned
from cvelens.readers.network_checks import QUALYS, read_check
from cvelens.readers.node import ReportError
from cvelens.readers.words import is_placeholder

HOST_UNITS = ("HOST", "VULN_DETAILS", "WARNING")
SCAN_UNITS = ("IP",)

_SCAN_KINDS = {"VULN": "Vuln", "PRACTICE": "Practice", "INFO": "Ig", "SERVICE": "Ig"}
_FINISHED = ("FINISHED", "NOVULNSFOUND")
# The fields of a detection, and the tags that hold them in a report or in the API's list.
_DETECTION = {
    "check": ("QID",),
    "kind": ("TYPE",),
    "severity": ("SEVERITY",),
    "state": ("VULN_STATUS", "STATUS"),
    "port": ("PORT",),
    "protocol": ("PROTOCOL",),
}


def read_hosts(elements: Iterator[tuple[Element, Element]]) -> Iterator[Row]:
    """A report explains each QID once, in a glossary after all hosts. The API's list has no glossary."""
    detections: list[tuple[str, tuple[str, ...]]] = []
    glossary: dict[str, dict[str, str]] = {}
    hosts, failure, date = [], "", ""
    for _, element in elements:
        if element.tag == "HOST":
            hosts.append(host := _host(_text(element, "DNS"), _text(element, "IP", "IPV6", "ID")))
            detections += (
                (host, _detection(e)) for e in element.iter() if e.tag in ("VULN_INFO", "DETECTION")
            )
        elif element.tag in ("GENERATION_DATETIME", "DATETIME"):
            date = _text(element, ".")
        elif element.tag == "VULN_DETAILS":
            glossary[_text(element, "QID")] = _definition(element) | {"severity": _text(element, "SEVERITY")}
        elif element.tag in ("ERROR", "WARNING"):
            # The API warns that it has cut the list short.
            failure = _text(element, "TEXT", ".") or "Qualys gave an error"
    if glossary and not detections:
        raise ReportError("it explains vulnerabilities, but lists none on any host; include the results")
    for host, values in detections:
        found = {field: value for field, value in zip(_DETECTION, values, strict=True) if value}
        yield from read_check(QUALYS, glossary.get(found.get("check", ""), {}) | found | {"asset": host})
    yield from [failed_scan(failure, has_results=bool(detections))] if failure else scanned(*hosts, on=date)


def _detection(found: Element) -> tuple[str, ...]:
    """Its fields in little memory, since all of a report's detections wait for the glossary."""
    return tuple(intern(_text(found, *tags)) for tags in _DETECTION.values())


def read_scan(elements: Iterator[tuple[Element, Element]]) -> Iterator[Row]:
    hosts, failure, date, has_results, is_qualys = [], "", "", False, False
    for _, element in elements:
        is_qualys = is_qualys or element.tag in ("KEY", "IP", "ERROR")
        if element.tag == "IP" and element.get("status") != "down":
            hosts.append(host := _host(element.get("name", ""), element.get("value", "")))
            for row in _scan_results(element, host):
                has_results = True
                yield row
        elif element.tag == "ERROR":
            failure = _text(element, ".") or "Qualys gave an error"
        elif element.tag == "KEY" and element.get("value") == "DATE":
            date = _text(element, ".")
        elif element.tag == "KEY" and element.get("value") == "STATUS":
            status = _text(element, ".")
            failure = failure or ("" if status.upper() in _FINISHED else f"its status is {status}")
    if failure or not is_qualys:
        yield failed_scan(failure or "it has no header and no hosts", has_results=has_results)
    else:
        yield from scanned(*hosts, on=date)


def _scan_results(host: Element, name: str) -> Iterator[Row]:
    for category in host.iter("CAT"):
        for found in category:
            cells = _definition(found) | {
                "check": found.get("number", ""),
                "kind": _SCAN_KINDS.get(found.tag, ""),
                "severity": found.get("severity", ""),
                "asset": name,
                "port": category.get("port", ""),
                "protocol": category.get("protocol", ""),
            }
            yield from read_check(QUALYS, cells)


def _definition(check: Element) -> dict[str, str]:
    cves = (cve.text or "" for cve in check.iterfind("CVE_ID_LIST/CVE_ID/ID"))
    scores = (_text(check, f".//{tag}") for tag in ("CVSS3_BASE", "CVSS_BASE"))
    return {
        "cves": ",".join(filter(None, (*cves, check.get("cveid")))),
        "title": _text(check, "TITLE"),
        "text": _text(check, "THREAT", "DIAGNOSIS"),
        "impact": _text(check, "IMPACT", "CONSEQUENCE"),
        # A score can stand without its vector.
        "cvss": best_vector(filter(parse_cvss, scores)) or "",
        "fix": _text(check, "SOLUTION"),
    }


def _host(name: str, address: str) -> str:
    return address if is_placeholder(name) else name


def _text(parent: Element, *tags: str) -> str:
    texts = ((parent.findtext(tag) or "").strip() for tag in tags)
    return next((text for text in texts if not is_placeholder(text)), "")
