"""A block of aligned lines for each vulnerability, for people to read."""

from collections.abc import Iterable, Iterator, Sequence
from typing import IO

from rich.segment import Segment

from cvelens.defences.credibility import LIKELY, credible
from cvelens.defences.paths import mitigations, paths
from cvelens.domain.incomplete import Incomplete
from cvelens.domain.report import (
    NO_FLAW_REASONS,
    Answer,
    Catalogue,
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
from cvelens.text.display import basis, explain_flag, explain_split, gist, one_line, percent, short_name
from cvelens.writers.formats import Layout
from cvelens.writers.lines import BAD, BOLD, DIM, DOUBT, GOOD, ID, Line, clip, narrowed, printer, wrapped

_STATUS_STYLES = {Status.MAPPED: GOOD, Status.UNSURE: DOUBT, Status.INVALID: BAD}
_EVIDENCE_LABELS = {
    EvidenceKind.PHRASE: "text",
    EvidenceKind.WEAKNESS: "weakness",
    EvidenceKind.CVSS: "CVSS",
    EvidenceKind.PATH: "path",
    EvidenceKind.SIMILAR: "similar",
    EvidenceKind.GENERATED: "wrote",
}
_QUOTED = (EvidenceKind.PHRASE, EvidenceKind.GENERATED)
_MITIGATIONS = 2
_ROOM_FOR_ROLES = 67
_LABEL, _ID_COLUMN, _CONFIDENCE, _REMARK = 13, 11, 5, 18


def write(parts: Iterable[Report], out: IO[bytes], layout: Layout) -> None:
    incomplete: list[Incomplete] = []
    if layout.summary:
        from cvelens.writers.terminal_summary import write_summary

        write_summary(layout.fleet_of(parts).summary(), out)
        parts, incomplete = (), layout.fleet.incomplete
    with printer(out) as (show, width):
        for part in parts:
            show(line for result in part for line in _block(result, part.catalogue, width, layout.paths))
            incomplete += part.incomplete
        if layout.summary and incomplete:
            show([[]])
        for item in incomplete:
            show(wrapped("Incomplete".ljust(_LABEL), item.message, DOUBT, width))


def _block(result: Result, catalogue: Catalogue, width: int, with_paths: bool) -> Iterator[Line]:
    aliases = f" ({one_line(', '.join(result.aliases))})" if result.aliases else ""
    status = Segment(f"  {result.status}", _STATUS_STYLES.get(result.status, DIM))
    threat = Segment("  known to be exploited" if result.kev else "", BAD)
    epss = Segment("" if result.epss is None else f"  EPSS {percent(result.epss)}", DIM)
    yield [Segment(one_line(result.id), BOLD), Segment(aliases, DIM), status, threat, epss]
    if result.description:
        yield [Segment("  " + clip(result.description[: 4 * width], width - 2).rstrip(), DIM)]
    # Guesses at a text that describes no flaw would only mislead.
    if result.reason not in NO_FLAW_REASONS:
        yield from _weaknesses(result, width)
        if result.broader:
            yield narrowed(_answer("Broader", result.broader, "less specific", width), width)
        yield from _answers("Technique", result.techniques, result.technique_verdict, width)
    if with_paths:
        yield from _paths(result, catalogue, width)
    elif remedies := mitigations(result):
        yield from wrapped("  Mitigate".ljust(_LABEL), _names(remedies, catalogue, _MITIGATIONS), None, width)
    if result.used_by:
        actors = "; ".join(f"{seen.actor} ({', '.join(seen.techniques)})" for seen in result.used_by)
        yield from wrapped("  Used by".ljust(_LABEL), actors, None, width)
    for note in filter(
        None, (result.reason, explain_split(result), *map(explain_flag, result.flags), *result.notes)
    ):
        yield from wrapped("  Note".ljust(_LABEL), note, DOUBT, width)
    yield []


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
            yield from wrapped(_detail("passage"), f"“{gist(flaw.passage.text)}”", DIM, width)
        yield from _evidence([cited for cited in flaw.evidence if cited != flaw.passage], width)
    yield from _answers(
        "Other", [weakness for weakness in result.weaknesses if not weakness.verdict], None, width
    )


def _answers(
    label: str, answers: Sequence[Weakness | Technique], verdict: Verdict | None, width: int
) -> Iterator[Line]:
    labels = iter([label, "(unsure)" if verdict is Verdict.UNSURE else ""])
    if len(answers) == 1 and verdict is Verdict.UNSURE:
        labels = iter([f"{label}?"])
    for answer in answers:
        fact = answer.source is not Source.PREDICTED
        remarks = [answer.source.value] if fact else []
        if isinstance(answer, Technique) and width >= _ROOM_FOR_ROLES:
            remarks.insert(0, answer.role.replace("_", " "))
        yield _answer(next(labels, ""), answer, ", ".join(remarks), width, fact=fact)
        for narrower in answer.subtechniques if isinstance(answer, Technique) else ():
            yield _answer("", narrower, "", width, indent="└ ", fact=fact)
        yield from _evidence(answer.evidence, width)


def _answer(
    label: str, answer: Answer, remark: str, width: int, indent: str = "", fact: bool = False
) -> Line:
    confidence = "" if fact else percent(answer.confidence)
    name_width = max(width - _LABEL - _ID_COLUMN - _CONFIDENCE - _REMARK - 9, 20)
    return [
        Segment(f"  {label}".ljust(_LABEL)),
        Segment(answer.id.ljust(_ID_COLUMN), ID),
        Segment(clip(indent + short_name(answer.name), name_width)),
        Segment(confidence.rjust(_CONFIDENCE), BOLD if answer.confidence >= LIKELY else DIM),
        Segment(f"  {remark}".rstrip(), DIM),
    ]


def _evidence(evidence: Sequence[Evidence], width: int) -> Iterator[Line]:
    texts: dict[EvidenceKind, list[str]] = {}
    for cited in evidence:
        texts.setdefault(cited.kind, []).append(f"“{cited.text}”" if cited.kind in _QUOTED else cited.text)
    for kind in filter(texts.__contains__, _EVIDENCE_LABELS) if texts else ():
        yield from wrapped(_detail(_EVIDENCE_LABELS[kind]), "; ".join(texts[kind]), DIM, width)


def _paths(result: Result, catalogue: Catalogue, width: int) -> Iterator[Line]:
    for number, (technique, weakness, pattern) in enumerate(paths(result, catalogue)):
        link = "catalogued" if pattern else basis(technique)
        chain = " → ".join(filter(None, (weakness, pattern, f"{technique.id} ({link})")))
        lead = ("" if number else "  Path").ljust(_LABEL)
        yield from wrapped(lead, f"{chain} → {', '.join(technique.tactics)} (catalogued)", None, width)
        for label, ids in (("mitigate", technique.mitigations), ("detect", technique.detections)):
            yield from wrapped(_detail(label), _names(ids, catalogue, len(ids)), DIM, width)
    for cause in credible(result, result.flaws) or credible(result, result.weaknesses)[:1]:
        for advice in catalogue[cause.id].advice[:1]:
            yield from wrapped("  Advice".ljust(_LABEL), f"{gist(advice)} ({cause.id}, © MITRE)", DIM, width)


def _names(ids: Sequence[str], catalogue: Catalogue, most: int) -> str:
    names = "; ".join(f"{entry} {catalogue[entry].name}" for entry in ids[:most])
    return f"{names}; +{len(ids) - most}" if len(ids) > most else names


def _detail(label: str) -> str:
    return " " * (_LABEL + 2) + label.ljust(_ID_COLUMN - 2)
