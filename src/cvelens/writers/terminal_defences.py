"""A vulnerability's defences, detections and paths, as lines for the terminal."""

from collections.abc import Iterator, Sequence

from cvelens.defences.credibility import credible
from cvelens.defences.paths import countermeasures, paths
from cvelens.domain.defence import Purpose
from cvelens.domain.report import Catalogue, Result
from cvelens.text.advice import explain_analytic, explain_rules
from cvelens.text.display import basis, gist
from cvelens.writers.lines import DIM, Line
from cvelens.writers.terminal_columns import detail, entry, labelled

_PURPOSES = {Purpose.FIX: "Fix", Purpose.WAY_IN: "Hinder", Purpose.IMPACT: "Limit"}


def defence_lines(result: Result, catalogue: Catalogue, width: int, *, in_full: bool) -> Iterator[Line]:
    """`in_full` adds D3FEND's countermeasures, and the detections beyond that of the way in."""
    labels = dict(_PURPOSES)
    for defence in result.defences:
        yield from entry(labels.pop(defence.purpose, ""), defence.id, defence.name, defence.reason, width)
        if in_full:
            yield from detail("D3FEND", _names(defence.countermeasures, catalogue), width)
    for number, detection in enumerate(result.detections if in_full else result.detections[:1]):
        label = "" if number else "Detect"
        if in_full or not detection.analytics:
            name = catalogue[detection.id].name
            yield from entry(label, detection.id, name, f"for {detection.technique}", width)
            for analytic in detection.analytics:
                yield from detail("", explain_analytic(analytic, catalogue), width)
                yield from detail("", gist(catalogue[analytic].definition), width)
        else:
            for place, analytic in enumerate(detection.analytics):
                logs = "; ".join(map(str, catalogue[analytic].log_sources))
                subject = f"{detection.technique} on {catalogue[analytic].name}"
                yield from entry("" if place else label, analytic, subject, logs, width)
    for number, line in enumerate(explain_rules(result.rules) if result.rules else ()):
        yield from labelled("" if number else "Your rules", line, None, width)


def path_lines(result: Result, catalogue: Catalogue, width: int) -> Iterator[Line]:
    """Each path, with the result's defences against its technique, and then CWE's advice."""
    for number, (technique, weakness, pattern) in enumerate(paths(result, catalogue)):
        link = "catalogued" if pattern else basis(technique)
        chain = " → ".join(filter(None, (weakness, pattern, f"{technique.id} ({link})")))
        text = f"{chain} → {', '.join(technique.tactics)} (catalogued)"
        yield from labelled("" if number else "Path", text, None, width)
        against = [defence.id for defence in result.defences if defence.technique == technique.id]
        yield from detail("mitigate", _names(against, catalogue), width)
        yield from detail("counter", _names(countermeasures(result, technique), catalogue), width)
    for cause in credible(result, result.flaws) or credible(result, result.weaknesses)[:1]:
        for advice in catalogue[cause.id].advice[:1]:
            yield from labelled("Advice", f"{gist(advice)} ({cause.id}, © MITRE)", DIM, width)


def _names(ids: Sequence[str], catalogue: Catalogue) -> str:
    return "; ".join(f"{found} {catalogue[found].name}" for found in ids)
