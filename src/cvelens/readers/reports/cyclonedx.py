"""CycloneDX 1.4 and later: the vulnerabilities of a BOM, with their VEX analysis."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from cvelens.domain.cvss import best_vector
from cvelens.domain.ids import is_cve
from cvelens.domain.vulnerability import Finding, FindingState, Vulnerability
from cvelens.readers.findings import finding, package_of, prose, rating, severity_of, state_of
from cvelens.readers.node import Node, ReportError

_UPGRADE = re.compile(r"Upgrade (\S+) to version ([^;]+)")


class _Component(NamedTuple):
    package: str
    version: str
    asset: str = ""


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
            ", ".join(_stated_weaknesses(entry)),
            best_vector(r.text("vector") for r in entry.each("ratings") if r.text("method") != "OWASP"),
            aliases=[other for other in others if not (is_cve(name) and is_cve(other))],
            findings=_findings(entry, subject, components),
            rejected=bool(entry.at("rejected")),
        )


def _stated_weaknesses(entry: Node) -> list[str]:
    """A BOM that cvelens wrote has its predictions in `cwes` too, and says which they are."""
    answers = [answer.split() for answer in _properties(entry, "cvelens:weakness")]
    guesses = {words[0].removeprefix("CWE-") for words in answers if words and "source=record" not in words}
    return [cwe for cwe in entry.texts("cwes") if cwe not in guesses]


def _properties(holder: Node, name: str) -> list[str]:
    return [pair.text("value") for pair in holder.each("properties") if pair.text("name") == name]


def _components(level: list[Node]) -> Iterator[tuple[str, _Component]]:
    for component in filter(None, level):
        name, group = component.text("name"), component.text("group")
        if group:
            name = f"{group}{'/' if group.startswith('@') else ':'}{name}"
        asset = "".join(_properties(component, "cvelens:asset"))
        for reference in filter(None, (component.text("purl"), component.text("bom-ref"))):
            yield reference, _Component("" if name == asset else name, component.text("version"), asset)
        yield from _components(list(component.each("components")))


def _findings(entry: Node, subject: Node, components: dict[str, _Component]) -> Iterator[Finding]:
    severity, state = _severity(entry), entry.text("analysis", "state")
    fixes = dict(_UPGRADE.findall(entry.text("recommendation")))
    for target in list(entry.each("affects")) or [Node(None)] * bool(state or subject):
        # A BOM-Link, `urn:cdx:serial/version#reference`, can point into another BOM.
        reference = unquote(re.sub(r"^urn:cdx:[^#]*#", "", target.text("ref")))
        known = components.get(target.text("ref")) or components.get(reference)
        package, installed, asset = known or _Component(*package_of(reference))
        statuses = {v.text("version") or v.text("range"): v.text("status") for v in target.each("versions")}
        # Where the component has a version, the others that are listed are not installed.
        for version in [installed] if installed or not statuses else statuses:
            status = statuses.get(version, "")
            if status != "unaffected" or state_of(state) is FindingState.FIXED:
                status = state or (FindingState.UNDER_INVESTIGATION if status == "unknown" else status)
            yield finding(
                asset or subject.text("name"), package, version, fixes.get(package, ""), severity, status
            )


def _severity(entry: Node) -> str:
    """By the source of the record where it gives one, as the scanner itself would show it."""
    source = entry.text("source", "name")
    ratings = sorted(entry.each("ratings"), key=lambda r: r.text("source", "name") != source)
    words = [r.text("severity") for r in ratings]
    words += [rating(r.number("score")) for r in ratings if r.text("method").startswith("CVSS")]
    return next(filter(severity_of, words), "")
