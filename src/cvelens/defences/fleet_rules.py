"""How well a team's rules cover many vulnerabilities, and which logs would close the gaps."""

from collections import Counter, defaultdict
from operator import itemgetter

import msgspec

from cvelens.defences.coverage import Coverage
from cvelens.domain.entry_ids import without_subtechnique
from cvelens.domain.report import Result
from cvelens.domain.rules import Rule, SharedRules

_ANALYTICS_NAMED = 2


class RuleSummary(msgspec.Struct, frozen=True):
    """Each exposed vulnerability is in one of the first three fields, the riskiest first."""

    own_rule: dict[str, tuple[Rule, ...]]
    """By id, the rules whose `cve.` tag names it."""
    technique_only: list[str]
    """Some rule shares a technique with each of these, and may well miss its exploit."""
    no_rule: list[str]
    by_technique: dict[str, SharedRules]
    """The rules that match an exposed technique, for the platform that has most."""
    analytics: dict[str, list[str]]
    """For each exposed technique, ATT&CK's analytics for its commonest platforms."""


class FleetRules:
    def __init__(self, coverage: Coverage) -> None:
        self._coverage = coverage
        self._matched: list[tuple[float, str, tuple[Rule, ...], bool]] = []
        self._by_technique: dict[str, SharedRules] = {}
        self._analytics: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add(self, result: Result, risk: float) -> None:
        matches = self._coverage.matches(result)
        self._matched.append((risk, result.id, matches.for_this_cve, bool(matches.by_technique)))
        for shared in matches.by_technique:
            if shared.count > self._by_technique.setdefault(shared.technique, shared).count:
                self._by_technique[shared.technique] = shared
        for detection in result.detections:
            self._analytics[without_subtechnique(detection.technique)].update(detection.analytics)

    def summary(self) -> RuleSummary:
        matched = sorted(self._matched, key=itemgetter(0), reverse=True)
        return RuleSummary(
            {name: own for _, name, own, _ in matched if own},
            [name for _, name, own, shares in matched if shares and not own],
            [name for _, name, own, shares in matched if not (shares or own)],
            self._by_technique,
            {
                t: [found for found, _ in counts.most_common(_ANALYTICS_NAMED)]
                for t, counts in self._analytics.items()
            },
        )
