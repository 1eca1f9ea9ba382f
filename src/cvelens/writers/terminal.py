"""A block of aligned lines for each vulnerability, for people to read."""

from collections.abc import Iterable, Iterator
from typing import IO

from rich.segment import Segment

from cvelens.defences.risk import is_exposed, is_vulnerability
from cvelens.domain.incomplete import Incomplete
from cvelens.domain.report import NO_FLAW_REASONS, Catalogue, Report, Result, Status
from cvelens.text.display import explain_flag, explain_split, one_line, percent
from cvelens.text.priority import explain_ssvc
from cvelens.text.vex import justification
from cvelens.writers.formats import Layout
from cvelens.writers.lines import BAD, BOLD, DIM, DOUBT, GOOD, Line, clip, printer, wrapped
from cvelens.writers.terminal_answers import answer_lines
from cvelens.writers.terminal_columns import LABEL, entry, labelled
from cvelens.writers.terminal_defences import defence_lines, path_lines

_STATUS_STYLES = {Status.MAPPED: GOOD, Status.UNSURE: DOUBT, Status.INVALID: BAD}
_CLOSED_SHOWN = 3


def write(parts: Iterable[Report], out: IO[bytes], layout: Layout) -> None:
    incomplete: list[Incomplete] = []
    with printer(out) as (show, width):
        for part in parts:
            show(line for result in part for line in _block(result, part.catalogue, width, layout.paths))
            incomplete += part.incomplete
        for item in incomplete:
            show(wrapped("Incomplete".ljust(LABEL), item.message, DOUBT, width))


def _block(result: Result, catalogue: Catalogue, width: int, in_full: bool) -> Iterator[Line]:
    yield _title(result)
    if result.description:
        yield [Segment("  " + clip(result.description[: 4 * width], width - 2).rstrip(), DIM)]
    if priority := result.priority:
        ssvc = f"SSVC {explain_ssvc(priority.ssvc) if in_full else priority.ssvc.decision}"
        yield from entry("Priority", priority.tier, "; ".join((*priority.reasons, ssvc)), "", width)
    # Guesses at a text that describes no flaw would only mislead.
    if result.reason not in NO_FLAW_REASONS:
        yield from answer_lines(result, width, in_full=in_full)
    if in_full or is_exposed(result):
        yield from defence_lines(result, catalogue, width, in_full=in_full)
    if in_full:
        yield from path_lines(result, catalogue, width)
    if result.used_by:
        actors = "; ".join(f"{seen.actor} ({', '.join(seen.techniques)})" for seen in result.used_by)
        yield from labelled("Used by", actors, None, width)
    yield from _closed(result, width)
    flags = map(explain_flag, result.flags)
    for note in filter(None, (result.reason, explain_split(result), *flags, *result.notes)):
        yield from labelled("Note", note, DOUBT, width)
    yield []


def _title(result: Result) -> Line:
    threat = "  newly known to be exploited" if result.newly_exploited else "  known to be exploited"
    return [
        Segment(one_line(result.id), BOLD),
        Segment(f" ({one_line(', '.join(result.aliases))})" if result.aliases else "", DIM),
        Segment(f"  {result.status}", _STATUS_STYLES.get(result.status, DIM)),
        Segment(f"  {result.change}" if result.change else "", BOLD),
        Segment("  not exposed" if is_vulnerability(result) and not is_exposed(result) else "", GOOD),
        Segment(threat if result.kev else "", BAD),
        Segment("" if result.epss is None else f"  EPSS {percent(result.epss)}", DIM),
    ]


def _closed(result: Result, width: int) -> Iterator[Line]:
    """The findings that a statement has closed, each with its justification."""
    closed = [finding for finding in result.findings if finding.analysis and not finding.exposed]
    for number, finding in enumerate(closed[:_CLOSED_SHOWN]):
        place = " ".join(filter(None, (finding.asset, finding.package, finding.version)))
        text = f"{place}: {justification(finding)}".removeprefix(": ")
        yield from labelled("" if number else "Ruled out", text, None, width)
    if len(closed) > _CLOSED_SHOWN:
        yield from labelled("", f"and {len(closed) - _CLOSED_SHOWN:,} more", DIM, width)
