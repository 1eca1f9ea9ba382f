"""CycloneDX as XML, which is reshaped into its JSON form."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from cvelens.domain.vulnerability import Row
from cvelens.readers.node import Node, ReportError
from cvelens.readers.reports import cyclonedx

_LISTS = frozenset(
    (
        "components",
        "services",
        "vulnerabilities",
        "ratings",
        "cwes",
        "affects",
        "versions",
        "references",
        "responses",
        "advisories",
    )
)


def read(elements: Iterator[tuple[Element, Element]]) -> Iterator[Row]:
    for _, bom in elements:
        if bom.find(".//{http://cyclonedx.org/schema/ext/vulnerability/1.0}vulnerability") is not None:
            raise ReportError("CycloneDX's old vulnerability extension is not supported; export 1.4 or later")
        yield from cyclonedx.read(Node(_as_json(bom)))


def _as_json(element: Element) -> object:
    if _name(element) == "properties":
        return [{**child.attrib, "value": child.text} for child in element]
    if _name(element) in _LISTS:
        return list(map(_as_json, element))
    if len(element) or element.attrib:
        return {**element.attrib, **{_name(child): _as_json(child) for child in element}}
    return (element.text or "").strip()


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]
