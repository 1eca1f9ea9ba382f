"""One module for each kind of report. Those in JSON are told apart by the members of their objects."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

from cvelens.domain.vulnerability import Row
from cvelens.readers.cve_feeds import FeedKind, cna_record, cve5_record, kev_record, nvd1_record, nvd2_record
from cvelens.readers.node import Node
from cvelens.readers.reports import (
    aws,
    cargo_audit,
    csaf,
    cve_sources,
    cyclonedx,
    defender,
    dependency_check,
    dependency_track,
    github,
    gitlab,
    govulncheck,
    grype,
    harbor,
    npm,
    nuclei,
    openvex,
    osv,
    own,
    pip_audit,
    prisma,
    sarif,
    snyk,
    trivy,
    wiz,
    xray,
)

_UNMISTAKABLE = frozenset(
    {
        "cvelens_report",
        "techniques",
        "ArtifactName",
        "ArtifactType",
        "bomFormat",
        "runs",
        "auditReportVersion",
        "protocol_version",
        "template-id",
        "templateID",
    }
)


class Format(NamedTuple):
    name: str
    members: str | tuple[str, ...]
    """The members that an object of this format always has: their names, or those joined by spaces."""
    read: Callable[[Node], Iterable[Row]]
    confirms: Callable[[Node], bool] = lambda _: True
    """A closer look, where other JSON has the same members."""
    is_scanner: bool = True
    """One tool issues the ids, so they hold in all its reports and not only within a file."""
    next_page: tuple[str, ...] = ()
    """The path to what an API's reply holds only if it is not the last page."""

    @property
    def member_names(self) -> set[str]:
        return set(self.members.split() if isinstance(self.members, str) else self.members)

    @property
    def is_unmistakable(self) -> bool:
        """Whether its members are such as no other tool would write."""
        return not _UNMISTAKABLE.isdisjoint(self.member_names)


_read_nvd_reply = cve_sources.reader(nvd2_record, "vulnerabilities")

FORMATS = (
    Format("cvelens", "cvelens_report results", own.read_report, is_scanner=False),
    Format("cvelens", "id status weaknesses techniques", own.read_result, is_scanner=False),
    Format("Trivy", "SchemaVersion ArtifactName", trivy.read_report),
    Format("Trivy", "SchemaVersion ArtifactType", trivy.read_report),
    Format("Trivy", "ClusterName", trivy.read_cluster, trivy.is_cluster),
    Format("Trivy", "SchemaVersion", trivy.read_report, trivy.is_report),
    Format("Trivy", "Results", trivy.read_report, trivy.is_report),
    Format("Trivy", "Target", trivy.read_target, trivy.is_target),
    Format("Trivy Operator", "report", trivy.read_resource, trivy.is_resource),
    Format("Trivy Operator", "apiVersion items", trivy.read_resources, trivy.is_resource_list),
    Format("Grype", "matches", grype.read, grype.is_report),
    Format("CycloneDX", "bomFormat", cyclonedx.read, is_scanner=False),
    Format("SARIF", "version runs", sarif.read, is_scanner=False),
    Format("CSAF", "document", csaf.read, csaf.is_document, is_scanner=False),
    Format("OpenVEX", "@context statements", openvex.read, openvex.is_document, is_scanner=False),
    Format("CVE", FeedKind.CVE5.value, cve_sources.reader(cve5_record)),
    Format("KEV", FeedKind.KEV.value, cve_sources.reader(kev_record, "vulnerabilities")),
    Format("NVD", FeedKind.NVD1.value, cve_sources.reader(nvd1_record, "CVE_Items")),
    Format("NVD", FeedKind.NVD2.value, _read_nvd_reply),
    # What people cut out of those feeds, and the replies of other APIs that wrap the same items.
    Format("KEV", "cveID dateAdded", cve_sources.reader(kev_record)),
    Format("NVD", "vulnerabilities", _read_nvd_reply, cve_sources.is_nvd_reply),
    Format("NVD", "cve_items", cve_sources.reader(nvd2_record, "cve_items")),
    Format("NVD", "cve", cve_sources.reader(nvd2_record), cve_sources.is_nvd_item),
    Format("NVD", "id descriptions", cve_sources.reader(nvd2_record), cve_sources.is_bare_nvd_item),
    Format(
        "NVD", "result", cve_sources.reader(nvd1_record, "result", "CVE_Items"), cve_sources.is_old_nvd_reply
    ),
    Format("NVD", "cve", cve_sources.reader(nvd1_record), cve_sources.is_old_nvd_item),
    Format("CNA", "cnaContainer", cve_sources.reader(cna_record)),
    Format("CNA", "affected descriptions", cve_sources.reader(cna_record), cve_sources.is_bare_nvd_item),
    Format("OSV-Scanner", "results", osv.read_scan, osv.is_scan),
    Format("OSV", "id modified", osv.read_record, osv.is_record),
    Format("OSV", "id affected", osv.read_record, osv.is_record),
    Format("pip-audit", "dependencies", pip_audit.read, pip_audit.is_report),
    Format("pip-audit", "name vulns", pip_audit.read_dependency),
    Format("pip-audit", "name skip_reason", pip_audit.read_dependency),
    Format("OSV", "vulns", osv.read_reply, osv.is_reply),
    Format("Dependabot", "security_advisory", github.read_alert),
    Format("Dependabot", "securityVulnerability", github.read_alert),
    Format("Dependabot", "securityAdvisory", github.read_alert),
    Format("Dependabot", "data", github.read_query, github.is_query),
    Format("GitHub advisory", "ghsa_id identifiers", github.read_advisory),
    Format("npm audit", "auditReportVersion vulnerabilities", npm.read),
    Format("npm audit", "advisories metadata", npm.read_advisories),
    Format("npm audit", "advisories actions", npm.read_advisories),
    Format("yarn audit", "type data", npm.read_yarn_line, npm.is_yarn_line),
    Format("Snyk", "ok vulnerabilities", snyk.PROJECT.read),
    Format("Snyk", "id identifiers packageName", snyk.FLAW.read),
    Format("Dependency-Check", "projectInfo dependencies", dependency_check.REPORT.read),
    Format("Dependency-Track", "meta project", dependency_track.EXPORT.read, dependency_track.is_export),
    Format(
        "Dependency-Track",
        "component vulnerability",
        dependency_track.FINDING.read,
        dependency_track.is_finding,
    ),
    Format("GitLab", "version vulnerabilities", gitlab.REPORT.read, gitlab.is_report),
    Format(
        "Inspector", "findings", aws.INSPECTOR_REPLY.read, aws.is_inspector_reply, next_page=("nextToken",)
    ),
    Format("Inspector", "findingArn resources", aws.INSPECTOR_FINDING.read),
    Format("Security Hub", "Findings", aws.HUB_REPLY.read, aws.is_hub_reply, next_page=("NextToken",)),
    Format("Security Hub", "findings", aws.HUB_REPLY.read, aws.is_hub_reply),
    Format("Security Hub", "ProductArn Resources", aws.HUB_FINDING.read),
    Format("Defender", "value", defender.read, defender.is_reply, next_page=("@odata.nextLink",)),
    Format("Defender", "Schema Results", defender.read, defender.is_hunt),
    Format("Defender", "schema results", defender.read, defender.is_hunt),
    Format("Defender", "cveId machineId productName", defender.ITEM.read),
    Format("Defender", "cveId deviceId softwareName", defender.ITEM.read),
    Format("Defender", "CveId DeviceId SoftwareName", defender.ITEM.read),
    Format("Nuclei", "template-id info", nuclei.read),
    Format("Nuclei", "templateID info", nuclei.read),
    Format("Xray", "total_rows rows", xray.REPORT.read, xray.is_report),
    Format("Xray", "total_count data", xray.EXPORT.read, xray.is_export),
    Format("Xray", "artifacts", xray.SUMMARY.read, xray.is_summary),
    Format("Xray", "scan_id", xray.SCAN.read, xray.is_scan),
    Format("Xray", "vulnerabilities securityViolations", xray.SIMPLE_JSON.read),
    *(Format("Harbor", (media_type,), harbor.REPLY.read) for media_type in harbor.MEDIA_TYPES),
    Format("Harbor", "generated_at scanner vulnerabilities", harbor.REPORT.read, harbor.is_report),
    Format("Prisma Cloud", "results", prisma.REPORT.read, prisma.is_report),
    Format("Prisma Cloud", "vulnerabilityDistribution", prisma.REPORT.read),
    Format("Prisma Cloud", "entityInfo", prisma.REPORT.read, prisma.is_ci_scan),
    Format("Wiz", "scanOriginResource", wiz.SCAN.read),
    Format("Wiz", "data", wiz.REPLY.read, wiz.is_reply, next_page=wiz.NEXT_PAGE),
    Format("cargo audit", "database lockfile vulnerabilities", cargo_audit.REPORT.read),
    Format("govulncheck", "Vulns", govulncheck.EARLY_REPORT.read, govulncheck.is_early_report),
)
GOVULNCHECK = Format("govulncheck", "protocol_version", govulncheck.read)
"""Its report is not one object, but all those of a file."""


@lru_cache(maxsize=256)
def candidates(members: tuple[str, ...]) -> tuple[Format, ...]:
    """The formats that an object with these members may have. A file of plain rows asks only once."""
    return tuple(known for known in FORMATS if known.member_names <= set(members))
