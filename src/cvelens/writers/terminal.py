"""A block of aligned lines for each vulnerability, for people to read."""

import io
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

from rich.cells import set_cell_size
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from cvelens.domain.display import explain_flag, one_line, percent, short_name
from cvelens.domain.report import (
    Answer,
    Evidence,
    EvidenceKind,
    Report,
    Result,
    Source,
    Status,
    Technique,
    Verdict,
    Weakness,
)
from cvelens.writers.formats import Layout

_BOLD, _DIM, _ID = Style(bold=True), Style(dim=True), Style(color="cyan")
_GOOD, _DOUBT, _BAD = Style(color="green"), Style(color="yellow"), Style(color="red")
_STATUS_STYLES = {Status.MAPPED: _GOOD, Status.UNSURE: _DOUBT, Status.INVALID: _BAD}
_EVIDENCE_LABELS = {
    EvidenceKind.PHRASE: "text",
    EvidenceKind.WEAKNESS: "weakness",
    EvidenceKind.CVSS: "CVSS",
    EvidenceKind.PATH: "path",
    EvidenceKind.SIMILAR: "similar",
}
_MAX_WIDTH = 110
_LABEL, _ID_COLUMN, _CONFIDENCE, _REMARK = 13, 11, 5, 18

Line = list[Segment]


def write(parts: Iterable[Report], out: IO[bytes], layout: Layout) -> None:
    text = io.TextIOWrapper(out, "utf-8", write_through=True)
    try:
        console = Console(file=text)
        width = min(console.width, _MAX_WIDTH) if console.is_terminal else 100
        for part in parts:
            lines = (line for result in part for line in _block(result, width))
            console.print(Segments(piece for line in lines for piece in (*line, Segment.line())), crop=False)
    finally:
        text.detach()


def _block(result: Result, width: int) -> Iterator[Line]:
    aliases = f" ({one_line(', '.join(result.aliases))})" if result.aliases else ""
    status = Segment(f"  {result.status}", _STATUS_STYLES.get(result.status, _DIM))
    yield [Segment(one_line(result.id), _BOLD), Segment(aliases, _DIM), status]
    if result.description:
        yield [Segment("  " + _clip(one_line(result.description[: 4 * width]), width - 2).rstrip(), _DIM)]
    yield from _answers("Weakness", result.weaknesses, result.weakness_verdict, width)
    if result.broader:
        yield _answer("Broader", result.broader, "out of scope", width)
    yield from _answers("Technique", result.techniques, result.technique_verdict, width)
    for note in filter(None, (result.reason, *map(explain_flag, result.flags), *result.notes)):
        yield from _wrapped("  Note".ljust(_LABEL), note, _DOUBT, width)
    yield []


def _answers(
    label: str, answers: Sequence[Weakness | Technique], verdict: Verdict | None, width: int
) -> Iterator[Line]:
    labels = iter([label, "(unsure)" if verdict is Verdict.UNSURE else ""])
    if len(answers) == 1 and verdict is Verdict.UNSURE:
        labels = iter([f"{label}?"])
    for answer in answers:
        remarks = [] if answer.source is Source.PREDICTED else [answer.source.value]
        if isinstance(answer, Technique):
            remarks.insert(0, answer.role.replace("_", " "))
        yield _answer(next(labels, ""), answer, ", ".join(remarks), width)
        for narrower in answer.subtechniques if isinstance(answer, Technique) else ():
            yield _answer("", narrower, "", width, indent="└ ")
        yield from _evidence(answer.evidence, width)


def _answer(label: str, answer: Answer, remark: str, width: int, indent: str = "") -> Line:
    name_width = max(width - _LABEL - _ID_COLUMN - _CONFIDENCE - _REMARK - 9, 20)
    return [
        Segment(f"  {label}".ljust(_LABEL)),
        Segment(answer.id.ljust(_ID_COLUMN), _ID),
        Segment(_clip(indent + one_line(short_name(answer.name)), name_width)),
        Segment(percent(answer.confidence).rjust(_CONFIDENCE), _BOLD if answer.confidence >= 0.5 else _DIM),
        Segment(f"  {remark}".rstrip(), _DIM),
    ]


def _evidence(evidence: Sequence[Evidence], width: int) -> Iterator[Line]:
    for kind, label in _EVIDENCE_LABELS.items():
        texts = [f"“{e.text}”" if kind is EvidenceKind.PHRASE else e.text for e in evidence if e.kind is kind]
        if texts:
            yield from _wrapped(
                " " * (_LABEL + 2) + label.ljust(_ID_COLUMN - 2), "; ".join(texts), _DIM, width
            )


def _wrapped(lead: str, text: str, style: Style, width: int) -> Iterator[Line]:
    for number, line in enumerate(textwrap.wrap(one_line(text), max(width - len(lead), 20))):
        yield [Segment((" " * len(lead) if number else lead) + line, style)]


def _clip(text: str, width: int) -> str:
    return set_cell_size(text, width) if len(text) <= width else set_cell_size(text, width - 1) + "…"
