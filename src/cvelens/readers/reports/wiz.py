"""Wiz: the Wiz CLI's scan, the API's vulnerability findings, and the CSV reports of findings and issues."""

from cvelens.domain.vulnerability import FindingState, FixState
from cvelens.readers.columns import bare_name
from cvelens.readers.cve_values import named_cves
from cvelens.readers.ecosystems import ecosystem_of_file
from cvelens.readers.layout import Level, always, text_at
from cvelens.readers.node import Node

NEXT_PAGE = ("data", "vulnerabilityFindings", "pageInfo", "hasNextPage")


def is_reply(reply: Node) -> bool:
    return "nodes" in reply.at("data", "vulnerabilityFindings")


def _failure(scan: Node) -> str:
    state = scan.text("status", "state")
    if bare_name(state) not in ("", "success"):
        return scan.text("status", "details") or f"its status is {state}"
    return "" if scan.at("result") else "it has no result"


def _ecosystem(row: Node) -> str:
    """By the command that Wiz advises, such as `go get` or `apt upgrade`, or else by the package's file."""
    command = text_at(row, "remediation").removeprefix("sudo ").partition(" ")[0]
    return command if command.islower() else ecosystem_of_file(text_at(row, "locationPath | locationpath"))


def _flaws(path: str) -> Level:
    return Level(
        path,
        id="name",
        description="description",
        kev="hasCisaKevExploit",
        kev_due="cisaKevDueDate",
        fix="fixedVersion",
        if_unfixed=always(FixState.NO_FIX),
        severity="severity",
    )


_PACKAGES = Level(
    "result.osPackages | result.libraries | result.cpes",
    _flaws("vulnerabilities"),
    package="name",
    version="version",
    ecosystem=lambda package: ecosystem_of_file(package.text("path")),
    location="path",
)
_APPLICATIONS = Level(
    "result.applications",
    Level("vulnerabilities", _flaws("vulnerability"), version="version", location="path"),
    package="name",
)
SCAN = Level(
    "",
    _PACKAGES,
    _APPLICATIONS,
    asset="scanOriginResource.name",
    release="scanOriginResource.digest",
    scan_date="createdAt",
    failure=_failure,
)
REPLY = Level(
    "",
    Level(
        "data.vulnerabilityFindings.nodes",
        id="name",
        description="CVEDescription | description",
        kev="hasCisaKevExploit",
        asset="vulnerableAsset.name | vulnerableAsset.id",
        package="detailedName",
        version="version",
        ecosystem=_ecosystem,
        location="locationPath",
        fix="fixedVersion",
        if_unfixed=lambda found: FixState.UNKNOWN if "fixedVersion" in found else None,
        severity="vendorSeverity | severity | CVSSSeverity",
        state="status",
    ),
    failure="errors.message",
)
FINDING_ROW = Level(
    id="name",
    description="cvedescription | description",
    kev="hascisakevexploit",
    asset="assetname | assetid",
    package="detailedname",
    version="version",
    ecosystem=_ecosystem,
    location="locationpath",
    fix="fixedversion",
    if_unfixed=lambda row: FixState.UNKNOWN if "fixedversion" in row else None,
    severity="vendorseverity | severity | cvssseverity",
    # `Status` is the asset's.
    state="findingstatus",
)
ISSUE_ROW = Level(
    id="controlid | issueid",
    aliases=lambda row: named_cves(row.text("title")),
    title="title",
    description="description",
    asset="resourcename | resourceexternalid",
    fix="remediationrecommendation",
    check="title",
    severity="severity",
    state=lambda row: (
        FindingState.INFORMATIONAL
        if (row.text("severity").upper(), row.text("status").upper()) == ("INFORMATIONAL", "OPEN")
        else row.text("status")
    ),
)
