"""GitLab's security reports. Dependency and container scanning share their schema with its other scanners."""

import re

from cvelens.domain.ids import cves_in, public_id
from cvelens.domain.vulnerability import FixState
from cvelens.readers.ecosystems import ecosystem_of_file
from cvelens.readers.layout import Level, text_at
from cvelens.readers.node import Node

_UPGRADE = re.compile(r"Upgrade (?:\S+ )?(?:from \S+ )?to (?:versions? )?(v?\d\S*(?:(?<=,) v?\d\S*)*)")
_NO_SOLUTION = re.compile(r"No solution provided|Unfortunately, there is no solution", re.IGNORECASE)


def is_report(report: Node) -> bool:
    if not report.at("vulnerabilities"):
        return "scanner" in report.at("scan") or "remediations" in report or "dependency_files" in report
    first = report.first("vulnerabilities")
    return "identifiers" in first and "location" in first


def _identifiers(flaw: Node) -> dict[str, object]:
    """The published ids and CWEs. A flaw with no published id goes by its first identifier."""
    listed = list(flaw.objects(("identifiers",)))
    weaknesses = [one for one in listed if one.text("type").lower() == "cwe"]
    # Before schema 15, `cve` is a key that joins the file, the package and an id.
    published = [
        name for one in listed if (name := public_id(one.text("value")) or public_id(one.text("name")))
    ]
    names = published or cves_in(flaw.text("cve")) or [text_at(one, "name | value") for one in listed[:1]]
    return {
        "id": next(iter(names), flaw.text("id")),
        "aliases": names[1:],
        "cwe": [one.text("value") for one in weaknesses],
    }


def _solution(flaw: Node) -> dict[str, object]:
    solution = flaw.text("solution")
    if _NO_SOLUTION.match(solution):
        return {"if_unfixed": FixState.NO_FIX}
    upgrade = _UPGRADE.match(solution)
    return {"fix": upgrade[1].rstrip(".,") if upgrade else solution}


def _title(flaw: Node) -> str:
    """Container scanning gives `CVE-... in libc6` for a name, which says nothing of the flaw."""
    name = flaw.text("name")
    return "" if cves_in(name) and flaw.text("description") else name


def _failure(report: Node) -> str:
    if report.text("scan", "status") in ("", "success"):
        return ""
    return text_at(report, "scan.messages.value") or f"its status is {report.text('scan', 'status')}"


_FLAWS = Level(
    "vulnerabilities",
    more=lambda flaw: _identifiers(flaw) | _solution(flaw),
    title=_title,
    description="description | message",
    cvss="cvss_vectors.vector",
    asset="location.image | location.hostname | location.file",
    package="location.dependency.package.name",
    version="location.dependency.version",
    ecosystem=lambda flaw: (
        flaw.text("location", "operating_system") or ecosystem_of_file(flaw.text("location", "file"))
    ),
    location=lambda flaw: (
        f"{flaw.text('location', 'file')}:{line}"
        if (line := flaw.text("location", "start_line"))
        else text_at(flaw, "location.file | location.path")
    ),
    severity="severity",
)
REPORT = Level(
    "", _FLAWS, Level("dependency_files", asset="path"), scan_date="scan.end_time", failure=_failure
)
