"""The XML Export of Rapid7's InsightVM and Nexpose. It defines each vulnerability once, after all hosts."""

from collections.abc import Iterator
from sys import intern
from xml.etree.ElementTree import Element

from cvelens.domain.vulnerability import FindingState, Row
from cvelens.readers.findings import failed_scan, scanned
from cvelens.readers.network_checks import RAPID7, read_check
from cvelens.readers.node import ReportError

XML_UNITS = ("node", "vulnerability")

_NOT_FOUND = (FindingState.NOT_AFFECTED, FindingState.INFORMATIONAL)


def read(elements: Iterator[tuple[Element, Element]]) -> Iterator[Row]:
    tests: list[tuple[str, ...]] = []
    definitions: dict[str, dict[str, str]] = {}
    hosts, failure, ended = [], "", []
    for _, element in elements:
        if element.tag == "scan":
            ended.append(element.get("endTime", ""))
            if (status := element.get("status", "finished")) != "finished":
                failure = f"scan {element.get('name', '')!r} has the status {status}"
        elif element.tag == "node":
            host = (element.findtext("names/name") or "").strip() or element.get("address", "")
            hosts += [host] * (element.get("status") != "dead")
            tests += _tests(element, host)
        elif element.tag == "vulnerability":
            definitions[element.get("id", "").lower()] = _definition(element)
    if definitions and not tests:
        raise ReportError(
            "it defines vulnerabilities, but lists none on any host; export it as XML Export 2.0"
        )
    for check, state, asset, port, protocol in tests:
        definition = definitions.get(check.lower())
        if definition or RAPID7.states.get(state) not in _NOT_FOUND:
            place = {"state": state, "asset": asset, "port": port, "protocol": protocol}
            yield from read_check(RAPID7, {"check": check, **(definition or {}), **place})
    if failure:
        yield failed_scan(failure, has_results=bool(tests))
    else:
        yield from scanned(*hosts, on=min(ended, default="")[:8])


def _tests(node: Element, host: str) -> Iterator[tuple[str, ...]]:
    """The id, status, host, port and protocol of each test, on the host as a whole or on a port."""
    for holder in (*node.iterfind("tests"), *node.iter("endpoint")):
        for test in holder.iter("test"):
            words = (test.get("id"), test.get("status"), host, holder.get("port"), holder.get("protocol"))
            yield tuple(intern(word or "") for word in words)


def _definition(flaw: Element) -> dict[str, str]:
    def text(tag: str) -> str:
        return " ".join(
            word for part in flaw.iterfind(tag) for text in part.itertext() for word in text.split()
        )

    references = flaw.iterfind("references/reference[@source='CVE']")
    return {
        "check": flaw.get("id", ""),
        "cves": ",".join(reference.text or "" for reference in references),
        "title": flaw.get("title", ""),
        "text": text("description"),
        "cvss": flaw.get("cvssV3Vector") or flaw.get("cvssVector", ""),
        "fix": text("solution"),
        "severity": flaw.get("severity", ""),
    }
