"""The whole Report as one JSON document, which can be read back."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO

import msgspec
from msgspec.structs import asdict, replace

from cvelens.defences.paths import advice_entries
from cvelens.domain.errors import InputError, unreadable
from cvelens.domain.report import REPORT_FORMAT, Report, Result
from cvelens.writers.formats import Layout
from cvelens.writers.json_stream import write_object


def write(parts: Iterable[Report], out: IO[bytes], layout: Layout) -> None:
    write_object(out, _fields(layout.fleet.watching(parts) if layout.summary else iter(parts), layout))


def _fields(parts: Iterator[Report], layout: Layout) -> Iterator[tuple[str, object]]:
    """The document's fields in order. Those after `results` are known only once all parts have passed."""
    first = next(parts)
    rest = Report(versions=first.versions, results=[], settings=first.settings)

    def results() -> Iterator[Result]:
        nonlocal rest
        for part in chain([first], parts):
            yield from part
            rest = Report.join([rest, replace(part, results=[])])

    yield "cvelens_report", first.cvelens_report
    yield "versions", first.versions
    yield "results", results()
    for name in ("catalogue", "settings", "incomplete", "gates", "assets", "plan", "unfixed"):
        yield name, getattr(rest, name)
    yield from ((name, value) for name in ("changes", "vex") if (value := getattr(rest, name)))
    if layout.summary:
        summary = layout.fleet.summary()
        riskiest, gaps = ([item.id for item in items] for items in (summary.riskiest, summary.gaps))
        yield "summary", asdict(summary) | {"riskiest": riskiest, "gaps": gaps}


def read_report(path: Path) -> Report:
    try:
        return decode_report(path.read_bytes(), path)
    except OSError as error:
        raise unreadable(path, error) from error


def decode_report(content: bytes, origin: object) -> Report:
    """The report in a JSON document. Errors name `origin`."""
    try:
        # PowerShell saves redirected output as UTF-16.
        report = msgspec.json.decode(content.decode(json.detect_encoding(content)), type=Report)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(origin, f"not a report from `cvelens map -f json` ({error})") from error
    if report.cvelens_report != REPORT_FORMAT:
        raise InputError(
            origin, f"a report of format {report.cvelens_report}; this cvelens reads {REPORT_FORMAT}"
        )
    if missing := next(_missing(report), None):
        raise InputError(origin, f"the report is damaged: it lacks {missing}")
    return report


def _missing(report: Report) -> Iterator[str]:
    """What the writers would look up in the report and not find."""
    weaknesses = {weakness.id for result in report for weakness in result.weaknesses}
    mentioned = weaknesses | {
        entry
        for result in report
        for t in result.techniques
        for entry in (t.id, *t.mitigations, *t.detections, *(narrower.id for narrower in t.subtechniques))
    }
    mentioned.update(*map(advice_entries, report))
    mentioned.update(*(report.catalogue[cwe].leads_to for cwe in weaknesses & report.catalogue.keys()))
    yield from (f"{entry} in its catalogue" for entry in sorted(mentioned - report.catalogue.keys()))
    if "attack" not in report.versions:
        yield "ATT&CK's version"
