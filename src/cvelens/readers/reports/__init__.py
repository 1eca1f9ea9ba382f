"""The JSON that scanners and advisory databases write, told apart by the members of its objects."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

from cvelens.domain.vulnerability import Vulnerability
from cvelens.readers.node import Node
from cvelens.readers.reports import csaf, cyclonedx, github, grype, npm, osv, own, pip_audit, sarif, trivy


class Format(NamedTuple):
    name: str
    members: str
    """Those that an object of this format always has."""
    read: Callable[[Node], Iterable[Vulnerability]]
    confirms: Callable[[Node], bool] = lambda _: True


FORMATS = (
    Format("cvelens", "cvelens_report results", own.read_report),
    Format("cvelens", "id status weaknesses techniques", own.read_result),
    Format("Trivy", "SchemaVersion ArtifactName", trivy.read_report),
    Format("Trivy", "SchemaVersion ArtifactType", trivy.read_report),
    Format("Trivy", "ClusterName", trivy.read_cluster, trivy.is_cluster),
    Format("Trivy", "SchemaVersion", trivy.read_report, trivy.is_report),
    Format("Trivy", "Results", trivy.read_report, trivy.is_report),
    Format("Trivy", "Target", trivy.read_target, trivy.is_target),
    Format("Trivy Operator", "report", trivy.read_resource, trivy.is_resource),
    Format("Trivy Operator", "apiVersion items", trivy.read_resources, trivy.is_resource_list),
    Format("Grype", "matches", grype.read, grype.is_report),
    Format("CycloneDX", "bomFormat", cyclonedx.read),
    Format("SARIF", "version runs", sarif.read),
    Format("CSAF", "document", csaf.read, csaf.is_document),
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
)


@lru_cache(maxsize=256)
def candidates(members: tuple[str, ...]) -> tuple[Format, ...]:
    """Cached, so that a file of plain rows pays for this once."""
    return tuple(known for known in FORMATS if set(known.members.split()) <= set(members))
