"""XML reports, streamed: `.nessus` files and CycloneDX."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError, iterparse

from cvelens.domain.errors import InputError
from cvelens.domain.incomplete import Incomplete
from cvelens.domain.vulnerability import Row
from cvelens.readers.node import ReportError
from cvelens.readers.reports import cyclonedx_xml, nessus
from cvelens.readers.source import Source, in_file

MAX_DEPTH = 100

# Prose can open with a tag too: `<script> elements in titles are ...`, `<p>A flaw ...`.
_OPENING = re.compile(r"(?i)<(?:\?xml|!doctype|(?!(?:p|div|h\d|script|b|img|svg)\b)[\w:.-]++[^<>]*+>\s*<)")
_ADVICE = "export the report as JSON or CSV"


class _Format(NamedTuple):
    root: str
    unit: str
    """The element that is held in memory whole."""
    read: Callable[[Iterator[tuple[Element, Element]]], Iterator[Row]]


_FORMATS = (
    _Format(r"NessusClientData_v2", "ReportItem", nessus.read),
    _Format(r"\{http://cyclonedx\.org/schema/bom/[\d.]+\}bom", "", cyclonedx_xml.read),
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
            for row in known.read(_elements(stream, known.unit or root)):
                yield in_file(source.name, row) if isinstance(row, Incomplete) else row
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


def _elements(stream: IO[Any], unit: str) -> Iterator[tuple[Element, Element]]:
    """Each element with its parent, once complete, after which it is dropped. A unit keeps its children."""
    path, units = [Element("")], 0
    for event, element in iterparse(stream, ("start", "end")):
        if event == "start":
            if len(path) > MAX_DEPTH:
                raise ReportError(f"XML is nested deeper than the limit of {MAX_DEPTH} levels")
            path.append(element)
            units += element.tag == unit
            continue
        path.pop()
        units -= element.tag == unit
        if not units:
            yield path[-1], element
            del path[-1][:]
