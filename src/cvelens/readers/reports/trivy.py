"""Trivy: reports on an artifact or a cluster, the array of versions before 0.20, and Trivy Operator."""

from collections.abc import Iterator

from msgspec.structs import replace

from cvelens.domain.vulnerability import FixState, Row, Vulnerability
from cvelens.readers.findings import best_vector, finding, image_digest, scanned
from cvelens.readers.node import Node, ReportError

_CLUSTER_LISTS = ("Resources", "Findings", "Vulnerabilities", "Misconfigurations")
_ABANDONED = ("will_not_fix", "end_of_life")
_HEADER = frozenset({"SchemaVersion", "CreatedAt", "Metadata", "Trivy", "ReportID", "ClusterName"})


def is_report(report: Node) -> bool:
    if not report.at("Results"):
        return "SchemaVersion" in report and report.value.keys() <= {*_HEADER, "Results"}
    return report.at("Results").is_list and "Target" in report.first("Results")


def is_cluster(report: Node) -> bool:
    return any(name in report for name in _CLUSTER_LISTS) or report.value.keys() <= _HEADER


def is_target(result: Node) -> bool:
    return "Vulnerabilities" in result or result.value.keys() <= {
        *("Target", "Class", "Type", "Packages", "Secrets", "MisconfSummary", "Misconfigurations")
    }


def is_resource(resource: Node) -> bool:
    report = resource.at("report") if resource.is_object else resource
    return "vulnerabilities" in report and "artifact" in report


def is_resource_list(resources: Node) -> bool:
    """`kubectl get` can list other kinds of report beside those of vulnerabilities."""
    return not resources.at("items") or any(map(is_resource, resources.each("items")))


def read_report(report: Node) -> Iterator[Row]:
    if (report.number("SchemaVersion") or 0) > 2 and "Results" not in report:
        raise ReportError(f"schema version {report.text('SchemaVersion')} is not supported")
    artifact = "" if report.text("ArtifactName") == "." else report.text("ArtifactName")
    digest = image_digest(*report.texts("Metadata", "RepoDigests"))
    yield from scanned(artifact, on=report.text("CreatedAt"))
    for result in report.each("Results"):
        yield from read_target(result, artifact, digest, report.text("CreatedAt"))


def read_cluster(report: Node) -> Iterator[Row]:
    for name in _CLUSTER_LISTS:
        for resource in report.each(name):
            workload = "/".join(filter(None, map(resource.text, ("Namespace", "Kind", "Name"))))
            if error := resource.text("Error"):
                yield Vulnerability.invalid(workload, f"the scan of {workload} failed: {error}")
            else:
                yield from scanned(workload)
            for result in resource.each("Results"):
                yield from read_target(result, workload)


def read_target(result: Node, asset: str = "", digest: str = "", created: str = "") -> Iterator[Row]:
    if not asset:
        yield from scanned(asset := result.text("Target"), on=created)
    yield from (replace(row, release=digest) for row in _vulnerabilities(result, asset))


def _vulnerabilities(result: Node, asset: str) -> Iterator[Vulnerability]:
    for entry in result.each("Vulnerabilities"):
        # Here `fixed` says that a fix exists, not that it is installed.
        status = entry.text("Status")
        yield _vulnerability(entry, asset, result, "" if status == "fixed" else status)
    for modified in result.each("ExperimentalModifiedFindings"):
        if modified.text("Type") == "vulnerability":
            yield _vulnerability(modified.at("Finding"), asset, result, modified.text("Status"))


def _vulnerability(entry: Node, asset: str, result: Node, state: str) -> Vulnerability:
    package, target = entry.text("PkgName"), result.text("Target")
    if not (name := entry.text("VulnerabilityID")):
        return Vulnerability.invalid(target, f"an entry for {package or target} has no VulnerabilityID")
    scores = dict(entry.members("CVSS"))
    vendors = [vendor for vendor in (entry.text("SeveritySource"), "nvd", *scores) if vendor in scores]
    found = finding(
        asset,
        package,
        entry.text("InstalledVersion"),
        entry.text("FixedVersion"),
        entry.text("Severity"),
        state,
        entry.text("PkgPath") or target,
        entry.text("PkgIdentifier", "PURL"),
        ecosystem=result.text("Type"),
        if_unfixed=FixState.WILL_NOT_FIX if entry.text("Status") in _ABANDONED else FixState.NO_FIX,
    )
    return Vulnerability.of(
        name,
        entry.text("Description") or entry.text("Title"),
        entry.joined("CweIDs"),
        best_vector(scores[v].text(kind) for v in vendors for kind in ("V3Vector", "V40Vector", "V2Vector")),
        # Other vendor ids, such as a DSA, name a bundle of fixes and not this flaw.
        aliases=[other for other in entry.texts("VendorIDs") if other.startswith("GHSA-")],
        findings=[found],
    )


def read_resources(resources: Node) -> Iterator[Row]:
    for resource in filter(is_resource, resources.each("items")):
        yield from read_resource(resource)


def read_resource(resource: Node) -> Iterator[Row]:
    report = resource.at("report")
    image = ":".join(filter(None, (report.text("artifact", "repository"), report.text("artifact", "tag"))))
    yield from scanned(image, on=report.text("updateTimestamp"))
    for entry in report.each("vulnerabilities"):
        found = finding(
            image,
            entry.text("resource"),
            entry.text("installedVersion"),
            entry.text("fixedVersion"),
            entry.text("severity"),
            location=entry.text("target"),
            purl=entry.text("packagePURL"),
            ecosystem=entry.text("packageType"),
            if_unfixed=FixState.NO_FIX,
        )
        text = entry.text("description") or entry.text("title")
        yield Vulnerability.of(entry.text("vulnerabilityID"), text, findings=[found], place=image)
