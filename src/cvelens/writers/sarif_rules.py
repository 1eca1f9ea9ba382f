"""A vulnerability as a SARIF rule, with what GitHub's code scanning shows and sorts by."""

from collections.abc import Iterator

from cvelens.defences.credibility import credible, publishable
from cvelens.defences.risk import severity
from cvelens.domain.cvss import parse_cvss
from cvelens.domain.report import Result, Source
from cvelens.domain.vulnerability import Severity
from cvelens.text.display import basis, one_line, short_name
from cvelens.writers.markdown_text import advisory_url, cut, prose

type Object = dict[str, object]

# GitHub's limits.
_LONGEST_NAME, _LONGEST_DESCRIPTION, _MOST_TAGS = 255, 1024, 10
_LONGEST_TITLE = 120
_LEVELS = {Severity.CRITICAL: "error", Severity.HIGH: "error", Severity.LOW: "note", Severity.NONE: "note"}
_MIDDLE_SCORES = {Severity.CRITICAL: 9.5, Severity.HIGH: 8.0, Severity.MEDIUM: 5.5, Severity.LOW: 2.0}


def rule_of(result: Result) -> Object:
    name, description = one_line(result.id), one_line(result.description)
    facts = dict(_facts(result))
    properties = {"tags": _tags(result), "security-severity": _security_severity(result)}
    url = advisory_url(result.id)
    return {
        "id": result.id,
        "name": name[:_LONGEST_NAME],
        "shortDescription": {"text": cut(f"{name}: {description}" if description else name, _LONGEST_TITLE)},
        "fullDescription": {"text": cut(description or name, _LONGEST_DESCRIPTION)},
        "defaultConfiguration": {"level": level_of(result, severity(result))},
        "help": {
            "text": "\n".join(f"{label}: {text}" for label, text in facts.items()),
            "markdown": "\n\n".join(
                f"**{label}:** {prose(text, _LONGEST_DESCRIPTION)}" for label, text in facts.items()
            ),
        },
        **({"helpUri": url} if url else {}),
        "properties": {key: value for key, value in properties.items() if value},
    }


def level_of(result: Result, rating: Severity | None) -> str:
    """What is known to be exploited is an error at any severity."""
    if result.kev:
        return "error"
    return _LEVELS.get(rating, "warning") if rating else "warning"


def _facts(result: Result) -> Iterator[tuple[str, str]]:
    if result.priority:
        yield "Priority", f"{result.priority.tier}: {'; '.join(result.priority.reasons)}"
    if weaknesses := publishable(result.weaknesses, result.weakness_verdict):
        yield "Weakness", ", ".join(f"{w.id} {short_name(w.name)} ({basis(w)})" for w in weaknesses)
    if techniques := credible(result, result.techniques):
        yield "Techniques", ", ".join(f"{t.id} {t.name} ({basis(t)})" for t in techniques)
    if result.defences:
        yield "Defences", ", ".join(f"{defence.id} {defence.name}" for defence in result.defences)
    yield "Description", cut(one_line(result.description), _LONGEST_DESCRIPTION) or "none was given"


def _tags(result: Result) -> list[str]:
    weaknesses = publishable(result.weaknesses, result.weakness_verdict)
    # One tag marks predictions, so the CWE tags are all facts or all predicted.
    facts = [weakness for weakness in weaknesses if weakness.source is not Source.PREDICTED]
    tags = [
        "security",
        *(["kev"] if result.kev else []),
        *(["cwe-predicted"] if weaknesses and not facts else []),
    ]
    tags += [f"external/cwe/{weakness.id.lower()}" for weakness in facts or weaknesses]
    return tags[:_MOST_TAGS]


def _security_severity(result: Result) -> str | None:
    """A score in the range of the scanner's rating: the stated vector's, if that lies there.

    GitHub fails a pull request's check by this score, so a suggested vector gives none.
    """
    rating, vector = severity(result), parse_cvss(result.cvss) if result.cvss else None
    if rating is None or rating not in _MIDDLE_SCORES:
        return None
    agrees = vector and Severity.of_score(vector.score) is rating
    return f"{vector.score if vector and agrees else _MIDDLE_SCORES[rating]:.1f}"
