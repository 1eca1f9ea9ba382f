"""CycloneDX 1.4 and later: the vulnerabilities of a BOM, with their VEX analysis."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from cvelens.domain.cvss import best_vector
from cvelens.domain.ids import is_cve, public_id
from cvelens.domain.vulnerability import Finding, FindingState, Vulnerability
from cvelens.readers.findings import finding, prose, rating, severity_of
from cvelens.readers.node import Node, ReportError

_UPGRADE = re.compile(r"Upgrade (\S+) to version ([^;]+)")


def read(bom: Node) -> Iterator[Vulnerability]:
    subject = bom.at("metadata", "component")
    components = dict(_components([subject, *bom.each("components"), *bom.each("services")]))
    if components and "vulnerabilities" not in bom:
        raise ReportError("an SBOM that lists components but no scan results; run a scanner on it first")
    for entry in bom.each("vulnerabilities"):
        name = entry.text("id")
        others = [reference.text("id") for reference in entry.each("references")]
        yield Vulnerability.of(
            name,
            prose(entry.text("description"), entry.text("detail")),
            entry.joined("cwes"),
            best_vector(r.text("vector") for r in entry.each("ratings") if r.text("method") != "OWASP"),
            aliases=[other for other in others if public_id(other) and not (is_cve(name) and is_cve(other))],
            findings=_findings(entry, subject, components),
            rejected=bool(entry.at("rejected")),
        )


def _components(level: list[Node]) -> Iterator[tuple[str, tuple[str, str]]]:
    """The name and version behind each reference."""
    for component in filter(None, level):
        name, group = component.text("name"), component.text("group")
        if group:
            name = f"{group}{'/' if group.startswith('@') else ':'}{name}"
        for reference in filter(None, (component.text("purl"), component.text("bom-ref"))):
            yield reference, (name, component.text("version"))
        yield from _components(list(component.each("components")))


def _findings(entry: Node, subject: Node, components: dict[str, tuple[str, str]]) -> Iterator[Finding]:
    severity, state = _severity(entry), entry.text("analysis", "state")
    fixes = dict(_UPGRADE.findall(entry.text("recommendation")))
    for target in list(entry.each("affects")) or [Node(None)]:
        # A BOM-Link, `urn:cdx:serial/version#reference`, can point into another BOM.
        reference = re.sub(r"^urn:cdx:[^#]*#", "", target.text("ref"))
        package, version = components.get(reference) or _from_purl(unquote(reference))
        stated = [
            (v.text("version") or v.text("range"), v.text("status") or "affected")
            for v in target.each("versions")
        ]
        # Where the component has a version, the others that are listed are not installed.
        stated = [(version, dict(stated).get(version, ""))] if version or not stated else stated
        for version, status in stated:
            if status == "unknown" and not state:
                status = FindingState.UNDER_INVESTIGATION
            verdict = status if status == "unaffected" else state or status
            yield finding(subject.text("name"), package, version, fixes.get(package, ""), severity, verdict)


def _from_purl(reference: str) -> tuple[str, str]:
    purl = re.match(r"pkg:[^/]+/(@?[^@?#]+)(?:@([^?#]+))?", reference)
    return (purl[1], purl[2] or "") if purl else (reference, "")


def _severity(entry: Node) -> str:
    """By the source of the record where it gives one, as the scanner itself would show it."""
    source = entry.text("source", "name")
    ratings = sorted(entry.each("ratings"), key=lambda r: r.text("source", "name") != source)
    words = [r.text("severity") for r in ratings]
    words += [rating(r.number("score")) for r in ratings if r.text("method").startswith("CVSS")]
    return next(filter(severity_of, words), "")
