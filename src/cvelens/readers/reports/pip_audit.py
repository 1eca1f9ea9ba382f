"""pip-audit's JSON report, and the bare list of dependencies that early versions wrote."""

from collections.abc import Iterator

from cvelens.domain.vulnerability import FixState, Vulnerability
from cvelens.readers.findings import finding
from cvelens.readers.node import FailedScanError, Node


def is_report(report: Node) -> bool:
    """Whether this is pip-audit's report, and not a package.json, which has `dependencies` too."""
    return report.value.keys() <= {"dependencies", "fixes"} and (
        report.at("dependencies").is_list
        and all("vulns" in entry or "skip_reason" in entry for entry in report.each("dependencies"))
    )


def read(report: Node) -> Iterator[Vulnerability]:
    dependencies = list(report.each("dependencies"))
    # Most reports skip one, the project itself.
    if dependencies and all("skip_reason" in dependency for dependency in dependencies):
        raise FailedScanError(f"every package was skipped: {dependencies[0].text('skip_reason')[:300]}")
    for dependency in dependencies:
        yield from read_dependency(dependency)


def read_dependency(dependency: Node) -> Iterator[Vulnerability]:
    for entry in dependency.each("vulns"):
        found = finding(
            "",
            dependency.text("name"),
            dependency.text("version"),
            entry.joined("fix_versions"),
            ecosystem="pypi",
            if_unfixed=FixState.NO_FIX if "fix_versions" in entry else None,
        )
        yield Vulnerability.of(
            entry.text("id"), entry.text("description"), aliases=entry.texts("aliases"), findings=[found]
        )
