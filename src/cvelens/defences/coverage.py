"""What a team already detects: its Sigma rules and Navigator layers, matched with vulnerabilities."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from pathlib import Path

import msgspec

from cvelens.defences.clues import clues_in
from cvelens.defences.credibility import credible
from cvelens.defences.risk import is_exposed
from cvelens.defences.rule_files import TaggedRule, files_of, read_rules
from cvelens.domain.entry_ids import without_subtechnique
from cvelens.domain.files import NamedFile
from cvelens.domain.report import Report, Result
from cvelens.domain.rules import RuleMatches, SharedRules
from cvelens.knowledge import Knowledge

__all__ = ["Coverage", "Detected", "files_of"]

_RULES_NAMED = 3


class Detected(StrEnum):
    YES = "yes"
    PARTLY = "partly"
    """Only through some of its sub-techniques, or for some of its vulnerabilities."""
    NO = "no"


@dataclass(frozen=True)
class Coverage:
    techniques: frozenset[str]
    """Those that a rule is tagged with. A rule for one CVE covers that CVE, and no technique at large."""
    rules: tuple[TaggedRule, ...] = ()

    @classmethod
    def read(cls, sources: Iterable[Path | NamedFile]) -> Coverage:
        """From layers, rules and folders of rules. Uploaded rules are taken together, as a folder's are."""
        rules = tuple(read_rules(sources))
        return cls(frozenset().union(*(rule.techniques for rule in rules if not rule.cves)), rules)

    def current(self, knowledge: Knowledge) -> Coverage:
        """With the successors of revoked ids, since rules outlive ATT&CK releases."""
        rules = (replace(r, techniques=frozenset(map(knowledge.current, r.techniques))) for r in self.rules)
        return Coverage(frozenset(map(knowledge.current, self.techniques)), tuple(rules))

    def of(self, technique: str, vulnerabilities: Sequence[str] = ()) -> Detected:
        """Whether a technique is detected, by rules for itself or for the vulnerabilities that enable it."""
        with_own_rule = [
            any(tagged.is_for(technique) for tagged in self._by_cve.get(name, ())) for name in vulnerabilities
        ]
        if technique in self.techniques or (with_own_rule and all(with_own_rule)):
            return Detected.YES
        narrower = any(tagged.startswith(f"{technique}.") for tagged in self.techniques)
        return Detected.PARTLY if narrower or any(with_own_rule) else Detected.NO

    def matches(self, result: Result) -> RuleMatches:
        """The rules for this CVE, and those for its techniques that are not for another platform."""
        own = (tagged.rule for name in (result.id, *result.aliases) for tagged in self._by_cve.get(name, ()))
        platforms = clues_in(result).platforms
        techniques = [without_subtechnique(detection.technique) for detection in result.detections]
        techniques += [technique.id for technique in credible(result, result.techniques)]
        shared = (self._sharing(technique, platforms) for technique in dict.fromkeys(techniques))
        return RuleMatches(tuple(dict.fromkeys(own)), tuple(rules for rules in shared if rules.count))

    def marked(self, part: Report) -> Report:
        """The report, with the matching `rules` on each exposed result."""
        update = msgspec.structs.replace
        results = [
            update(result, rules=self.matches(result) if is_exposed(result) else None) for result in part
        ]
        return update(part, results=results)

    def _sharing(self, technique: str, platforms: frozenset[str]) -> SharedRules:
        if (technique, platforms) not in self._shared:
            fitting = [
                tagged.rule
                for tagged in self.rules
                if not tagged.cves
                and tagged.is_for(technique)
                and (not platforms or tagged.platform is None or tagged.platform in platforms)
            ]
            first = tuple(fitting[:_RULES_NAMED])
            self._shared[technique, platforms] = SharedRules(technique, len(fitting), first)
        return self._shared[technique, platforms]

    @cached_property
    def _shared(self) -> dict[tuple[str, frozenset[str]], SharedRules]:
        return {}

    @cached_property
    def _by_cve(self) -> dict[str, list[TaggedRule]]:
        rules = defaultdict(list)
        for tagged in self.rules:
            for cve in tagged.cves:
                rules[cve].append(tagged)
        return dict(rules)
