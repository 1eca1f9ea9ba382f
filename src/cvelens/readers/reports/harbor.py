"""Harbor's vulnerability report, by itself or under its media type as the API returns it."""

from cvelens.domain.vulnerability import FixState
from cvelens.readers.layout import Level, always, text_at
from cvelens.readers.node import Node

MEDIA_TYPES = (
    "application/vnd.security.vulnerability.report; version=1.1",
    "application/vnd.scanner.adapter.vuln.report.harbor+json; version=1.0",
)
_VECTORS = (
    "preferred_cvss.vector_v3",
    "vendor_attributes.CVSS.nvd.V3Vector",
    "vendor_attributes.CVSS.*.V3Vector",
    "vendor_attributes.CVSS.*.V40Vector",
    "preferred_cvss.vector_v2",
    "vendor_attributes.CVSS.*.V2Vector",
)
_DIGEST = "artifact_digests | artifact_digest"


def is_report(report: Node) -> bool:
    return not report.at("vulnerabilities") or "package" in report.first("vulnerabilities")


def _image(report: Node) -> str:
    """The API's reply names no image, and then the digest that its findings give stands for it."""
    name = text_at(report, "artifact.repository_name | artifact.repository")
    tag = report.text("artifact", "tag")
    return f"{name}:{tag}" if name and tag else name or _digest(report)


def _digest(report: Node) -> str:
    return report.text("artifact", "digest") or text_at(report.first("vulnerabilities"), _DIGEST)


def _report(path: str) -> Level:
    flaws = Level(
        "vulnerabilities",
        id="id",
        description="description",
        cwe="cwe_ids",
        cvss=" | ".join(_VECTORS),
        release=_DIGEST,
        package="package",
        version="version",
        fix="fix_version",
        if_unfixed=always(FixState.NO_FIX),
        severity="severity",
    )
    return Level(path, flaws, asset=_image, scan_date="generated_at")


REPLY, REPORT = _report("*"), _report("")
