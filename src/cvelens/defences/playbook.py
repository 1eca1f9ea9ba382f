"""Choosing the mitigations that fit a situation, by the rules in playbook.tsv."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from cvelens.defences.situation import Situation
from cvelens.domain.defence import Purpose

MOST = {Purpose.WAY_IN: 3, Purpose.IMPACT: 2}
"""How many mitigations a result gets for each purpose."""


class Rule(NamedTuple):
    purpose: Purpose
    needs: tuple[frozenset[str], ...]
    """The situation must have a term from each of these sets."""
    excludes: frozenset[str]
    mitigation: str
    countermeasures: tuple[str, ...]
    reason: str

    def fits(self, terms: set[str]) -> bool:
        return terms.isdisjoint(self.excludes) and not any(map(terms.isdisjoint, self.needs))


def chosen_rules(situation: Situation) -> Iterator[tuple[Rule, str | None]]:
    """The first rules that fit, each mitigation once, with the technique that each works against."""
    terms = _terms(situation)
    used: set[str] = set()
    room = dict(MOST)
    for rule in _rules_for(*_setting(situation)):
        if room[rule.purpose] and rule.mitigation not in used and rule.fits(terms):
            used.add(rule.mitigation)
            room[rule.purpose] -= 1
            yield rule, _technique(rule, situation)


@cache
def rules() -> list[Rule]:
    lines = Path(__file__).with_suffix(".tsv").read_text("utf-8").splitlines()
    return [_rule(*line.split("\t")) for line in lines if line and not line.startswith("#")]


@cache
def _rules_for(way_in: str, product: str) -> list[Rule]:
    """Those that these two terms do not rule out. Most rules ask for another way in or product."""

    def may_be_met(need: frozenset[str]) -> bool:
        return way_in in need or product in need or not min(need).startswith(("by:", "in:"))

    return [rule for rule in rules() if all(map(may_be_met, rule.needs))]


def _rule(purpose: str, when: str, mitigation: str, countermeasures: str, reason: str) -> Rule:
    needs, excludes = [], set[str]()
    for condition in when.split():
        kind, _, values = condition.removeprefix("!").partition(":")
        terms = frozenset(f"{kind}:{value}" for value in values.split("|"))
        if condition.startswith("!"):
            excludes |= terms
        else:
            needs.append(terms)
    named = tuple(countermeasures.split()) if countermeasures != "-" else ()
    return Rule(Purpose(purpose), tuple(needs), frozenset(excludes), mitigation, named, reason)


def _setting(situation: Situation) -> tuple[str, str]:
    return f"by:{situation.way_in or 'unknown'}", f"in:{situation.product or 'unknown'}"


def _terms(situation: Situation) -> set[str]:
    return {
        *_setting(situation),
        *(f"flaw:{flaw}" for flaw in situation.flaws),
        *(f"gives:{gain}" for gain, _ in situation.gains),
        *(f"has:{trait}" for trait in situation.traits),
    }


def _technique(rule: Rule, situation: Situation) -> str | None:
    if rule.purpose is Purpose.WAY_IN:
        return situation.technique
    asked = frozenset[str]().union(*rule.needs)
    return next((technique for gain, technique in situation.gains if f"gives:{gain}" in asked), None)
