"""OpenVEX statements."""

from collections.abc import Iterator
from datetime import UTC, datetime

from cvelens.domain.vulnerability import Finding, Vulnerability
from cvelens.readers.findings import finding, package_of
from cvelens.readers.node import Node, ReportError

Subject = tuple[str, str, str]
"""A vulnerability, a product and one of its parts."""


def is_document(document: Node) -> bool:
    return "openvex" in document.text("@context")


def read(document: Node) -> Iterator[Vulnerability]:
    """A document is a history: on each subject, only its latest statement stands."""
    latest: dict[Subject, tuple[datetime, int]] = {}
    for place, statement in enumerate(document.each("statements")):
        made = (_time(statement.text("timestamp") or document.text("timestamp")), place)
        for subject in _subjects(statement):
            latest[subject] = max(latest.get(subject, made), made)
    for place, statement in enumerate(document.each("statements")):
        flaw = _flaw(statement)
        findings = [
            _finding(statement, product, part)
            for name, product, part in _subjects(statement)
            if latest[name, product, part][1] == place
        ]
        yield Vulnerability.of(
            flaw.text("name"),
            flaw.text("description"),
            aliases=flaw.texts("aliases"),
            findings=findings,
            is_vex=True,
        )


def _finding(statement: Node, product: str, part: str) -> Finding:
    return finding(product, *package_of(part), state=statement.text("status"), purl=part)


def _flaw(statement: Node) -> Node:
    """Before version 0.2, vulnerabilities and products were bare strings."""
    flaw = statement.at("vulnerability")
    if not flaw.is_object:
        return Node({"name": flaw.text()})
    return flaw if flaw.text("name") else Node({**flaw.whole(), "name": flaw.text("@id")})


def _subjects(statement: Node) -> Iterator[Subject]:
    name = _flaw(statement).text("name")
    for product in list(statement.each("products")) or [Node(None)]:
        for part in (product.is_object and list(product.each("subcomponents"))) or [Node(None)]:
            yield name, _name(product), _name(part)


def _name(component: Node) -> str:
    return component.text() or component.text("@id") or component.text("identifiers", "purl")


def _time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text.upper() or "0001-01-01")
    except ValueError as error:
        raise ReportError(f"{text[:40]!r} is not a timestamp") from error
    return time.replace(tzinfo=time.tzinfo or UTC)
