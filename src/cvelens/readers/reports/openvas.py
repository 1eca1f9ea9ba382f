"""The XML report of OpenVAS and Greenbone, as downloaded or as the management protocol returns it."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from cvelens.domain.vulnerability import Row
from cvelens.readers.findings import best_vector, failed_scan, scanned
from cvelens.readers.network_checks import OPENVAS, read_check
from cvelens.readers.node import ReportError
from cvelens.readers.words import FALSE_POSITIVE, number_in, rating

XML_UNITS = ("result", "host", "result_count")

# Only Greenbone's `<report>` has one of these.
_OWN_TAGS = ("scan_run_status", "result_count", "scan_start", "gmp", "omp")
_TAG_START = re.compile(r"\|(?=\w+=)")


def read(elements: Iterator[tuple[Element, Element]]) -> Iterator[Row]:
    names: dict[str, str] = {}
    hosts: list[Row] = []
    is_openvas, failure, count, listed = False, "", 0, 0.0
    for parent, element in elements:
        is_openvas = is_openvas or element.tag in _OWN_TAGS
        if element.tag == "result" and element.find("nvt") is not None:
            is_openvas, count = True, count + 1
            cells = _cells(element)
            names[_text(element, "host")] = cells["asset"]
            yield from read_check(OPENVAS, cells)
        elif element.tag == "result" and parent.tag == "results":
            raise ReportError("damaged, or not from OpenVAS: a result has no <nvt>")
        elif element.tag == "host" and (address := _text(element, "ip")):
            name = names.get(address) or _text(element, "detail[name='hostname']/value") or address
            hosts += scanned(name, on=_text(element, "end"))
        elif element.tag == "result_count":
            listed += number_in(_text(element, "filtered")) or 0
        elif element.tag == "scan_run_status" and _text(element, ".") not in ("Done", "Container", ""):
            failure = f"its status is {_text(element, '.')}"
        elif element.tag.endswith("_response") and not element.get("status", "200").startswith("2"):
            is_openvas, failure = True, element.get("status_text", "an error")
    if not is_openvas:
        raise ReportError("unknown kind of XML (<report>); export the report as JSON or CSV")
    if count < listed:
        failure = failure or f"it holds {count} of {listed:.0f} results; export it with the filter rows=-1"
    yield from [failed_scan(failure, has_results=count > 0)] if failure else hosts


def _cells(result: Element) -> dict[str, str]:
    tags = dict(tag.partition("=")[::2] for tag in _TAG_START.split(_text(result, "nvt/tags")))
    references = (ref.get("id", "") for ref in result.iterfind("nvt/refs/ref") if _is_cve(ref))
    port, _, protocol = _text(result, "port").partition("/")
    score, threat = number_in(_text(result, "severity")), _text(result, "threat")
    return {
        "check": next(result.iterfind("nvt")).get("oid", ""),
        # Before version 11 the CVEs were one text.
        "cves": ",".join((*references, _text(result, "nvt/cve").replace("NOCVE", ""))).strip(","),
        "title": _text(result, "name") or _text(result, "nvt/name"),
        "text": tags.get("summary") or _text(result, "description"),
        "insight": tags.get("insight", ""),
        "impact": tags.get("impact", ""),
        "cvss": best_vector(
            [_text(result, "nvt/severities/severity/value"), tags.get("cvss_base_vector", "")]
        )
        or "",
        "asset": _text(result, "host/hostname") or _text(result, "host"),
        "port": "" if port == "general" else port,
        "protocol": protocol,
        "fix": _text(result, "nvt/solution") or tags.get("solution", ""),
        "remedy": next((s.get("type", "") for s in result.iterfind("nvt/solution")), "")
        or tags.get("solution_type", ""),
        # A negative score marks a false positive, or an error of the check.
        "severity": rating(score) if score is not None and score >= 0 else threat,
        "state": FALSE_POSITIVE if threat == "False Positive" else "",
    }


def _is_cve(reference: Element) -> bool:
    return reference.get("type", "").lower() in ("cve", "cve_id")


def _text(parent: Element, path: str) -> str:
    return (parent.findtext(path) or "").strip()
