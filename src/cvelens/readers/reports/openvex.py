"""OpenVEX statements."""

from collections.abc import Iterator

from cvelens.domain.vulnerability import Vulnerability
from cvelens.readers.findings import finding, package_of
from cvelens.readers.node import Node


def is_document(document: Node) -> bool:
    return "openvex" in document.text("@context")


def read(document: Node) -> Iterator[Vulnerability]:
    for statement in document.each("statements"):
        # Before version 0.2, vulnerabilities and products were bare strings.
        flaw = statement.at("vulnerability")
        flaw = flaw if flaw.is_object else Node({"name": flaw.text()})
        findings = [
            finding(_name(product), *package_of(_name(part)), state=statement.text("status"))
            for product in list(statement.each("products")) or [Node(None)]
            for part in (product.is_object and list(product.each("subcomponents"))) or [Node(None)]
        ]
        yield Vulnerability.of(
            flaw.text("name"), flaw.text("description"), aliases=flaw.texts("aliases"), findings=findings
        )


def _name(component: Node) -> str:
    return component.text() or component.text("@id") or component.text("identifiers", "purl")
