"""Dependency-Track: its Finding Packaging Format, and the findings that its API lists."""

from cvelens.domain.vulnerability import FindingState, VexAnalysis
from cvelens.readers.findings import qualified_name
from cvelens.readers.layout import Level, text_at
from cvelens.readers.node import Node
from cvelens.readers.words import state_of

_ALIASES = ("cveId", "ghsaId", "osvId", "snykId", "sonatypeId", "gsdId")


def is_export(export: Node) -> bool:
    return export.text("meta", "application") == "Dependency-Track"


def is_finding(found: Node) -> bool:
    return "vulnId" in found.at("vulnerability")


def _fix(found: Node) -> str:
    """Where the ranges that affect this package end, or else what the advisory says is patched."""
    package = found.text("component", "purl").partition("?")[0].rpartition("@")[0]
    ranges = found.each("vulnerability", "affectedVersions")
    ends = [r.text("versionEndExcluding") for r in ranges if package and r.text("identity") == package]
    return ", ".join(filter(None, ends)) or found.text("vulnerability", "patchedVersions")


def _triage(found: Node) -> dict[str, object]:
    state = found.text("analysis", "state").lower().replace("not_set", "")
    justification = found.text("analysis", "justification").lower().replace("not_set", "")
    detail = text_at(found, "analysis.detail | analysis.details")
    is_open = state_of(state) in (FindingState.AFFECTED, FindingState.UNDER_INVESTIGATION)
    if is_open and found.at("analysis", "isSuppressed").value is True:
        return {"state": FindingState.DISMISSED, "analysis": VexAnalysis(detail=detail) if detail else None}
    return {"state": state, "analysis": VexAnalysis(state, justification, (), detail) if state else None}


def _findings(path: str) -> Level:
    return Level(
        path,
        more=_triage,
        id="vulnerability.vulnId",
        aliases=" | ".join(f"vulnerability.aliases.{name}" for name in _ALIASES),
        title="vulnerability.title",
        description="vulnerability.description",
        cwe="vulnerability.cwes.cweId | vulnerability.cweId",
        cvss="vulnerability.cvssV3Vector | vulnerability.cvssV4Vector | vulnerability.cvssV2Vector",
        epss="vulnerability.epssScore",
        asset="component.projectName",
        release="component.projectVersion",
        package=lambda found: qualified_name(
            found.text("component", "group"), found.text("component", "name")
        ),
        version="component.version",
        purl="component.purl",
        fix=_fix,
        severity="vulnerability.severity",
    )


EXPORT = Level(
    "", _findings("findings"), asset="project.name", release="project.version", scan_date="meta.timestamp"
)
FINDING = _findings("")
