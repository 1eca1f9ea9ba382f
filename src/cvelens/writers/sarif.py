"""SARIF 2.1.0, as GitHub's code scanning takes it: a rule for each vulnerability, a result for each finding.

Code scanning ignores `suppressions`, and would open an alert for each. So only open findings are results,
and the closed ones stand in the run's properties.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import msgspec

from cvelens.defences.packages import package_of
from cvelens.defences.priority import urgency
from cvelens.defences.risk import is_exposed, severity
from cvelens.domain.change import Change
from cvelens.domain.ids import is_published
from cvelens.domain.incomplete import Cause
from cvelens.domain.report import Report, Result
from cvelens.domain.vulnerability import Finding
from cvelens.text.display import MITRE_NOTICE, counted, gist, one_line
from cvelens.text.plan import step_title
from cvelens.version import __version__
from cvelens.writers.formats import Layout
from cvelens.writers.json_stream import write_object
from cvelens.writers.sarif_places import place_of
from cvelens.writers.sarif_rules import Object, level_of, rule_of

MOST_RESULTS = 25_000
"""GitHub refuses a run with more."""
_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_BASELINE_STATES = {Change.NEW: "new", Change.KNOWN: "unchanged"}
# With these, findings may be missing. The other causes leave the findings whole.
_FAILURES = frozenset({Cause.INVALID, Cause.SCAN, Cause.SBOM, Cause.INPUT})
# In a message, brackets make a link and braces a placeholder.
_ESCAPES = str.maketrans({"[": r"\[", "]": r"\]", "{": "{{", "}": "}}"})


class _Alert(NamedTuple):
    result: Result
    finding: Finding
    others: int = 0
    """How many more open findings it stands for, where there are too many to list."""


def write(parts: Iterable[Report], out: IO[bytes], layout: Layout) -> None:
    out.write(f'{{"$schema":"{_SCHEMA}","version":"2.1.0","runs":['.encode())
    write_object(out, _run(Report.join(list(parts))))
    out.write(b"]}\n")


def _run(report: Report) -> Iterator[tuple[str, object]]:
    exposed = sorted(filter(is_exposed, report), key=urgency, reverse=True)
    alerts, notice = _alerts(exposed)
    # Two results can share a private id, and a rule's id must be unique. The more urgent one names it.
    first_by_id: dict[str, Result] = {}
    for alert in alerts:
        first_by_id.setdefault(alert.result.id, alert.result)
    rules = list(map(rule_of, first_by_id.values()))
    yield "tool", {"driver": {"name": "cvelens", "version": __version__, "rules": rules}}
    yield "results", _results(alerts, report, {name: index for index, name in enumerate(first_by_id)})
    yield "invocations", [_invocation(report, notice, has_results=bool(alerts))]
    closed = [
        {"id": result.id, **msgspec.to_builtins(finding)}
        for result in report
        for finding in result.findings
        if not finding.exposed
    ]
    summaries = {"plan": report.plan, "gates": report.gates, "closed": closed[:MOST_RESULTS]}
    yield "properties", summaries | ({"vex": report.vex} if report.vex else {}) | {"notice": MITRE_NOTICE}


def _alerts(exposed: list[Result]) -> tuple[list[_Alert], str | None]:
    """One for each open finding or, past GitHub's limit, for each vulnerability, with a notice of that."""
    # In the order of their versions, so that the numbers in their fingerprints do not follow the input's.
    open_findings = [
        sorted((f for f in result.findings if f.exposed), key=_order) or [Finding()] for result in exposed
    ]
    pairs = list(zip(exposed, open_findings, strict=True))
    total = sum(map(len, open_findings))
    if total <= MOST_RESULTS:
        return [_Alert(result, finding) for result, findings in pairs for finding in findings], None
    notice = f"{total:,} findings are more than code scanning takes, so each result is a whole vulnerability"
    if len(pairs) > MOST_RESULTS:
        notice += f", and the least urgent {len(pairs) - MOST_RESULTS:,} are left out"
    return [_Alert(result, found[0], len(found) - 1) for result, found in pairs[:MOST_RESULTS]], notice


def _order(finding: Finding) -> tuple[str, int, str]:
    place = place_of(finding)
    return place.identity, place.line, finding.version or ""


def _results(alerts: list[_Alert], report: Report, rule_indexes: dict[str, int]) -> Iterator[Object]:
    steps = {
        (name, step.package, version): step_title(step)
        for step in reversed(report.plan)
        for name in step.vulnerabilities
        for version in step.installed or (None,)
    }
    seen = Counter[str]()
    for alert in alerts:
        result, finding, _ = alert
        package, place = package_of(finding), place_of(finding)
        # Without the version: an upgrade that does not fix the flaw leaves the same alert open.
        identity = "\0".join((result.id, place.identity, package.key if package else ""))
        seen[identity] += 1
        fingerprint = f"{hashlib.sha256(identity.encode()).hexdigest()[:16]}:{seen[identity]}"
        step = steps.get((result.id, package.name if package else None, finding.version))
        region = {"startLine": place.line, "startColumn": 1, "endLine": place.line, "endColumn": 1}
        change = finding.change or result.change
        yield {
            "ruleId": result.id,
            "ruleIndex": rule_indexes[result.id],
            "level": level_of(result, finding.severity or severity(result)),
            "message": {"text": _message(alert, step)},
            "locations": [{"physicalLocation": {"artifactLocation": {"uri": place.uri}, "region": region}}],
            # The only fingerprint that code scanning reads.
            "partialFingerprints": {"primaryLocationLineHash": fingerprint},
            **({"baselineState": _BASELINE_STATES[change]} if change else {}),
        }


def _message(alert: _Alert, step: str | None) -> str:
    """What to do and why, and then the finding under the labels that Trivy's SARIF uses."""
    result, finding, others = alert
    package = " ".join(filter(None, (finding.package, finding.version)))
    headline = f"{result.id} in {package}." if package else f"{result.id}."
    lines = [f"{step}: {headline}" if step else headline]
    if result.priority:
        lines.append(f"Priority: {result.priority.tier}; {'; '.join(result.priority.reasons)}")
    if result.description and not is_published(result.id):
        lines.append(f"Description: {gist(result.description)}")
    labelled = {
        "Asset": finding.asset,
        "Location": finding.location,
        "Package": finding.package,
        "Installed Version": finding.version,
        "Fixed Version": finding.fix,
        "Severity": finding.severity,
        "Also": counted(others, "other open finding") if others else None,
    }
    lines += [f"{label}: {value}" for label, value in labelled.items() if value]
    return "\n".join(map(one_line, lines)).translate(_ESCAPES)


def _invocation(report: Report, notice: str | None, *, has_results: bool) -> Object:
    """An empty run closes every alert, so one that may have missed its findings says that it failed."""
    notices = [
        ("error" if item.cause in _FAILURES else "warning", f"incomplete ({item.cause}): {item.message}")
        for item in report.incomplete
    ]
    notices += [("warning", notice)] if notice else []
    return {
        "executionSuccessful": has_results or all(level != "error" for level, _ in notices),
        "toolExecutionNotifications": [
            {"level": level, "message": {"text": one_line(text).translate(_ESCAPES)}}
            for level, text in notices
        ],
    }
