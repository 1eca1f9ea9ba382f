"""The CAPEC attack pattern that a CNA would list under `impacts`, from the weakness and the description.

A weakness has a few candidate patterns, each with a logit. Words of a pattern's name that occur in the
description add to it: "stored" tells Stored XSS from Reflected XSS.
"""

import math
import string
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache

import msgspec

from cvelens.defences.credibility import LIKELY, publishable
from cvelens.domain.attack_pattern import AttackPattern
from cvelens.domain.report import Verdict, Weakness
from cvelens.domain.vulnerability import Vulnerability
from cvelens.knowledge import Kind, Knowledge, Relation

_STEM_LETTERS = 5
_LETTERS_ONLY = bytes(
    ord(char.lower() if char in string.ascii_letters else " ") for char in map(chr, range(256))
)
_MOST_CONFIDENCE = 0.99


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


class AttackPatterns:
    def __init__(self, table: PatternTable, knowledge: Knowledge) -> None:
        self._table, self._knowledge = table, knowledge
        self._names = {id: knowledge[id].name for id in knowledge.ids(Kind.PATTERN)}
        self._cues_for = lru_cache(maxsize=None)(self._find_cues)
        self._best = lru_cache(maxsize=8192)(self._find_best)

    def of(
        self,
        records: Sequence[Vulnerability],
        weaknesses: Iterable[Sequence[Weakness]],
        verdicts: Iterable[Verdict | None],
    ) -> list[tuple[AttackPattern, ...]]:
        """For each record, the patterns that it states or else a likely one for each weakness to publish."""
        return list(map(self._of_one, records, weaknesses, verdicts, strict=True))

    def predict(self, cwe: str, description: str) -> AttackPattern | None:
        """None if neither CNAs nor CAPEC link any pattern to the weakness."""
        text = searchable(description)
        return self._best(cwe, tuple([cue for cue in self._cues_for(cwe) if cue in text]))

    def _of_one(
        self, record: Vulnerability, weaknesses: Sequence[Weakness], verdict: Verdict | None
    ) -> tuple[AttackPattern, ...]:
        if record.capec and (stated := [id for id in record.capec if id in self._names]):
            return tuple(AttackPattern(id, self._names[id], 1.0) for id in stated)
        found = [
            self.predict(weakness.id, weakness.passage.text if weakness.passage else record.description)
            for weakness in publishable(weaknesses, verdict)
        ]
        return tuple([pattern for pattern in found if pattern and pattern.confidence >= LIKELY])

    def _find_cues(self, cwe: str) -> list[str]:
        candidates = self._table.logits.get(cwe, ())
        return list({cue for pattern in candidates for cue in self._table.cues.get(pattern, ())})

    def _find_best(self, cwe: str, cues: tuple[str, ...]) -> AttackPattern | None:
        odds = {
            pattern: math.exp(
                logit + math.fsum(self._table.cues.get(pattern, {}).get(cue, 0) for cue in cues)
            )
            for pattern, logit in self._table.logits.get(cwe, {}).items()
            if pattern in self._names
        }
        if not odds:
            return None
        for variant, parent in self._unsupported_variants(cwe, cues, odds):
            odds[parent] += odds[variant]
            odds[variant] = 0
        best = max(odds, key=odds.__getitem__)
        confidence = min(round(odds[best] / (1 + sum(odds.values())), 3), _MOST_CONFIDENCE)
        return AttackPattern(best, self._names[best], confidence, predicted_for=cwe)

    def _unsupported_variants(
        self, cwe: str, cues: tuple[str, ...], candidates: Collection[str]
    ) -> Iterator[tuple[str, str]]:
        """Pairs such as Stored XSS and XSS, where neither the text nor the weakness has the added words.

        Most XSS is stored, but a record must not say so of a flaw that is described only as XSS.
        """
        supported = cues_of(self._knowledge[cwe].name).union(cues)
        for pattern in candidates:
            if supported.isdisjoint(self._table.cues.get(pattern, ())):
                for parent in self._knowledge.targets(pattern, Relation.CHILD_OF):
                    if parent in candidates and cues_of(self._names[parent]) & cues_of(self._names[pattern]):
                        yield pattern, parent
