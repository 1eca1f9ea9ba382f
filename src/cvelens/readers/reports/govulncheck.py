"""`govulncheck -format json`: a stream of messages, in which findings refer to OSV records by id."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from cvelens.domain.vulnerability import FindingState, FixState, Row, Vulnerability
from cvelens.readers.findings import failed_scan, finding, scanned
from cvelens.readers.layout import Level, always
from cvelens.readers.node import Node, ReportError
from cvelens.readers.reports import osv

_OPENING = re.compile(r'[\[\s]*\{\s*"config"\s*:\s*\{[^{}]*"(?:protocol_version|scanner_name|db)"')
_MESSAGES = frozenset({"config", "progress", "SBOM", "osv", "finding"})
# For each level of scan, the member that a finding's first frame has if the vulnerable code is used.
_PROOF_OF_USE = {"symbol": "function", "package": "package"}


def is_stream(opening: str) -> bool:
    return _OPENING.match(opening) is not None


def is_early_report(report: Node) -> bool:
    return (
        "OSV" in report.first("Vulns") if report.at("Vulns") else "Calls" in report or len(report.value) == 1
    )


def read(messages: Node) -> Iterator[Row]:
    """Several runs can follow one another in a file, each starting with its configuration."""
    runs: list[list[Node]] = []
    for message in messages.objects(()):
        if "config" in message or not runs:
            runs.append([])
        runs[-1].append(message)
    for run in runs:
        yield from _run(run)


def _run(messages: list[Node]) -> Iterator[Row]:
    """A record that no finding refers to is about other versions of a module, and is left out."""
    for message in messages:
        if _MESSAGES.isdisjoint(message.value) and message.mentions(b"GO-"):
            raise ReportError("this version's findings cannot be read; update govulncheck")
    records = {m.text("osv", "id"): next(osv.read_record(m.at("osv"))) for m in messages if m.at("osv")}
    proof = _PROOF_OF_USE.get(messages[0].text("config", "scan_level"))
    # The modules that were scanned are those without a version.
    modules = (module for message in messages for module in message.each("SBOM", "modules"))
    asset = next((module.text("path") for module in modules if not module.text("version")), "")
    findings = [message.at("finding") for message in messages if "finding" in message]
    for found in findings:
        name, frame = found.text("osv"), found.first("trace")
        if not name:
            raise ReportError("damaged: a finding has no `osv`")
        place = finding(
            asset,
            frame.text("module"),
            frame.text("version"),
            found.text("fixed_version"),
            state=FindingState.NOT_AFFECTED if proof and frame and not frame.text(proof) else "",
            ecosystem="golang",
            if_unfixed=FixState.NO_FIX,
        )
        yield replace(records.get(name) or Vulnerability.of(name), findings=(place,))
    # govulncheck writes its errors elsewhere, so a failure only shows in where the stream stops.
    if len(messages) == 1 or messages[-1].text("progress", "message").startswith("Fetching"):
        yield failed_scan("it stopped before checking the code", has_results=bool(findings))
    else:
        yield from scanned(asset)


EARLY_REPORT = Level(
    "Vulns",
    Level("Modules", package="Path", version="FoundVersion", fix="FixedVersion"),
    id="OSV.id",
    aliases="OSV.aliases",
    description="OSV.details",
    package="ModPath",
    ecosystem=always("golang"),
)
"""The one document that versions before 0.1 wrote."""
