"""Amazon Inspector's findings, and Security Hub's in the AWS Security Finding Format."""

from cvelens.domain.ids import is_cve
from cvelens.domain.vulnerability import FindingState, FixState
from cvelens.readers.cve_values import named_cves
from cvelens.readers.ecosystems import ecosystem_of
from cvelens.readers.layout import Level, text_at
from cvelens.readers.node import Node
from cvelens.readers.words import number_in


def is_inspector_reply(reply: Node) -> bool:
    return _lists(reply, "findings", "findingArn")


def is_hub_reply(reply: Node) -> bool:
    return _lists(reply, "Findings", "ProductArn") or _lists(reply, "findings", "ProductArn")


def _lists(reply: Node, findings: str, member: str) -> bool:
    if reply.at(findings).value == []:
        return set(reply.value) <= {findings, "nextToken", "NextToken", "ResponseMetadata"}
    return member in reply.first(findings)


def _package(package: Node) -> dict[str, object]:
    """AWS gives a version's epoch and release apart, and writes an epoch of 0 into the fixed version."""
    epoch, release = number_in(text_at(package, "epoch | Epoch")), text_at(package, "release | Release")
    version = text_at(package, "version | Version") + (f"-{release}" if release else "")
    fix = text_at(package, "fixedInVersion | FixedInVersion")
    return {
        "package": text_at(package, "name | Name"),
        "version": f"{epoch:.0f}:{version}" if epoch else version,
        "fix": "" if fix == "NotAvailable" else fix.removeprefix("0:"),
        "if_unfixed": FixState.NO_FIX if fix == "NotAvailable" else None,
        # For a system's package the manager is only `OS`, and the resource's platform stands.
        "ecosystem": ecosystem_of(text_at(package, "packageManager | PackageManager")),
        "location": text_at(package, "filePath | FilePath"),
    }


def _ids(flaw: Node) -> dict[str, object]:
    """A vendor's advisory lists the CVEs that it fixes as related. Beside a CVE, those are other flaws."""
    name = text_at(flaw, "vulnerabilityId | Id")
    related = [*flaw.texts("relatedVulnerabilities"), *flaw.texts("RelatedVulnerabilities")]
    return {"id": name, "aliases": [] if is_cve(name) else list(filter(is_cve, related))}


def _resource(resource: Node) -> dict[str, object]:
    """An image goes by its repository and tag, since its ARN changes with each build."""
    image = resource.at("details", "awsEcrContainerImage") or resource.at("Details", "AwsEcrContainerImage")
    name, tag = text_at(image, "repositoryName | RepositoryName"), text_at(image, "imageTags | ImageTags")
    digest = text_at(image, "imageHash | ImageDigest")
    tagged = f"{name}:{tag}" if tag else f"{name}@{digest}".rstrip("@")
    return {
        "asset": tagged if name else text_at(resource, "id | Id"),
        "release": digest,
        "ecosystem": text_at(resource, "details.*.platform"),
    }


def _by_title(found: Node) -> dict[str, object]:
    """For a finding that lists no vulnerability: the CVE that its title names, or else its rule."""
    title = text_at(found, "title | Title")
    if cves := named_cves(title):
        return {"id": cves[0], "aliases": cves[1:]}
    rule = text_at(found, "codeVulnerabilityDetails.detectorId | Compliance.SecurityControlId")
    advice = text_at(found, "remediation.recommendation.text | Remediation.Recommendation.Text")
    return {"id": rule or title, "title": title, "check": title, "fix": advice.replace("None Provided", "")}


def _inspector_finding(found: Node) -> dict[str, object]:
    fields = _resource(found.first("resources"))
    return fields if found.at("packageVulnerabilityDetails") else fields | _by_title(found)


def _per_resource(found: Node) -> list[Node]:
    """A finding once for each resource that it is about."""
    return [Node(found.value | {"Resources": [resource.value]}) for resource in found.each("Resources")] or [
        found
    ]


def _hub_finding(found: Node) -> dict[str, object]:
    fields = _resource(found.first("Resources")) | {"state": _hub_state(found)}
    products = found.at("ProductFields").members()
    fields["ecosystem"] = next((value.text() for name, value in products if name.endswith("/platform")), "")
    return fields if found.at("Vulnerabilities") else fields | _by_title(found)


def _hub_state(found: Node) -> str:
    if found.text("Compliance", "Status") == "PASSED":
        return FindingState.NOT_AFFECTED
    words = (found.text("Workflow", "Status"), found.text("ProductFields", "aws/inspector/FindingStatus"))
    if "SUPPRESSED" in words:
        return FindingState.DISMISSED
    if "RESOLVED" in words or "CLOSED" in words or found.text("RecordState") == "ARCHIVED":
        return FindingState.FIXED
    return FindingState.INFORMATIONAL if found.text("Severity", "Label") == "INFORMATIONAL" else ""


def _inspector(path: str) -> Level:
    packages = Level("vulnerablePackages", more=_package)
    return Level(
        path,
        Level("packageVulnerabilityDetails", packages, more=_ids, cvss="cvss.scoringVector"),
        more=_inspector_finding,
        id="packageVulnerabilityDetails.vulnerabilityId",
        description="description",
        cwe="codeVulnerabilityDetails.cwes",
        epss="epss.score",
        location="codeVulnerabilityDetails.filePath.filePath",
        severity="severity",
        state=lambda found: found.text("severity" if found.text("severity") == "INFORMATIONAL" else "status"),
    )


def _security_hub(path: str) -> Level:
    packages = Level("VulnerablePackages", more=_package)
    flaws = Level(
        "Vulnerabilities",
        packages,
        more=_ids,
        cwe="CodeVulnerabilities.Cwes",
        cvss="Cvss.BaseVector",
        epss="EpssScore",
    )
    finding = Level(
        _per_resource,
        flaws,
        more=_hub_finding,
        id="Title",
        description="Description",
        severity="Severity.Label | FindingProviderFields.Severity.Label",
    )
    return Level(path, finding)


INSPECTOR_REPLY, INSPECTOR_FINDING = _inspector("findings"), _inspector("")
HUB_REPLY, HUB_FINDING = _security_hub("Findings | findings"), _security_hub("")
