"""How a team's detection rules cover a fleet, as lines for the terminal."""

from collections.abc import Iterator, Sequence

from rich.segment import Segment

from cvelens.defences.fleet_rules import RuleSummary
from cvelens.domain.report import Catalogue
from cvelens.text.advice import explain_analytic, name_rules, name_shared_rules, rules_headline
from cvelens.writers.lines import BOLD, DIM, DOUBT, Line, wrapped

_ROWS = 5


def rule_lines(rules: RuleSummary, techniques: Sequence[str], width: int) -> Iterator[Line]:
    """`techniques` are the exposed ones, the most exposed first."""
    yield from ([], [Segment("Your rules", BOLD)])
    headline = rules_headline(len(rules.own_rule), len(rules.technique_only), len(rules.no_rule))
    yield from wrapped("  ", headline, None, width)
    own = [f"{name}: {name_rules(its_rules)}" for name, its_rules in rules.own_rule.items()]
    shared = [
        f"{t}: {name_shared_rules(rules.by_technique[t])}" for t in techniques if t in rules.by_technique
    ]
    for label, lines in (("For the CVE", own), ("By technique", shared)):
        for number, line in enumerate(_first_few(lines)):
            yield from wrapped(f"  {'' if number else label:14}", line, None, width)
    yield from wrapped(f"  {'No rule':14}", ", ".join(_first_few(rules.no_rule)), DOUBT, width)


def log_lines(rules: RuleSummary, gaps: Sequence[str], catalogue: Catalogue, width: int) -> Iterator[Line]:
    """What ATT&CK says to collect for the first few techniques that are not wholly detected."""
    if wanted := [gap for gap in gaps if rules.analytics.get(gap)][:_ROWS]:
        yield from ([], [Segment("Logs to collect for those", BOLD)])
    for technique in wanted:
        for number, analytic in enumerate(rules.analytics[technique]):
            lead = f"  {'' if number else technique:11}"
            yield from wrapped(lead, explain_analytic(analytic, catalogue), DIM, width)


def _first_few(items: list[str]) -> list[str]:
    return [*items[:_ROWS], f"and {len(items) - _ROWS:,} more"] if len(items) > _ROWS else items
