"""`npm audit --json` of npm 7 and later, and of npm 6, whose advisories pnpm and Yarn 1 write too."""

from collections.abc import Iterator

from cvelens.domain.ids import public_id
from cvelens.domain.vulnerability import FixState, Vulnerability
from cvelens.readers.findings import finding, prose
from cvelens.readers.node import Node, ReportError


def read(report: Node) -> Iterator[Vulnerability]:
    for package, entry in report.members("vulnerabilities"):
        upgrade = entry.at("fixAvailable")
        fix = f"{upgrade.text('name')}@{upgrade.text('version')}" if upgrade.is_object else ""
        # A bare name in `via` is a dependency with an entry of its own. An advisory repeats for each range.
        advisories = {_name(via): via for via in entry.each("via") if via.is_object}
        for name, advisory in advisories.items():
            findings = [
                finding(
                    "",
                    package,
                    "",
                    fix.removeprefix(f"{package}@"),
                    advisory.text("severity"),
                    "",
                    path,
                    ecosystem="npm",
                    if_unfixed=FixState.NO_FIX if upgrade.value is False else None,
                )
                for path in entry.texts("nodes") or [""]
            ]
            yield Vulnerability.of(
                name,
                advisory.text("title"),
                advisory.joined("cwe"),
                advisory.text("cvss", "vectorString"),
                findings=findings,
            )


def read_advisories(report: Node) -> Iterator[Vulnerability]:
    return (_advisory(advisory) for _, advisory in report.members("advisories"))


def is_yarn_line(line: Node) -> bool:
    return line.text("type") in ("auditAdvisory", "auditSummary", "auditAction", "info", "warning", "error")


def read_yarn_line(line: Node) -> Iterator[Vulnerability]:
    if line.text("type") == "error":
        raise ReportError(f"the scan failed: {line.text('data')}")
    if line.text("type") == "auditAdvisory":
        yield _advisory(line.at("data", "advisory"), line.text("data", "resolution", "path"))


def _advisory(advisory: Node, path: str = "") -> Vulnerability:
    # `<0.0.0` is npm's way to say that no version is patched.
    fix = advisory.text("patched_versions").replace("<0.0.0", "")
    installs = list(advisory.each("findings"))
    installs = [install for install in installs if path in install.texts("paths")] or installs or [Node(None)]
    return Vulnerability.of(
        _name(advisory),
        prose(advisory.text("title"), advisory.text("overview")),
        advisory.joined("cwe"),
        advisory.text("cvss", "vectorString"),
        aliases=advisory.texts("cves"),
        findings=[
            finding(
                "",
                advisory.text("module_name"),
                i.text("version"),
                fix,
                advisory.text("severity"),
                "",
                path,
                ecosystem="npm",
                if_unfixed=FixState.NO_FIX if "patched_versions" in advisory else None,
            )
            for i in installs
        ],
    )


def _name(advisory: Node) -> str:
    own = advisory.text("id") or advisory.text("source")
    return advisory.text("github_advisory_id") or public_id(advisory.text("url")) or f"NPM-{own}"
