"""Grype's JSON report."""

from collections.abc import Iterator

from msgspec.structs import replace

from cvelens.domain.ids import is_cve
from cvelens.domain.vulnerability import Finding, FindingState, FixState, Row, Vulnerability
from cvelens.readers.findings import best_vector, finding, image_digest, scanned
from cvelens.readers.node import Node
from cvelens.readers.words import iso_date

_FIX_STATES = {"not-fixed": FixState.NO_FIX, "wont-fix": FixState.WILL_NOT_FIX}


def is_report(report: Node) -> bool:
    if not report.at("matches"):
        return "descriptor" in report or "source" in report or len(report.value) == 1
    return report.at("matches").is_list and "vulnerability" in report.first("matches")


def read(report: Node) -> Iterator[Row]:
    target = report.at("source", "target")
    asset = target.text("userInput") if target.is_object else target.text()
    digest = (
        image_digest(*target.texts("repoDigests"), target.text("manifestDigest")) if target.is_object else ""
    )
    yield from scanned(asset, on=report.text("descriptor", "timestamp"))
    yield from (replace(row, release=digest) for row in _matches(report, asset))


def _matches(report: Node, asset: str) -> Iterator[Vulnerability]:
    for match in report.each("matches"):
        yield from _vulnerabilities(match, asset, "")
    for match in report.each("ignoredMatches"):
        statuses = (rule.text("vex-status") for rule in match.each("appliedIgnoreRules"))
        yield from _vulnerabilities(match, asset, next(filter(None, statuses), FindingState.DISMISSED))


def _vulnerabilities(match: Node, asset: str, state: str) -> Iterator[Vulnerability]:
    own, artifact = match.at("vulnerability"), match.at("artifact")
    found = finding(
        asset,
        artifact.text("name"),
        artifact.text("version"),
        own.joined("fix", "versions"),
        own.text("severity"),
        state,
        artifact.first("locations").text("path"),
        artifact.text("purl"),
        ecosystem=artifact.text("type"),
        if_unfixed=_FIX_STATES.get(own.text("fix", "state"), FixState.UNKNOWN) if "fix" in own else None,
    )
    related = list(match.each("relatedVulnerabilities"))
    cves = {record.text("id"): record for record in related if is_cve(record.text("id"))}
    if is_cve(name := own.text("id")) or not cves:
        yield _merged(
            name, [own, *(r for r in related if r.text("id") == name or r.text("id") not in cves)], found
        )
    elif len(cves) == 1:
        yield _merged(next(iter(cves)), [own, *related], found)
    else:
        # A distribution's advisory bundles several CVEs, and each has a record of its own.
        yield from (_merged(cve, [record, own], found) for cve, record in cves.items())


def _merged(name: str, records: list[Node], found: Finding) -> Vulnerability:
    """One row from a match's records. A distribution's often has no text, and NVD's related one does."""

    def facts(kind: str) -> list[Node]:
        return [fact for record in records for fact in record.each(kind) if fact.text("cve") in (name, "")]

    listings = facts("knownExploited")
    row = Vulnerability.of(
        name,
        max((record.text("description") for record in records), key=len),
        ", ".join(fact.text("cwe") for fact in facts("cwes")),
        best_vector(fact.text("vector") for fact in facts("cvss")),
        aliases=[record.text("id") for record in records],
        findings=[found],
        kev=bool(listings),
        epss=next((fact.number("epss") for fact in facts("epss")), None),
    )
    if not listings:
        return row
    is_ransomware = listings[0].text("knownRansomwareCampaignUse").lower() == "known"
    return replace(row, kev_due=iso_date(listings[0].text("dueDate")), ransomware=is_ransomware)
