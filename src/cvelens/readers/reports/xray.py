"""JFrog Xray: its reports and exports, the summary of an artifact, and `jf scan` and `jf audit`."""

import re
from collections.abc import Callable, Iterator
from zlib import crc32

from cvelens.domain.vulnerability import FixState
from cvelens.readers.columns import bare_name
from cvelens.readers.ecosystems import ecosystem_of
from cvelens.readers.layout import Field, Level, always, text_at
from cvelens.readers.node import Node

# `gav://group:name:1.0`, or with a distribution and an epoch, `deb://debian:stretch:libx11:2:1.6.4-3`.
_COMPONENT = re.compile(r"(?:(\w+)://)?(.+?):((?:\d+:)?[^:]+)")
_SCAN_MEMBERS = frozenset(
    {"scan_id", "component_id", "package_type", "status", "xray_data_url"}
    | {"vulnerabilities", "violations", "licenses"}
)
_SYSTEMS = ("deb", "rpm", "alpine", "")


def is_report(report: Node) -> bool:
    return not report.at("rows") or "vulnerable_component" in report.first("rows")


def is_export(export: Node) -> bool:
    return "source_comp_id" in export.first("data") if export.at("data") else len(export.value) == 2


def is_summary(summary: Node) -> bool:
    return "general" in summary.first("artifacts")


def is_scan(scan: Node) -> bool:
    first = scan.first("vulnerabilities") or scan.first("violations")
    return "components" in first or (not first and scan.value.keys() <= _SCAN_MEMBERS)


def _package(component: str) -> dict[str, object]:
    parts = _COMPONENT.fullmatch(component)
    if parts is None:
        return {"package": component}
    kind, name, version = parts.groups("")
    return {
        "package": name.rpartition(":")[2] if kind in _SYSTEMS else name,
        "version": version,
        "ecosystem": kind,
    }


def _artifact(paths: str) -> Field:
    return lambda node: text_at(node, paths).rpartition("://")[2]


def _fix(*path: str) -> Field:
    """Xray writes a version as `[1.2]` or as `≥ 1.2`."""
    return lambda node: ", ".join(version.strip("[]≥ ") for version in node.gather(path))


def _is_vulnerability(issue: Node) -> bool:
    """The other kinds of issue are about licences and about packages that are out of date."""
    return text_at(issue, "issue_type | type").lower() in ("", "security")


def _id(issue: Node) -> str:
    """An export can leave an issue with no CVE unnamed. Its summary then gives it a name that lasts."""
    name, summary = text_at(issue, "cve.cve | cve.id | issue_id | issueId | id"), issue.text("summary")
    return name or (summary and f"Xray-{crc32(summary.encode()):08x}")


def _per_cve(paths: str, *cves: str) -> Callable[[Node], Iterator[Node]]:
    """Each issue once for each of its CVEs, which has a vector of its own and is put in `cve`."""

    def issues(parent: Node) -> Iterator[Node]:
        for issue in (issue for name in paths.split(" | ") for issue in parent.objects((name,))):
            whole = issue.whole()
            for record in list(issue.objects(cves)) or [Node({})]:
                yield Node(whole | {"cve": record.whole()})

    return issues


def _issues(paths: str, packages: Level, cves: tuple[str, ...] = ("cves",)) -> Level:
    return Level(
        _per_cve(paths, *cves),
        packages,
        only=_is_vulnerability,
        id=_id,
        aliases="issue_id | issueId",
        title="summary",
        description="description | component_versions.more_details.description",
        cwe="cve.cwe",
        cvss="cve.cvss_v3_vector | cve.cvssV3Vector | cve.cvss_v3 | cve.cvss_v2_vector | cve.cvss_v2",
        severity="severity",
    )


def _components(issue: Node) -> Iterator[Node]:
    return (Node({"id": name, "details": details.whole()}) for name, details in issue.members("components"))


def _summarised_components(issue: Node) -> Iterator[Node]:
    """The first version of the API names a component only at the end of its path."""
    ends = ({"component_id": path.rpartition("/")[2]} for path in issue.texts("impact_path"))
    return issue.objects(("components",)) if issue.at("components") else map(Node, ends)


def _summarised_package(component: Node) -> dict[str, object]:
    name, version = component.text("component_id"), component.text("version")
    kind = component.text("pkg_type").lower()
    if not version:
        return _package(name)
    is_system = ecosystem_of(kind) in ("deb", "rpm", "apk")
    return {"package": name.rpartition(":")[2] if is_system else name, "version": version, "ecosystem": kind}


def _failure(scan: Node) -> str:
    status = scan.text("status")
    return "" if bare_name(status) in ("", "completed") else f"its status is {status}"


_UNFIXED = always(FixState.NO_FIX)

REPORT = _issues(
    "rows",
    Level(
        more=lambda row: _package(row.text("vulnerable_component")),
        asset=_artifact("impacted_artifact | path"),
        fix=_fix("fixed_versions"),
        if_unfixed=_UNFIXED,
    ),
)
EXPORT = _issues(
    "data",
    Level(
        more=lambda issue: _package(issue.text("source_comp_id")),
        fix=_fix("component_versions", "fixed_versions"),
        if_unfixed=_UNFIXED,
    ),
    cves=("component_versions", "more_details", "cves"),
)
SUMMARY = Level(
    "",
    Level(
        "artifacts",
        _issues(
            "issues", Level(_summarised_components, more=_summarised_package, fix=_fix("fixed_versions"))
        ),
        asset="general.name",
    ),
    failure="errors.error",
)
SCAN = Level(
    "",
    _issues(
        "vulnerabilities | violations",
        Level(
            _components,
            more=lambda component: _package(component.text("id")),
            asset=_artifact("details.impact_paths.component_id"),
            fix=_fix("details", "fixed_versions"),
            if_unfixed=_UNFIXED,
        ),
    ),
    asset=_artifact("component_id"),
    failure=_failure,
)
SIMPLE_JSON = Level(
    "",
    _issues(
        "vulnerabilities | securityViolations",
        Level(
            asset="impactPaths.name",
            package="impactedPackageName",
            version="impactedPackageVersion",
            ecosystem="impactedPackageType",
            fix=_fix("fixedVersions"),
            if_unfixed=_UNFIXED,
            # Contextual analysis writes `Not Applicable` where the vulnerable code is never reached.
            state="applicable",
        ),
    ),
    failure="errors.errorMessage",
)
