"""The `.nessus` file of Nessus and other Tenable products, streamed."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, iterparse

from cvelens.domain.cvss import best_vector
from cvelens.domain.errors import InputError
from cvelens.domain.vulnerability import Vulnerability
from cvelens.readers.findings import bulletin, finding, port_of, prose
from cvelens.readers.scanner_tables import NESSUS, referenced_cwes
from cvelens.readers.source import Source

MAX_DEPTH = 100

# Prose can open with a tag too: `<script> elements in titles are ...`, `<p>A flaw ...`.
_OPENING = re.compile(
    r"<(?:\?xml|!--|!doctype|(?!(?:p|div|h\d|script|b|img|svg)\b)[\w:.-]+[^<>]*>\s*<)", re.I
)
_VECTORS = ("cvss3_vector", "cvssv3_vector", "cvss4_vector", "cvss_vector")


def is_xml(source: Source) -> bool:
    return source.suffix in (".xml", ".nessus") or _OPENING.match(source.opening) is not None


def read_xml(source: Source) -> Iterator[Vulnerability]:
    if re.search(r"(?i)<html\b|<!doctype html", source.opening[:500]):
        raise InputError(source.name, "a web page, not a report; export the report as JSON or CSV")
    try:
        if (root := _root(source)) != "NessusClientData_v2":
            raise InputError(source.name, f"unknown kind of XML (<{root}>); export the report as JSON or CSV")
        for host, item in _items(source):
            yield from _vulnerabilities(host, item)
    except ParseError as error:
        cause = str(error).partition(":")[0]
        cut = cause.startswith(("no element found", "unclosed"))
        raise InputError(
            source.name, "XML is cut short" if cut else f"XML is malformed: {cause}", error.position[0]
        ) from error
    except (LookupError, ValueError) as error:
        raise InputError(source.name, f"XML cannot be decoded: {error}") from error


def _root(source: Source) -> str:
    """Entities can be declared only before the root, so past this check the faster parser is safe."""
    from defusedxml import DefusedXmlException
    from defusedxml.ElementTree import iterparse as guarded

    try:
        return str(next(guarded(source.rewound(), ("start",)))[1].tag.rpartition("}")[2])
    except DefusedXmlException as error:
        raise InputError(source.name, "XML that declares entities is refused") from error


def _items(source: Source) -> Iterator[tuple[str, Element]]:
    host, scanned = "", False
    path: list[Element] = []
    for event, element in iterparse(source.rewound(), ("start", "end")):
        if event == "start":
            path.append(element)
            if len(path) > MAX_DEPTH:
                raise InputError(source.name, f"XML is nested deeper than the limit of {MAX_DEPTH} levels")
            if element.tag == "ReportHost":
                host = element.get("name", "")
            continue
        path.pop()
        # Plugin 0 only marks an open port.
        if element.tag == "ReportItem" and element.get("pluginID") != "0":
            yield host, element
        if path and path[-1].tag != "ReportItem":
            scanned = scanned or element.tag == "Report"
            path[-1].remove(element)
    if not scanned:
        raise InputError(source.name, "a Nessus policy, with no scan results")


def _vulnerabilities(host: str, item: Element) -> Iterator[Vulnerability]:
    def text(tag: str) -> str:
        return (item.findtext(tag) or "").strip()

    def listed(tag: str) -> str:
        return ",".join(child.text or "" for child in item.findall(tag))

    severity = NESSUS.scale.get(item.get("severity", ""), text("risk_factor"))
    found = finding(
        host,
        fix=text("solution").removeprefix("n/a"),
        severity=severity,
        state="informational" if severity.lower() == "none" else "",
        location=port_of(item.get("port", ""), item.get("protocol", "")),
    )
    return bulletin(
        NESSUS.prefix + item.get("pluginID", ""),
        listed("cve"),
        prose(item.get("pluginName", ""), text("description") or text("synopsis")),
        listed("cwe") or referenced_cwes(listed("xref")),
        best_vector(map(text, _VECTORS)),
        found,
    )
