"""A result as one flat row, for CSV and spreadsheets."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial

from cvelens.defences.credibility import credible, is_speculative
from cvelens.defences.paths import mitigations
from cvelens.defences.risk import exposed_assets, is_exposed, risk, severity
from cvelens.domain.report import Catalogue, Report, Result, Role, Technique, Verdict, Weakness
from cvelens.text.advice import explain_analytic, explain_rules, explain_suggestion
from cvelens.text.display import basis, explain_cause, notes_on, one_line, short_name
from cvelens.text.vex import justification

Cell = str | float | bool | None

_ANSWER_COLUMNS = ("top_{}", "top_{}_name", "top_{}_confidence", "top_{}_source", "{}_verdict", "{}_ranking")
# `cwe` is what the record states, so that reading this file back turns no prediction into a fact.
COLUMNS = (
    *("id", "aliases", "status"),
    *(column.format(question) for question in ("weakness", "technique") for column in _ANSWER_COLUMNS),
    *("tactics", "mitigations", "detections", "exposed", "risk", "severity", "kev", "epss"),
    *("assets", "packages", "notes", "cwe", "cvss", "description", "flaws", "incomplete"),
    *("priority", "priority_reasons", "ssvc", "kev_due", "change", "ruled_out"),
    *("suggested_cvss", "suggested_severity", "exploitation", "primary_impact", "secondary_impact"),
    *("defences", "countermeasures", "analytics", "rules"),
)


def as_rows(report: Report) -> Iterator[list[Cell]]:
    explain = cache(partial(explain_analytic, catalogue=report.catalogue))
    return (_row(result, report.catalogue, explain) for result in report)


def _row(result: Result, catalogue: Catalogue, explain: Callable[[str], str]) -> list[Cell]:
    tactics = (tactic for technique in credible(result, result.techniques) for tactic in technique.tactics)
    return [
        one_line(result.id),
        _joined(result.aliases),
        result.status,
        *_answers(result.weaknesses, result.weakness_verdict),
        *_answers(result.techniques, result.technique_verdict),
        _joined(tactics),
        "; ".join(f"{mitigation} {catalogue[mitigation].name}" for mitigation in mitigations(result)),
        "; ".join(detection.id for detection in result.detections),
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
        *_urgency(result),
        *_suggestion(result),
        *(_ranking([t for t in result.techniques if t.role is role]) for role in Role),
        *_advice(result, catalogue, explain),
    ]


def _urgency(result: Result) -> Sequence[Cell]:
    priority = result.priority
    closed = (finding for finding in result.findings if finding.analysis and not finding.exposed)
    return (
        priority.tier if priority else None,
        _joined(priority.reasons) if priority else None,
        priority.ssvc.decision if priority else None,
        result.kev_due,
        "newly exploited" if result.newly_exploited else result.change,
        _joined(map(justification, closed)),
    )


def _suggestion(result: Result) -> Sequence[Cell]:
    suggested = result.suggested_cvss
    return (suggested.vector, explain_suggestion(suggested)) if suggested else (None, None)


def _advice(result: Result, catalogue: Catalogue, explain: Callable[[str], str]) -> Sequence[Cell]:
    countermeasures = (found for defence in result.defences for found in defence.countermeasures)
    analytics = (analytic for detection in result.detections for analytic in detection.analytics)
    return (
        " | ".join(f"{defence.id} {defence.name}: {defence.reason}" for defence in result.defences),
        "; ".join(f"{found} {catalogue[found].name}" for found in dict.fromkeys(countermeasures)),
        " | ".join(map(explain, analytics)),
        one_line(" | ".join(explain_rules(result.rules))) if result.rules else None,
    )


def _answers(answers: Sequence[Weakness | Technique], verdict: Verdict | None) -> Sequence[Cell]:
    if not answers:
        return [None] * len(_ANSWER_COLUMNS)
    top = answers[0]
    return top.id, short_name(top.name), top.confidence, top.source, verdict, _ranking(answers)


def _ranking(answers: Sequence[Weakness | Technique]) -> str:
    return "; ".join(
        f"{answer.id} ({basis(answer)}{', secondary impact' if is_speculative(answer) else ''})"
        for answer in answers
    )


def _flaw(flaw: Weakness) -> str:
    passage = f": “{flaw.passage.text}”" if flaw.passage else ""
    return f"{flaw.id} ({flaw.verdict}, {basis(flaw)}){passage}"


def _joined(texts: Iterable[str | None]) -> str:
    return one_line("; ".join(dict.fromkeys(filter(None, texts))))
