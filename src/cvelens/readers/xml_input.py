"""XML reports, streamed. Their root elements tell them apart."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError, iterparse

from msgspec.structs import replace

from cvelens.domain.errors import InputError
from cvelens.domain.incomplete import Incomplete
from cvelens.domain.vulnerability import Row, Vulnerability
from cvelens.readers.findings import issued_by
from cvelens.readers.node import ReportError
from cvelens.readers.reports import cyclonedx_xml, dependency_check, nessus, openvas, qualys, rapid7
from cvelens.readers.source import Source, in_file

MAX_DEPTH = 100

# Prose can open with a tag too: `<script> elements in titles are ...`, `<p>A flaw ...`.
_OPENING = re.compile(r"(?i)<(?:\?xml|!doctype|(?!(?:p|div|h\d|script|b|img|svg)\b)[\w:.-]++[^<>]*+>\s*<)")
_ADVICE = "export the report as JSON or CSV"


class _Format(NamedTuple):
    scanner: str
    """The tool that issues the ids, if one does."""
    root: str
    units: tuple[str, ...]
    """The elements that are held in memory whole, without their namespace."""
    read: Callable[[Iterator[tuple[Element, Element]]], Iterator[Row]]


_FORMATS = (
    _Format("Nessus", "NessusClientData_v2", ("ReportItem",), nessus.read),
    _Format("", r"\{http://cyclonedx\.org/schema/bom/[\d.]+\}bom", ("bom",), cyclonedx_xml.read),
    _Format(
        "Dependency-Check", r"(?:\{.*\})?analysis", dependency_check.XML_UNITS, dependency_check.read_xml
    ),
    _Format("Rapid7", "NexposeReport", rapid7.XML_UNITS, rapid7.read),
    _Format(
        "Qualys", "ASSET_DATA_REPORT|HOST_LIST_VM_DETECTION_OUTPUT", qualys.HOST_UNITS, qualys.read_hosts
    ),
    _Format("Qualys", "SCAN", qualys.SCAN_UNITS, qualys.read_scan),
    _Format("OpenVAS", "report|get_reports_response|get_results_response", openvas.XML_UNITS, openvas.read),
)


def is_xml(source: Source) -> bool:
    if source.suffix in (".md", ".markdown"):
        return False
    return source.suffix in (".xml", ".nessus") or _OPENING.match(source.opening) is not None


def read_xml(source: Source) -> Iterator[Row]:
    if re.search(r"(?i)<html\b|<!doctype html", source.opening[:500]):
        raise InputError(source.name, f"a web page, not a report; {_ADVICE}")
    try:
        root = _root(source)
        known = next((known for known in _FORMATS if re.fullmatch(known.root, root)), None)
        if known is None:
            raise ReportError(f"unknown kind of XML (<{root}>); {_ADVICE}")
        with _stream(source) as stream:
            namespace = root[: root.find("}") + 1]
            for row in known.read(_elements(stream, {namespace + unit for unit in known.units})):
                if not isinstance(row, Vulnerability):
                    yield in_file(source.name, row) if isinstance(row, Incomplete) else row
                elif row.error:
                    yield replace(row, error=f"{source.name}: {row.error}")
                else:
                    yield issued_by(known.scanner, row) if known.scanner else row
    except ParseError as error:
        cause = str(error).partition(":")[0]
        cut = cause.startswith(("no element found", "unclosed"))
        cause = "XML is cut short" if cut else f"XML is malformed: {cause}"
        raise InputError(source.name, cause, error.position[0]) from error
    except ReportError as error:
        raise InputError(source.name, str(error)) from error


def _stream(source: Source) -> AbstractContextManager[IO[Any]]:
    """Bytes, or text where PowerShell wrote UTF-16 and left the declaration saying UTF-8."""
    if source.unicode_encoding.startswith("utf-8"):
        return nullcontext(source.rewound())
    return source.text(source.unicode_encoding, "replace")


def _root(source: Source) -> str:
    """The root's tag. Entities, which are refused here, can come only before it, so the rest is safe."""
    from defusedxml import DefusedXmlException
    from defusedxml.ElementTree import iterparse as guarded

    try:
        with _stream(source) as stream:
            return str(next(guarded(stream, ("start",)))[1].tag)
    except DefusedXmlException as error:
        raise ReportError("XML that declares entities is refused") from error
    except (LookupError, ValueError) as error:
        raise ReportError(f"XML cannot be decoded: {error}") from error


def _elements(stream: IO[Any], unit_tags: set[str]) -> Iterator[tuple[Element, Element]]:
    """Each element with its parent, once complete, after which it is dropped. A unit keeps its children."""
    path, units = [Element("")], 0
    for event, element in iterparse(stream, ("start", "end")):
        if event == "start":
            if len(path) > MAX_DEPTH:
                raise ReportError(f"XML is nested deeper than the limit of {MAX_DEPTH} levels")
            path.append(element)
            units += element.tag in unit_tags
            continue
        path.pop()
        units -= element.tag in unit_tags
        if not units:
            yield path[-1], element
            del path[-1][:]
