"""The CAPEC attack pattern that a CNA would list under `impacts`, from the weakness and the description.

A weakness has a few candidate patterns, each with a logit. Words of a pattern's name that occur in the
description add to it: "stored" tells Stored XSS from Reflected XSS.
"""

import math
import string
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache

import msgspec

from cvelens.defences.credibility import LIKELY, publishable
from cvelens.domain.attack_pattern import AttackPattern
from cvelens.domain.report import Verdict, Weakness
from cvelens.domain.vulnerability import Vulnerability
from cvelens.knowledge import Knowledge, Relation

_STEM_LETTERS = 5
_LETTERS_ONLY = bytes(
    ord(char.lower() if char in string.ascii_letters else " ") for char in map(chr, range(256))
)
_MOST_CONFIDENCE = 0.99
_CUE_SETS_KEPT = 256


class PatternTable(msgspec.Struct, frozen=True):
    """Logits are relative to that of a pattern outside the candidates, which is 0."""

    logits: dict[str, dict[str, float]]
    """By weakness, then by candidate pattern."""
    cues: dict[str, dict[str, float]]
    """By pattern, then by cue: what it adds to the logit. Words that a parent's name has are no cues."""


def searchable(text: str) -> str:
    """The text's words in lower case, with spaces on both sides of each. A cue is a part of this."""
    return f" {text.encode('ascii', 'replace').translate(_LETTERS_ONLY).decode()} "


def cues_of(name: str) -> set[str]:
    """The start of each long word of a name, and the whole of each short one."""
    return {f" {word} "[: 1 + _STEM_LETTERS] for word in searchable(name).split()}


def varied_parents(knowledge: Knowledge, pattern: str) -> list[str]:
    """The parents whose name the pattern's own varies, as Stored XSS does Cross-Site Scripting (XSS)."""
    cues, parents = cues_of(knowledge[pattern].name), knowledge.targets(pattern, Relation.CHILD_OF)
    return [parent for parent in parents if cues & cues_of(knowledge[parent].name)]


class _Candidates:
    """One weakness's candidate patterns."""

    def __init__(self, cwe: str, table: PatternTable, knowledge: Knowledge) -> None:
        self._cwe, self._knowledge = cwe, knowledge
        logits = table.logits.get(cwe, {})
        self._logits = {id: logit for id, logit in logits.items() if id in knowledge and knowledge[id].active}
        self._weights = {pattern: table.cues[pattern] for pattern in self._logits}
        self._cues = sorted({cue for weights in self._weights.values() for cue in weights})
        self._variants = [
            (pattern, parent)
            for pattern, weights in self._weights.items()
            for parent in varied_parents(knowledge, pattern)
            if parent in self._logits and cues_of(knowledge[cwe].name).isdisjoint(weights)
        ]
        self._best_given = lru_cache(_CUE_SETS_KEPT)(self._find_best)

    def best(self, description: str) -> AttackPattern | None:
        text = searchable(description)
        return self._best_given(tuple([cue for cue in self._cues if cue in text]))

    def _find_best(self, cues: tuple[str, ...]) -> AttackPattern | None:
        odds = {
            pattern: math.exp(logit + sum([self._weights[pattern].get(cue, 0) for cue in cues]))
            for pattern, logit in self._logits.items()
        }
        # Most XSS is stored, but a record must not say so where neither the text nor the weakness does.
        for variant, parent in self._variants:
            if self._weights[variant].keys().isdisjoint(cues):
                odds[parent] += odds[variant]
                odds[variant] = 0
        if not odds:
            return None
        best = max(odds, key=odds.__getitem__)
        confidence = min(round(odds[best] / (1 + sum(odds.values())), 3), _MOST_CONFIDENCE)
        if confidence < LIKELY:
            return None
        return AttackPattern(best, self._knowledge[best].name, confidence, predicted_for=self._cwe)


class AttackPatterns:
    def __init__(self, table: PatternTable, knowledge: Knowledge) -> None:
        self._knowledge = knowledge
        self._candidates = cache(lambda cwe: _Candidates(cwe, table, knowledge))

    def of(
        self,
        records: Sequence[Vulnerability],
        weaknesses: Iterable[Sequence[Weakness]],
        verdicts: Iterable[Verdict | None],
    ) -> list[tuple[AttackPattern, ...]]:
        """For each record, the patterns that it states or else a likely one for each weakness to publish."""
        return list(map(self._of_one, records, weaknesses, verdicts, strict=True))

    def _of_one(
        self, record: Vulnerability, weaknesses: Sequence[Weakness], verdict: Verdict | None
    ) -> tuple[AttackPattern, ...]:
        if record.capec:
            stated = filter(None, map(self._knowledge.get, record.capec))
            if patterns := tuple(
                AttackPattern(entry.id, entry.name, 1.0) for entry in stated if entry.active
            ):
                return patterns
        found = [
            self._candidates(weakness.id).best(
                weakness.passage.text if weakness.passage else record.description
            )
            for weakness in publishable(weaknesses, verdict)
        ]
        return tuple(filter(None, found))
