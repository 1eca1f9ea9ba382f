"""cvelens's own reports. What the input stated is read again; the answers are left, to be made afresh."""

from collections.abc import Collection, Iterator, Mapping

import msgspec
from msgspec.structs import replace

from cvelens.domain.incomplete import Cause, Incomplete
from cvelens.domain.report import REPORT_FORMAT, Status
from cvelens.domain.ssvc import SsvcPoints
from cvelens.domain.vulnerability import Finding, Row, Vulnerability
from cvelens.readers.findings import scanned
from cvelens.readers.node import Node, ReportError
from cvelens.readers.source import in_file
from cvelens.readers.words import iso_date
from cvelens.text.display import explain_cause

# The other causes are found again by the run that reads the report.
_LASTING_CAUSES = (Cause.SCAN, Cause.SBOM, Cause.INVALID)


def read_report(report: Node) -> Iterator[Row]:
    if report.number("cvelens_report") != REPORT_FORMAT:
        raise ReportError(f"format {report.text('cvelens_report')} needs another version of cvelens")
    has_invalid_rows = False
    for row in map(_vulnerability, report.each("results")):
        has_invalid_rows = has_invalid_rows or bool(row.error)
        yield row
    for asset in report.each("assets"):
        yield from scanned(asset.text("name"), on=asset.text("scanned"))
    for item in report.each("incomplete"):
        yield from lasting(item.text("cause"), item.text("message"), has_invalid_rows=has_invalid_rows)


def read_result(result: Node) -> Iterator[Row]:
    """A line of JSON Lines."""
    yield _vulnerability(result)
    for cause in result.texts("incomplete"):
        yield from lasting(cause)


def lasting(cause: str, message: str = "", *, has_invalid_rows: bool = False) -> Iterator[Incomplete]:
    """What a saved report records as incomplete, if reading it again neither mends nor finds that."""
    if cause in _LASTING_CAUSES and not (cause == Cause.INVALID and has_invalid_rows):
        yield Incomplete(Cause(cause), message or f"{explain_cause(Cause(cause))}; map a complete scan")


def _vulnerability(result: Node) -> Vulnerability:
    if result.text("status") == Status.INVALID:
        return Vulnerability.invalid(result.text("id"), result.text("reason") or "invalid", result.text("id"))
    row = Vulnerability.of(
        result.text("id"),
        result.text("description"),
        result.joined("cwe"),
        result.text("cvss"),
        aliases=result.texts("aliases"),
        findings=[
            replace(msgspec.convert(found.whole(), Finding), change=None) for found in result.each("findings")
        ],
        rejected=result.text("status") == Status.REJECTED,
        kev=bool(result.at("kev")),
        epss=result.number("epss"),
    )
    return replace(
        row,
        kev_due=iso_date(result.text("kev_due")),
        ransomware=bool(result.at("ransomware")),
        ssvc_points=msgspec.convert(result.at("ssvc_points").whole(), SsvcPoints | None),
    )


def is_table(headers: Collection[str]) -> bool:
    """Whether these are the columns of a CSV report, or of a workbook's first sheet."""
    return all(name in headers for name in ("id", "status", "top_weakness_source", "exposed"))


def read_table_row(row: Mapping[str, str], read: Vulnerability, origin: str) -> Iterator[Row]:
    """`read` is the row as a user's own would be read, which takes `status` for the state of a finding."""
    if row["status"] == Status.INVALID:
        yield Vulnerability.invalid(read.id, row.get("notes") or "invalid", read.id)
    else:
        # In a workbook, the findings that closed it follow on another sheet.
        is_closed = row["exposed"].lower() == "false"
        yield replace(read, findings=(), rejected=row["status"] == Status.REJECTED, is_record=is_closed)
    yield from explained_in(row.get("incomplete", ""), origin)


def explained_in(text: str, origin: str) -> Iterator[Incomplete]:
    """The lasting causes that a table explains: in a row's cell or, if it has no rows, in its header."""
    for cause in _LASTING_CAUSES:
        if explain_cause(cause) in text:
            yield from (in_file(origin, found) for found in lasting(cause))
