"""The patch plan, what has no fix, and what changed or was ruled out, as lines for a terminal."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from rich.segment import Segment
from rich.style import Style

from cvelens.domain.change import Changed, Changes
from cvelens.domain.plan import Action, PlanStep
from cvelens.domain.priority import Tier
from cvelens.domain.report import Catalogue
from cvelens.domain.vex import VexSummary
from cvelens.text.display import counted
from cvelens.text.plan import (
    changes_line,
    first_of,
    leading_steps,
    plan_headline,
    share_of,
    step_title,
    vulnerabilities_in,
)
from cvelens.text.vex import justification, vex_line
from cvelens.writers.lines import BAD, BOLD, DIM, DOUBT, GOOD, ID, Line, clip, wrapped

_TIER_STYLES = {Tier.EXPLOITED: BAD, Tier.LIKELY: DOUBT, Tier.CRITICAL: DOUBT}
_TIER_COLUMN, _NUMBER_COLUMN, _ID_COLUMN = 11, 4, 21
_ROWS, _UNFIXED_ROWS, _NAMED = 10, 3, 3


def tier_label(tier: Tier) -> Segment:
    return Segment(tier.ljust(_TIER_COLUMN), _TIER_STYLES.get(tier))


def plan_lines(
    plan: Sequence[PlanStep], unfixed: Sequence[PlanStep], catalogue: Catalogue, width: int
) -> Iterator[Line]:
    """The leading steps, and then the most urgent of what has no fix, each part before an empty line."""
    shown = leading_steps(plan)
    # An exploited flaw without a fix must not stand below routine upgrades, out of sight.
    alarms = [step for step in unfixed[:_UNFIXED_ROWS] if plan and step.exploited]
    if plan:
        urgent = sum(bool(step.exploited) for step in shown)
        steps = [_step(number, step, width) for number, step in enumerate(shown, 1)]
        steps[urgent:urgent] = [_unfixed("!", step, catalogue, width) for step in alarms]
        yield from wrapped("", plan_headline(plan, unfixed), BOLD, width)
        yield from chain.from_iterable(steps)
        if rest := plan[len(shown) :]:
            more = f"and {counted(len(rest), 'more step')}, for {share_of(sum(step.share for step in rest))}"
            yield from wrapped("  ", f"{more}; -o plan.tickets.csv lists all", DIM, width)
        yield []
    if rest := unfixed[len(alarms) :]:
        findings = counted(sum(step.findings for step in rest), "more finding" if alarms else "finding")
        share = share_of(sum(step.share for step in rest))
        yield from wrapped("", f"Without a fix in the scan: {findings}, {share} of the exposure", BOLD, width)
        for step in rest[:_UNFIXED_ROWS]:
            yield from _unfixed("", step, catalogue, width)
        yield from (*_more(len(rest) - _UNFIXED_ROWS), [])


def changes_lines(changes: Changes, plan: Sequence[PlanStep], width: int) -> Iterator[Line]:
    """Of the `plan`, with what has no fix, only the steps for what is new are shown."""
    yield from wrapped("", changes_line(changes), BOLD, width)
    yield from _changed("Newly exploited", changes.newly_exploited, width)
    yield from _changed("New", changes.new, width)
    if steps := [step for step in plan if step.new]:
        yield from ([], [Segment("What to do about these", BOLD)])
        for step in steps[:_ROWS]:
            yield from _opening("", step, width)
            yield from _detail("closes" if step.fix else "open", first_of(step.new, _NAMED), width)
        yield from _more(len(steps) - _ROWS)
    yield from _changed("Fixed", changes.fixed, width)
    yield from _changed("Ruled out", changes.ruled_out, width)
    if missed := changes.not_rescanned:
        assets = sorted({asset for changed in missed for asset in changed.assets})
        number = counted(len(missed), "vulnerability", "vulnerabilities")
        yield from ([], [Segment("Not scanned again, or not in full, so not counted as fixed", BOLD)])
        yield from wrapped("  ", f"{number} on {first_of(assets, _NAMED)}" if assets else number, None, width)
    if changes.techniques_opened or changes.techniques_closed:
        yield from ([], [Segment("Techniques", BOLD)])
        yield from wrapped("  opened  ", _named(changes.techniques_opened), DOUBT, width)
        yield from wrapped("  closed  ", _named(changes.techniques_closed), GOOD, width)


def vex_lines(vex: VexSummary, width: int) -> Iterator[Line]:
    yield from ([], *wrapped("", vex_line(vex), BOLD, width))
    for ruled_out in vex.suppressed[:_ROWS]:
        finding = ruled_out.finding
        place = _place([finding.package] if finding.package else [], [finding.asset] if finding.asset else [])
        lead = f"  {clip(ruled_out.id, _ID_COLUMN)}"
        yield from wrapped(lead, f"{place}: {justification(finding)[:200]}", None, width)
    yield from _more(len(vex.suppressed) - _ROWS)


def _step(number: int, step: PlanStep, width: int) -> Iterator[Line]:
    yield from _opening(f"{number}.", step, width)
    yield from _detail("why", step.reason, width)
    closes = f"{vulnerabilities_in(step)}; {share_of(step.share)} of the exposure"
    techniques = f"; takes away {first_of(step.techniques, _NAMED)}" if step.techniques else ""
    yield from _detail("closes", closes + techniques, width)


def _unfixed(mark: str, step: PlanStep, catalogue: Catalogue, width: int) -> Iterator[Line]:
    yield from _opening(mark, step, width)
    yield from _detail("why", step.reason, width)
    for label, ids in (("mitigate", step.mitigations[:2]), ("detect", step.detections[:1])):
        yield from _detail(label, "; ".join(f"{id} {catalogue[id].name}" for id in ids), width)


def _opening(number: str, step: PlanStep, width: int) -> Iterator[Line]:
    """What to do, and where."""
    title = step_title(step)
    if step.installed:
        versions = first_of(step.installed, _NAMED)
        title += f" (from {versions})" if step.action is Action.UPGRADE else f" ({versions})"
    lead = [Segment(number.rjust(_NUMBER_COLUMN - 1) + " ", DIM), tier_label(step.tier)]
    yield from _after(lead, title, BOLD, width)
    owners = [ticket.owner for ticket in step.tickets if ticket.owner]
    owned = f"; for {first_of(owners, _NAMED)}" if owners else ""
    yield from _detail("where", first_of(step.assets, _NAMED) + owned, width)


def _detail(label: str, text: str, width: int) -> Iterator[Line]:
    lead = " " * (_NUMBER_COLUMN + 2) + label.ljust(_TIER_COLUMN - 2)
    return _after([Segment(lead, DIM)], text, None, width)


def _after(lead: Line, text: str, style: Style | None, width: int) -> Iterator[Line]:
    """The text, wrapped in the room that some styled columns leave."""
    indent = Segment.get_line_length(lead)
    for number, (line,) in enumerate(wrapped(" " * indent, text, style, width)):
        yield [line] if number else [*lead, Segment(line.text[indent:], style)]


def _changed(title: str, listed: Sequence[Changed], width: int) -> Iterator[Line]:
    if listed:
        yield from ([], [Segment(title, BOLD)])
    for changed in listed[:_ROWS]:
        place = _place(changed.packages, changed.assets)
        # The tier says all of a severity, but not KEV's due date or the EPSS score.
        is_threat = changed.tier in (Tier.EXPLOITED, Tier.LIKELY)
        text = "; ".join(filter(None, (place, changed.reason if is_threat or not place else "")))
        lead = [Segment(f"  {clip(changed.id, _ID_COLUMN - 1)} ", ID), tier_label(changed.tier)]
        yield from _after(lead, text, None, width)
    yield from _more(len(listed) - _ROWS)


def _place(packages: Sequence[str], assets: Sequence[str]) -> str:
    return " on ".join(first_of(names, 2) for names in (packages, assets) if names)


def _named(techniques: Mapping[str, str]) -> str:
    return "; ".join(f"{id} {name}" for id, name in techniques.items())


def _more(count: int) -> Iterator[Line]:
    if count > 0:
        yield [Segment(f"  and {count:,} more", DIM)]
