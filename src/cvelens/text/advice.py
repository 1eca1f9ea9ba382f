"""A result's severity, detections and rules, in words."""

from collections.abc import Iterable, Iterator

from cvelens.domain.report import Catalogue
from cvelens.domain.rules import Rule, RuleMatches, SharedRules
from cvelens.domain.suggested_cvss import SuggestedCvss
from cvelens.text.display import counted, percent


def explain_suggestion(suggested: SuggestedCvss) -> str:
    """`8.8 high (predicted 62%)`. The percentage is that of the rating."""
    return f"{suggested.score:.1f} {suggested.severity} (predicted {percent(suggested.severity_confidence)})"


def metric_confidences(suggested: SuggestedCvss) -> list[str]:
    """`AV:N 97%`, for each metric of the vector."""
    metrics = (metric.partition(":") for metric in suggested.vector.split("/")[1:])
    return [f"{name}:{value} {percent(suggested.confidence[name])}" for name, _, value in metrics]


def explain_analytic(analytic: str, catalogue: Catalogue) -> str:
    """`AN0220 on Linux: auditd:SYSCALL (execve); NSM:Flow (Network Traffic Content)`."""
    entry = catalogue[analytic]
    return f"{analytic} on {entry.name}: {'; '.join(map(str, entry.log_sources))}".removesuffix(": ")


def explain_rules(matches: RuleMatches) -> Iterator[str]:
    """A line on the rules that were written for the CVE, and one for each technique that has any."""
    if matches.for_this_cve:
        yield f"for this CVE: {name_rules(matches.for_this_cve)}"
    else:
        yield "none for this CVE" if matches.by_technique else "none for this CVE or its techniques"
    yield from (f"sharing only {s.technique}: {name_shared_rules(s)}" for s in matches.by_technique)


def name_rules(rules: Iterable[Rule]) -> str:
    return ", ".join(f"“{rule.title}” ({rule.file})" if rule.title else rule.file for rule in rules)


def name_shared_rules(shared: SharedRules) -> str:
    more = shared.count - len(shared.first)
    return name_rules(shared.first) + (f" and {more:,} more" if more else "")


def rules_headline(own_rule: int, technique_only: int, no_rule: int) -> str:
    """How many exposed vulnerabilities have which kind of rule."""
    exposed = counted(own_rule + technique_only + no_rule, "exposed vulnerability", "exposed vulnerabilities")
    return (
        f"Of {exposed}: {own_rule:,} with a rule for the CVE, {technique_only:,} with rules that only share "
        f"a technique and may miss the exploit, and {no_rule:,} with none."
    )
