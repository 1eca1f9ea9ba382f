"""A fleet's summary, for people to read."""

from collections.abc import Iterator, Sequence
from typing import IO

from rich.segment import Segment

from cvelens.defences.coverage import Detected
from cvelens.defences.credibility import credible
from cvelens.defences.fleet import Exposure, Fleet, Totals
from cvelens.defences.mitigations import Step, leading
from cvelens.defences.priority import tier_of
from cvelens.defences.risk import exposed_assets
from cvelens.domain.report import Result
from cvelens.text.display import counted, one_line, percent, short_name
from cvelens.writers.lines import BOLD, DIM, DOUBT, ID, Line, clip, narrowed, printer, wrapped
from cvelens.writers.terminal_plan import changes_lines, plan_lines, tier_label, vex_lines
from cvelens.writers.terminal_rules import log_lines, rule_lines

_ROWS, _RISKIEST = 10, 5
_BAR, _ID_COLUMN, _FIGURES = 10, 11, 53


def write_summary(fleet: Fleet, out: IO[bytes], *, only_changes: bool = False) -> None:
    """With `only_changes`, a report that has a baseline shows only how it differs from that."""
    with printer(out) as (show, width):
        if fleet.changes:
            show(changes_lines(fleet.changes, fleet.patch_plan + fleet.unfixed, width))
        if not (only_changes and fleet.changes):
            show([[]] if fleet.changes else [])
            show(narrowed(line, width) for line in _lines(fleet, width))
        if fleet.vex:
            show(vex_lines(fleet.vex, width))


def _lines(fleet: Fleet, width: int) -> Iterator[Line]:
    summary, names = fleet.summary(), max(width - _ID_COLUMN - _FIGURES, 16)
    yield from wrapped("", _headline(summary.totals), BOLD, width)
    tiers = ", ".join(f"{count:,} {tier}" for tier, count in summary.tiers.items())
    yield from wrapped("By priority: ", tiers, DIM, width)
    if summary.riskiest:
        yield from ([], *plan_lines(fleet.patch_plan, fleet.unfixed, fleet.catalogue, width))
        yield _heading("Fix first", names + 1, "priority   SSVC")
        yield from (_vulnerability(result, names) for result in summary.riskiest[:_RISKIEST])
    yield from _exposures("Techniques", summary.techniques, names)
    yield from _exposures("Weaknesses", summary.weaknesses, names)
    yield from _plan(leading(summary.plan), names, width)
    if summary.rules:
        yield from rule_lines(summary.rules, [technique.id for technique in summary.techniques], width)
        yield from _exposures("Not detected", summary.gaps, names)
        partly = [t.id for t in summary.techniques if t.detected is Detected.PARTLY]
        yield from wrapped("  Detected only in part: ", ", ".join(partly), DOUBT, width)
        wanting = [t.id for t in summary.techniques if t.detected is not Detected.YES]
        yield from log_lines(summary.rules, wanting, fleet.catalogue, width)
    if count := summary.totals.without_technique:
        yield []
        yield from wrapped("", f"No credible technique for {count:,} of those exposed.", DIM, width)


def _headline(totals: Totals) -> str:
    text = (
        f"{totals.exposed:,} of {counted(totals.vulnerabilities, 'vulnerability', 'vulnerabilities')} exposed"
    )
    text += f", in {counted(totals.findings, 'finding')}" if totals.findings else ""
    text += f" on {counted(totals.assets, 'asset')}" if totals.assets else ""
    return text + (f"; {totals.kev:,} known to be exploited" if totals.kev else "")


def _heading(title: str, names: int, *columns: str) -> Line:
    return [Segment(title.ljust(2 + _ID_COLUMN + names), BOLD), *(Segment(column, DIM) for column in columns)]


def _exposures(title: str, exposures: Sequence[Exposure], names: int) -> Iterator[Line]:
    if exposures:
        yield from ([], _heading(title, names, "   share of risk", "  predicted   vulns  ", "adds most"))
    for item in exposures[:_ROWS]:
        yield [
            *_measured(item.id, item.name, item.share, names),
            Segment(f"{item.predicted:11.0%}{len(item.vulnerabilities):8,}  "),
            Segment(one_line(item.vulnerabilities[0])[:40], DIM),
        ]
    if len(exposures) > _ROWS:
        yield [Segment(f"  and {len(exposures) - _ROWS} more", DIM)]


def _plan(steps: Sequence[Step], names: int, width: int) -> Iterator[Line]:
    if steps:
        yield from ([], _heading("Mitigations, in order", names, "  covered so far", "  to"))
    for step in steps:
        yield [
            *_measured(step.id, step.name, step.covered, names),
            Segment(f"  {step.purpose.in_words}", DIM),
        ]
        yield from wrapped(" " * (2 + _ID_COLUMN), step.reason, DIM, width)


def _measured(entry_id: str, name: str, share: float, names: int) -> Line:
    filled = min(max(round(share * _BAR), 1), _BAR)
    return [
        Segment(f"  {entry_id.ljust(_ID_COLUMN)}", ID),
        Segment(clip(name, names)),
        Segment(" " + "━" * filled, ID),
        Segment("·" * (_BAR - filled), DIM),
        Segment(("<1%" if share < 0.005 else f"{share:.0%}").rjust(5), BOLD),
    ]


def _vulnerability(result: Result, names: int) -> Line:
    causes = (short_name(weakness.name) for weakness in credible(result, result.weaknesses))
    cause = next(causes, result.description[:200])
    assets, ssvc = len(exposed_assets(result)), result.priority and result.priority.ssvc
    decision = f"{ssvc.decision}{' (inferred)' if ssvc.inferred else ''}" if ssvc else ""
    facts = (
        "KEV" if result.kev else result.epss and f"EPSS {percent(result.epss)}",
        assets and counted(assets, "asset"),
    )
    return [
        Segment(f"  {clip(result.id, 20)} ", ID),
        Segment(clip(cause, names + _ID_COLUMN - 21) + " "),
        tier_label(tier_of(result)),
        Segment(decision.ljust(19)),
        Segment(", ".join(fact for fact in facts if fact), DIM),
    ]
