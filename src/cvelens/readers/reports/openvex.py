"""OpenVEX statements."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from cvelens.domain.vulnerability import Finding, VexAnalysis, Vulnerability
from cvelens.readers.findings import finding, package_of, prose
from cvelens.readers.node import Node, ReportError


class _Subject(NamedTuple):
    vulnerability: str
    product: str
    product_purl: str
    """Where it is given beside the product's id."""
    part: str


def is_document(document: Node) -> bool:
    return "openvex" in document.text("@context")


def read(document: Node) -> Iterator[Vulnerability]:
    """A document is a history: on each subject, only its latest statement stands."""
    latest: dict[_Subject, tuple[datetime, int]] = {}
    for place, statement in enumerate(document.each("statements")):
        made = (_time(statement.text("timestamp") or document.text("timestamp")), place)
        for subject in _subjects(statement):
            latest[subject] = max(latest.get(subject, made), made)
    for place, statement in enumerate(document.each("statements")):
        flaw = _flaw(statement)
        row = Vulnerability.of(
            flaw.text("name"), flaw.text("description"), aliases=flaw.texts("aliases"), is_vex=True
        )
        standing = (subject for subject in _subjects(statement) if latest[subject][1] == place)
        yield from [
            replace(row, findings=tuple(_finding(statement, s) for s in subjects), product_purl=purl)
            for purl, subjects in groupby(standing, key=lambda subject: subject.product_purl)
        ] or [row]


def _finding(statement: Node, subject: _Subject) -> Finding:
    found = finding(
        subject.product, *package_of(subject.part), state=statement.text("status"), purl=subject.part
    )
    detail = prose(*map(statement.text, ("impact_statement", "action_statement", "status_notes")))
    analysis = VexAnalysis(justification=statement.text("justification"), detail=detail)
    return found if analysis == VexAnalysis() else replace(found, analysis=analysis)


def _flaw(statement: Node) -> Node:
    """Before version 0.2, vulnerabilities and products were bare strings."""
    flaw = statement.at("vulnerability")
    if not flaw.is_object:
        return Node({"name": flaw.text()})
    return flaw if flaw.text("name") else Node({**flaw.whole(), "name": flaw.text("@id")})


def _subjects(statement: Node) -> Iterator[_Subject]:
    """Before version 0.2, the subcomponents of all the products stood in the statement."""
    flaw, shared_parts = _flaw(statement).text("name"), list(statement.each("subcomponents"))
    for product in list(statement.each("products")) or [Node(None)]:
        parts = (product.is_object and list(product.each("subcomponents"))) or shared_parts
        # A part without a name must not widen the statement to the whole product.
        names = [_purl(part) or _name(part) or "an unnamed component" for part in parts]
        for part in names or [""]:
            yield _Subject(flaw, _name(product), _purl(product), part)


def _name(component: Node) -> str:
    return component.text() or component.text("@id") or _purl(component)


def _purl(component: Node) -> str:
    return component.text("identifiers", "purl") if component.is_object else ""


def _time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text.upper() or "0001-01-01")
    except ValueError as error:
        raise ReportError(f"{text[:40]!r} is not a timestamp") from error
    return time.replace(tzinfo=time.tzinfo or UTC)
