"""A vulnerability's weaknesses, techniques and suggested severity, as lines for the terminal."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace
from rich.segment import Segment

from cvelens.defences.credibility import CREDIBLE, LIKELY, is_speculative, weight
from cvelens.domain.report import (
    TOP_TECHNIQUES,
    TOP_WEAKNESSES,
    Answer,
    Evidence,
    EvidenceKind,
    Result,
    Role,
    Source,
    Technique,
    Verdict,
    Weakness,
)
from cvelens.text.advice import explain_suggestion, metric_confidences
from cvelens.text.display import gist, percent, short_name
from cvelens.writers.lines import BOLD, DIM, ID, Line, clip, narrowed
from cvelens.writers.terminal_columns import ID_COLUMN, LABEL, detail, labelled

_EVIDENCE_LABELS = {
    EvidenceKind.REPORTED: "used by",
    EvidenceKind.PHRASE: "text",
    EvidenceKind.WEAKNESS: "weakness",
    EvidenceKind.CVSS: "CVSS",
    EvidenceKind.PATH: "path",
    EvidenceKind.SIMILAR: "similar",
    EvidenceKind.GENERATED: "wrote",
}
_QUOTED = (EvidenceKind.PHRASE, EvidenceKind.GENERATED)
_WORTH_A_LOOK = 0.05
_PLAUSIBLE = 0.15
"""The confidence from which the best technique of a role is shown."""
_CONFIDENCE, _REMARK = 5, 18


def answer_lines(result: Result, width: int, *, in_full: bool) -> Iterator[Line]:
    """`in_full` adds the long shots, the predicted secondary impacts, and each metric's confidence."""
    result = result if in_full else _without_long_shots(result)
    yield from _weaknesses(result, width)
    if result.broader:
        yield narrowed(_answer("Broader", result.broader, "less specific", width), width)
    yield from _severity(result, width, in_full=in_full or result.cvss_verdict is not None)
    yield from _techniques(result, width, in_full=in_full)


def _without_long_shots(result: Result) -> Result:
    """Each list keeps its first answer and its facts. One that `--top` has lengthened is kept whole."""
    weaknesses = result.weaknesses
    if result.weakness_verdict is Verdict.SURE and _predictions(weaknesses) <= TOP_WEAKNESSES:
        others = (w for w in weaknesses[1:] if w.verdict or weight(w) >= _WORTH_A_LOOK)
        weaknesses = (*weaknesses[:1], *others)
    techniques = result.techniques
    if _predictions(techniques) <= TOP_TECHNIQUES:
        first = {technique.role: technique for technique in reversed(techniques)}
        others_shown = (
            t for t in techniques[1:] if weight(t) >= (_PLAUSIBLE if t is first[t.role] else CREDIBLE)
        )
        techniques = (*techniques[:1], *others_shown)
    return replace(result, weaknesses=weaknesses, techniques=techniques)


def _predictions(answers: Sequence[Weakness | Technique]) -> int:
    return sum(answer.source is Source.PREDICTED for answer in answers)


def _weaknesses(result: Result, width: int) -> Iterator[Line]:
    """Where the text describes several flaws, each comes with its verdict and passage, before the rest."""
    if not (flaws := result.flaws):
        yield from _answers("Weakness", result.weaknesses, result.weakness_verdict, width)
        return
    for number, flaw in enumerate(flaws, 1):
        fact = flaw.source is not Source.PREDICTED
        remark = flaw.source.value if fact else str(flaw.verdict)
        yield _answer(f"Flaw {number}", flaw, remark, width, fact=fact)
        if flaw.passage:
            yield from detail("passage", f"“{gist(flaw.passage.text)}”", width)
        yield from _evidence([cited for cited in flaw.evidence if cited != flaw.passage], width)
    others = [weakness for weakness in result.weaknesses if not weakness.verdict]
    yield from _answers("Other", others, None, width)


def _severity(result: Result, width: int, *, in_full: bool) -> Iterator[Line]:
    if suggested := result.suggested_cvss:
        label = "CVSS?" if result.cvss_verdict is Verdict.UNSURE else "CVSS"
        yield from labelled(label, f"{explain_suggestion(suggested)}, {suggested.vector}", None, width)
        if in_full:
            yield from labelled("", ", ".join(metric_confidences(suggested)), DIM, width)
    elif in_full and result.cvss:
        yield from labelled("CVSS", f"{result.cvss} (record)", None, width)


def _techniques(result: Result, width: int, *, in_full: bool) -> Iterator[Line]:
    """The three questions apart: how it is exploited, what that gives, and what attackers do next."""
    by_role = {role: [t for t in result.techniques if t.role is role] for role in Role}
    yield from _answers("Way in", by_role[Role.EXPLOITATION], result.technique_verdict, width)
    verdict = None if by_role[Role.EXPLOITATION] else result.technique_verdict
    yield from _answers("Gives", by_role[Role.PRIMARY_IMPACT], verdict, width)
    seen = [technique for technique in by_role[Role.SECONDARY_IMPACT] if not is_speculative(technique)]
    if in_full:
        yield from _answers("Seen next", seen, None, width)
        yield from _answers("Maybe next", list(filter(is_speculative, result.techniques)), None, width)
    elif seen:
        names = "; ".join(f"{shown.id} {shown.name}" for t in seen for shown in t.subtechniques or (t,))
        sources = ", ".join(dict.fromkeys(technique.source for technique in seen))
        yield from labelled("Seen next", f"{names} ({sources})", None, width)


def _answers(
    label: str, answers: Sequence[Weakness | Technique], verdict: Verdict | None, width: int
) -> Iterator[Line]:
    labels = iter([label, "(unsure)" if verdict is Verdict.UNSURE else ""])
    if len(answers) == 1 and verdict is Verdict.UNSURE:
        labels = iter([f"{label}?"])
    for answer in answers:
        fact = answer.source is not Source.PREDICTED
        yield _answer(next(labels, ""), answer, answer.source.value if fact else "", width, fact=fact)
        for narrower in answer.subtechniques if isinstance(answer, Technique) else ():
            yield _answer("", narrower, "", width, indent="└ ", fact=fact)
        yield from _evidence(answer.evidence, width)


def _answer(
    label: str, answer: Answer, remark: str, width: int, indent: str = "", fact: bool = False
) -> Line:
    confidence = "" if fact else percent(answer.confidence)
    name_width = max(width - LABEL - ID_COLUMN - _CONFIDENCE - _REMARK, 20)
    return [
        Segment(f"  {label}".ljust(LABEL)),
        Segment(answer.id.ljust(ID_COLUMN), ID),
        Segment(clip(indent + short_name(answer.name), name_width)),
        Segment(confidence.rjust(_CONFIDENCE), BOLD if answer.confidence >= LIKELY else DIM),
        Segment(f"  {remark}".rstrip(), DIM),
    ]


def _evidence(evidence: Sequence[Evidence], width: int) -> Iterator[Line]:
    texts: dict[EvidenceKind, list[str]] = {}
    for cited in evidence:
        texts.setdefault(cited.kind, []).append(f"“{cited.text}”" if cited.kind in _QUOTED else cited.text)
    for kind in filter(texts.__contains__, _EVIDENCE_LABELS) if texts else ():
        yield from detail(_EVIDENCE_LABELS[kind], "; ".join(texts[kind]), width)
