"""A result as one flat row, for CSV and spreadsheets."""

from collections.abc import Iterable, Sequence

from cvelens.defences.credibility import credible
from cvelens.defences.paths import detections, mitigations
from cvelens.defences.risk import exposed_assets, is_exposed, risk, severity
from cvelens.domain.report import Catalogue, Result, Technique, Verdict, Weakness
from cvelens.text.display import basis, explain_cause, notes_on, one_line, short_name

Cell = str | float | bool | None

_ANSWER_COLUMNS = ("top_{}", "top_{}_name", "top_{}_confidence", "top_{}_source", "{}_verdict", "{}_ranking")
# `cwe` is what the record states, so that reading this file back turns no prediction into a fact.
COLUMNS = (
    *("id", "aliases", "status"),
    *(column.format(question) for question in ("weakness", "technique") for column in _ANSWER_COLUMNS),
    *("tactics", "mitigations", "detections", "exposed", "risk", "severity", "kev", "epss"),
    *("assets", "packages", "notes", "cwe", "cvss", "description", "flaws", "incomplete"),
)


def as_row(result: Result, catalogue: Catalogue) -> list[Cell]:
    tactics = (tactic for technique in credible(result, result.techniques) for tactic in technique.tactics)
    return [
        one_line(result.id),
        _joined(result.aliases),
        result.status,
        *_answers(result.weaknesses, result.weakness_verdict),
        *_answers(result.techniques, result.technique_verdict),
        _joined(tactics),
        "; ".join(f"{mitigation} {catalogue[mitigation].name}" for mitigation in mitigations(result)),
        "; ".join(detections(result)),
        is_exposed(result),
        round(risk(result), 3),
        severity(result),
        result.kev,
        result.epss,
        _joined(sorted(exposed_assets(result))),
        _joined(finding.package for finding in result.findings if finding.exposed),
        _joined(notes_on(result)),
        _joined(result.cwe),
        result.cvss,
        one_line(result.description),
        _joined(map(_flaw, result.flaws)),
        _joined(map(explain_cause, result.incomplete)),
    ]


def _answers(answers: Sequence[Weakness | Technique], verdict: Verdict | None) -> Sequence[Cell]:
    if not answers:
        return [None] * len(_ANSWER_COLUMNS)
    top = answers[0]
    ranking = "; ".join(f"{answer.id} ({basis(answer)})" for answer in answers)
    return top.id, short_name(top.name), top.confidence, top.source, verdict, ranking


def _flaw(flaw: Weakness) -> str:
    passage = f": “{flaw.passage.text}”" if flaw.passage else ""
    return f"{flaw.id} ({flaw.verdict}, {basis(flaw)}){passage}"


def _joined(texts: Iterable[str | None]) -> str:
    return one_line("; ".join(dict.fromkeys(filter(None, texts))))
