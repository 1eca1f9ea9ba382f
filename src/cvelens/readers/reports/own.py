"""cvelens's own report. What the input stated is read again; the answers are left, to be made afresh."""

from collections.abc import Iterator

import msgspec

from cvelens.domain.report import REPORT_FORMAT, Status
from cvelens.domain.vulnerability import Finding, Vulnerability
from cvelens.readers.node import Node, ReportError


def read_report(report: Node) -> Iterator[Vulnerability]:
    if report.number("cvelens_report") != REPORT_FORMAT:
        raise ReportError(f"format {report.text('cvelens_report')} needs another version of cvelens")
    for result in report.each("results"):
        yield from read_result(result)


def read_result(result: Node) -> Iterator[Vulnerability]:
    if result.text("status") == Status.INVALID:
        yield Vulnerability.invalid(result.text("id"), result.text("reason") or "invalid", result.text("id"))
        return
    yield Vulnerability.of(
        result.text("id"),
        result.text("description"),
        result.joined("cwe"),
        result.text("cvss"),
        aliases=result.texts("aliases"),
        findings=[msgspec.convert(found.whole(), Finding) for found in result.each("findings")],
        rejected=result.text("status") == Status.REJECTED,
        kev=bool(result.at("kev")),
        epss=result.number("epss"),
    )
