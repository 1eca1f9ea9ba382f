"""A pull request's comment, in GitHub's Markdown: the verdict, the plan, and the most urgent findings."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO

from cvelens.defences.baseline import is_news, new_findings
from cvelens.defences.credibility import credible, publishable
from cvelens.defences.priority import urgency
from cvelens.defences.risk import is_exposed
from cvelens.domain.gate_result import GateResult, GateState, Match
from cvelens.domain.incomplete import Incomplete
from cvelens.domain.plan import PlanStep
from cvelens.domain.report import Report, Result, Technique, Weakness
from cvelens.domain.vex import RuledOut
from cvelens.domain.vulnerability import Finding
from cvelens.text.display import basis, counted, short_name
from cvelens.text.plan import changes_line, plan_headline, step_title
from cvelens.text.vex import justification, vex_line
from cvelens.writers.formats import Layout
from cvelens.writers.markdown_text import advisory_url, code, prose, table

MOST_BYTES = 60_000
"""GitHub takes 65,536 characters in a comment. The rest is room for what a workflow adds."""
_ROWS = 20
_NAMES_IN_A_CELL = 3
_LONGEST_CELL, _LONGEST_MESSAGE = 200, 600
_NOTICE = "CWE and ATT&CK content: copyright The MITRE Corporation, reproduced with its permission."


def write(parts: Iterable[Report], out: IO[bytes], layout: Layout) -> None:
    report = Report.join(list(parts))
    exposed = sorted(filter(is_exposed, report), key=urgency, reverse=True)
    rows = _ROWS
    while len(comment := _Comment(report, exposed, rows).encoded()) > MOST_BYTES and rows > 1:
        rows //= 2
    out.write(comment)


class _Comment:
    """A report with at most `rows` lines in each list. With a baseline, the lists hold only what is new."""

    def __init__(self, report: Report, exposed: list[Result], rows: int) -> None:
        self._report, self._exposed, self._rows = report, exposed, rows
        self._only_new = report.changes is not None

    def encoded(self) -> bytes:
        blocks = (*self._verdict(), *self._plan(), *self._vulnerabilities(), *self._ruled_out(), _NOTICE)
        return ("\n\n".join(blocks) + "\n").encode()

    def _verdict(self) -> Iterator[str]:
        report = self._report
        yield f"## cvelens: {self._title()}"
        # What failed comes first, in case the list is cut.
        gates = sorted(report.gates, key=lambda gate: gate.state is GateState.PASSED)
        remarks = [*map(_gate, gates), *map(_incomplete, report.incomplete)]
        if remarks:
            yield "\n".join(f"- {remark}" for remark in remarks[: self._rows])
            yield from self._rest(len(remarks))
        if report.changes:
            yield f"{changes_line(report.changes)}."

    def _title(self) -> str:
        report, states = self._report, {gate.state for gate in self._report.gates}
        found = counted(len(self._exposed), "exposed vulnerability", "exposed vulnerabilities")
        if self._only_new:
            found = f"{sum(map(is_news, self._exposed)):,} new of {found}"
        if GateState.TRIPPED in states:
            return f"failed, {found}"
        if GateState.INCOMPLETE in states or (report.incomplete and not states):
            return f"{found}, not fully checked"
        return f"passed, {found}" if states else found

    def _plan(self) -> Iterator[str]:
        report = self._report
        plan, unfixed = (
            [s for s in steps if s.new or not self._only_new] for steps in (report.plan, report.unfixed)
        )
        if plan:
            yield "### What to fix"
            if not self._only_new:
                yield f"{plan_headline(report.plan, report.unfixed)}."
            yield from self._table(("Step", "Where", "Closes", "Why"), plan, _step)
        if unfixed := [step for step in unfixed if step.package or step.assets]:
            yield "### Without a fix in the scan"
            yield from self._table(("What", "Where", "Open", "In the meantime"), unfixed, self._unfixed)

    def _unfixed(self, step: PlanStep) -> list[str]:
        stand_ins = ", ".join(self._report.catalogue[id].name for id in step.mitigations[:_NAMES_IN_A_CELL])
        return [*_step(step)[:-1], prose(stand_ins)]

    def _vulnerabilities(self) -> Iterator[str]:
        if listed := [result for result in self._exposed if not self._only_new or is_news(result)]:
            yield "### New vulnerabilities" if self._only_new else "### Vulnerabilities"
            headers = ("Vulnerability", "Priority", "In", "Weakness", "Techniques")
            yield from self._table(headers, listed, _vulnerability)

    def _ruled_out(self) -> Iterator[str]:
        if vex := self._report.vex:
            yield "### Ruled out"
            yield f"{vex_line(vex)}."
            if vex.suppressed:
                yield from self._table(("Vulnerability", "In", "Why"), vex.suppressed, _suppressed)

    def _table[Item](
        self, headers: Sequence[str], items: Sequence[Item], row: Callable[[Item], list[str]]
    ) -> Iterator[str]:
        yield table(headers, map(row, items[: self._rows]))
        yield from self._rest(len(items))

    def _rest(self, total: int) -> Iterator[str]:
        if total > self._rows:
            yield f"And {total - self._rows:,} more, which `-o report.html` shows."


def _gate(gate: GateResult) -> str:
    if gate.state is GateState.TRIPPED:
        return f"**Failed** on {code(gate.gate)}: {_first_few(gate.tripped_by, _match)}"
    if gate.state is GateState.INCOMPLETE:
        return f"**Could not check** {code(gate.gate)}: incomplete ({', '.join(gate.blocked_by)})"
    remarks = {
        "allowed to be incomplete": ", ".join(gate.allowed),
        "waived": _first_few(gate.waived, _match),
        "not ruled out": _first_few(gate.near_misses, _match),
    }
    return f"**Passed** {code(gate.gate)}" + "".join(
        f"; {label}: {text}" for label, text in remarks.items() if text
    )


def _match(match: Match) -> str:
    return f"{_id(match.id)} ({prose(match.reason, _LONGEST_CELL)})"


def _incomplete(item: Incomplete) -> str:
    return f"**Incomplete ({item.cause}):** {code(item.message, _LONGEST_MESSAGE)}"


def _step(step: PlanStep) -> list[str]:
    return [
        prose(step_title(step), _LONGEST_CELL),
        _first_few(step.assets, code),
        _first_few(step.vulnerabilities, _id),
        prose(step.reason, _LONGEST_CELL),
    ]


def _vulnerability(result: Result) -> list[str]:
    priority = result.priority
    findings = new_findings(result) or [finding for finding in result.findings if finding.exposed]
    places = dict.fromkeys(map(_place, findings))
    return [
        _id(result.id),
        f"**{priority.tier}**: {prose('; '.join(priority.reasons), _LONGEST_CELL)}" if priority else "",
        _first_few(list(filter(None, places)), code),
        _first_few(publishable(result.weaknesses, result.weakness_verdict), _answer, 1),
        _first_few(credible(result, result.techniques), _answer, 2),
    ]


def _suppressed(item: RuledOut) -> list[str]:
    why = prose(justification(item.finding), _LONGEST_CELL)
    return [_id(item.id), code(_package_or_asset(item.finding)), why]


def _place(finding: Finding) -> str:
    """In a repository, the file tells which of its projects to change."""
    return " in ".join(filter(None, (_package_or_asset(finding), finding.location)))


def _package_or_asset(finding: Finding) -> str:
    return " ".join(filter(None, (finding.package or finding.asset, finding.version)))


def _id(name: str) -> str:
    url = advisory_url(name)
    return f"[{name}]({url})" if url else code(name)


def _answer(answer: Weakness | Technique) -> str:
    return prose(f"{answer.id} {short_name(answer.name)} ({basis(answer)})")


def _first_few[Item](
    items: Sequence[Item], shown: Callable[[Item], str], most: int = _NAMES_IN_A_CELL
) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(shown, items[:most])) + more
