"""OWASP Dependency-Check's JSON, XML and CSV. The XML has the JSON's fields under slightly other names."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from cvelens.domain.vulnerability import FindingState, Row
from cvelens.readers.findings import package_of
from cvelens.readers.layout import Level, always, text_at
from cvelens.readers.node import Node, ReportError

XML_UNITS = ("scanInfo", "projectInfo", "dependency")

# A vector is given as one member for each metric, with a value such as `NETWORK` or `N`.
_METRICS = {
    "cvssv3 | cvssV3": {
        "AV": "attackVector",
        "AC": "attackComplexity",
        "PR": "privilegesRequired",
        "UI": "userInteraction",
        "S": "scope",
        "C": "confidentialityImpact",
        "I": "integrityImpact",
        "A": "availabilityImpact",
    },
    "cvssv2 | cvssV2": {
        "AV": "accessVector | cvssAccessVector",
        "AC": "accessComplexity | cvssAccessComplexity",
        # The report misspells it so.
        "Au": "authenticationr | authentication | cvssAuthenticationr",
        "C": "confidentialImpact | confidentialityImpact | cvssConfidentialImpact",
        "I": "integrityImpact | cvssIntegrityImpact",
        "A": "availabilityImpact | cvssAvailabilityImpact",
    },
}


def _vectors(flaw: Node) -> list[str]:
    vectors = [text_at(flaw, "cvssv4.vectorString | cvssV4.vectorString")]
    for names, metrics in _METRICS.items():
        # Before version 5, the metrics stood in the vulnerability itself.
        score = next(filter(None, map(flaw.at, names.split(" | "))), flaw)
        letters = {metric: text_at(score, members)[:1] for metric, members in metrics.items()}
        if all(letters.values()):
            prefix = "CVSS:3.0/" if score.text("version") == "3.0" else ""
            vectors.append(prefix + "/".join(map(":".join, letters.items())))
    return vectors


def _package(dependency: Node) -> dict[str, object]:
    """By its package URL, or else by the Maven coordinates of old versions, or else by its file's name."""
    identifier = text_at(dependency, "packages.id | identifiers.package.id | identifiers").partition(",")[0]
    if identifier.startswith("pkg:"):
        name, version = package_of(identifier)
        is_maven = identifier.startswith("pkg:maven/")
        return {
            "purl": identifier,
            "package": name.replace("/", ":") if is_maven else name,
            "version": version,
        }
    for old in dependency.objects(("identifiers", "identifier"), strict=False):
        if old.text("type") == "maven":
            name, _, version = old.text("name").strip("()").rpartition(":")
            return {"package": name, "version": version, "ecosystem": "maven"}
    return {"package": text_at(dependency, "fileName | dependencyname")}


def _fix(flaw: Node) -> str:
    """Where the range of versions that matched the package ends."""
    ranges = flaw.objects(("vulnerableSoftware", "software"), strict=False)
    return next(
        (r.text("versionEndExcluding") for r in ranges if r.text("vulnerabilityIdMatched") == "true"), ""
    )


def _flaws(path: str, state: str = "") -> Level:
    return Level(
        path,
        id="name",
        description="description",
        cwe="cwes.cwe | cwes | cwe",
        cvss=_vectors,
        kev=lambda flaw: "yes" if flaw.at("knownExploitedVulnerability") else "",
        kev_due="knownExploitedVulnerability.DueDate | knownExploitedVulnerability.dueDate",
        fix=_fix,
        severity="severity | cvssv3.baseSeverity | cvssV3.baseSeverity | cvssv2.severity | cvssV2.severity",
        state=always(state),
    )


def _report(open_flaws: str, suppressed_flaws: str) -> Level:
    suppressed = _flaws(suppressed_flaws, FindingState.DISMISSED)
    return Level(
        "",
        Level("dependencies", _flaws(open_flaws), suppressed, more=_package, location="filePath"),
        asset="projectInfo.name",
        scan_date="projectInfo.reportDate",
        failure=lambda report: (
            report.at("scanInfo", "analysisExceptions")
            and (text_at(report, "scanInfo.analysisExceptions.exception.message") or "an analyzer failed")
        ),
    )


REPORT = _report("vulnerabilities", "suppressedVulnerabilities")
_XML_REPORT = _report("vulnerabilities.vulnerability", "vulnerabilities.suppressedVulnerability")
TABLE_ROW = Level(
    more=_package,
    id="cve",
    description="vulnerability",
    cwe="cwe",
    cvss="cvssv3 | cvssv2",
    asset="project",
    location="dependencypath",
    severity="cvssv3baseseverity | cvssv2severity",
)


def read_xml(elements: Iterator[tuple[Element, Element]]) -> Iterator[Row]:
    report: dict[str, object] = {}
    dependencies = []
    for _, element in elements:
        name = element.tag.rpartition("}")[2]
        if name == "dependency" and element.find("{*}vulnerabilities") is not None:
            dependencies.append(Node.of_xml(element, without=("evidenceCollected", "references")).value)
        elif name in ("scanInfo", "projectInfo"):
            report[name] = Node.of_xml(element).value
    if "projectInfo" not in report:
        raise ReportError("unknown kind of XML (<analysis>); export the report as JSON or CSV")
    return _XML_REPORT.read(Node(report | {"dependencies": dependencies}))
