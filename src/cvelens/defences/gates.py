"""Conditions on which a build should fail."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from cvelens.defences.credibility import LIKELY, Mapped, weight
from cvelens.defences.risk import is_exposed
from cvelens.domain.errors import CvelensError
from cvelens.domain.report import Report, Result, Source, Status, Verdict
from cvelens.knowledge import Entry, Kind, Knowledge, Relation
from cvelens.knowledge.lookup import named, spelled, suggest
from cvelens.text.display import basis, counted, percent, short_name

KEV = "kev"
_BREACHES_NAMED = 5
_CWE_KINDS = (Kind.WEAKNESS, Kind.CATEGORY, Kind.VIEW)
_GATED_KINDS = (*_CWE_KINDS, Kind.TECHNIQUE, Kind.SUBTECHNIQUE, Kind.TACTIC)


@dataclass(frozen=True)
class Gate:
    name: str
    ids: frozenset[str] = frozenset()
    """The entry itself and all that it includes."""
    least: float | None = None
    """Without it, a prediction must be likely, and among answers that the model is sure of."""

    @classmethod
    def parse(cls, text: str, knowledge: Knowledge) -> "Gate":
        """`kev`, or a technique, tactic or CWE with an optional confidence: `T1190:0.6`, `impact:80%`."""
        target, _, confidence = map(str.strip, text.partition(":"))
        least = _confidence(confidence, text) if confidence else None
        if target.lower() == KEV:
            return cls(KEV)
        entry = _entry(target, knowledge)
        ids = [entry.id]
        for broader in ids:
            for relation in (Relation.CHILD_OF, Relation.MEMBER_OF, Relation.ACHIEVES):
                ids += [narrower for narrower in knowledge.sources(relation, broader) if narrower not in ids]
        return cls(f"{entry.id} {short_name(entry.name)}", frozenset(ids), least)

    def breach(self, result: Result) -> str | None:
        """Why this vulnerability trips the gate, if it does."""
        if not is_exposed(result):
            return None
        if self.name == KEV:
            return "known to be exploited" if result.kev else None
        return self._by_weakness(result) if self.name.startswith("CWE-") else self._by_technique(result)

    def _by_weakness(self, result: Result) -> str | None:
        least = self._threshold(result, result.weakness_verdict, "weaknesses")
        # What a record states is a fact even where it is a category, or falls beyond --top.
        stated = (f"{cwe}, record" for cwe in result.cwe if cwe in self.ids)
        answers = _at_least(result, result.weaknesses, least)
        return next(stated, next((f"{w.id}, {basis(w)}" for w in answers if w.id in self.ids), None))

    def _by_technique(self, result: Result) -> str | None:
        least = self._threshold(result, result.technique_verdict, "techniques")
        for technique in _at_least(result, result.techniques, least):
            if technique.id in self.ids:
                return f"{technique.id}, {basis(technique)}"
            for narrower in (sub for sub in technique.subtechniques if sub.id in self.ids):
                if technique.source is not Source.PREDICTED:
                    return f"{narrower.id}, {basis(technique)}"
                if narrower.confidence >= least:
                    return f"{narrower.id}, predicted {percent(narrower.confidence)}"
        return None

    def _threshold(self, result: Result, verdict: Verdict | None, answers: str) -> float:
        if result.status is Status.MAPPED and verdict is None:
            raise CvelensError(f"--fail-on {self.name.split()[0]} needs {answers}, which --only leaves out")
        if self.least is not None:
            return self.least
        return LIKELY if verdict is Verdict.SURE else math.inf


class Gates:
    """Watches a report go by, and then says which gates it tripped."""

    def __init__(self, conditions: Iterable[str], knowledge: Knowledge) -> None:
        texts = (text for condition in conditions for text in condition.split(","))
        self._breaches: dict[Gate, list[str]] = {Gate.parse(text, knowledge): [] for text in texts}

    def watching(self, parts: Iterable[Report]) -> Iterator[Report]:
        for part in parts:
            for gate, breaches in self._breaches.items():
                breaches += [f"{result.id} ({why})" for result in part if (why := gate.breach(result))]
            yield part

    def verdicts(self) -> Iterator[str]:
        """A line for each gate that was tripped."""
        for gate, breaches in self._breaches.items():
            if breaches:
                number = counted(len(breaches), "vulnerability", "vulnerabilities")
                more = ", ..." if len(breaches) > _BREACHES_NAMED else ""
                yield f"failed on {gate.name}: {number}: {', '.join(breaches[:_BREACHES_NAMED])}{more}"


def _confidence(text: str, gate: str) -> float:
    try:
        least = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        least = -1
    if not 0 <= least <= 1:
        raise CvelensError(f"--fail-on {gate}: the confidence must be from 0 to 1, as in T1190:0.6")
    return least


def _entry(target: str, knowledge: Knowledge) -> Entry:
    entry = knowledge.get(knowledge.current(spelled(target) or ""))
    tactics = [found for found in named(knowledge, target) if found.kind is Kind.TACTIC]
    if entry and entry.kind in _GATED_KINDS and (entry.active or entry.kind in _CWE_KINDS):
        return entry
    if tactics:
        return tactics[0]
    near = [f"{e.id} ({short_name(e.name)})" for e in suggest(knowledge, target) if e.kind in _GATED_KINDS]
    hint = f"; did you mean {' or '.join(near[:2])}?" if near else ""
    raise CvelensError(f"--fail-on {target}: not a current technique, a tactic, a CWE or kev{hint}")


def _at_least(result: Result, answers: Iterable[Mapped], least: float) -> list[Mapped]:
    return [answer for answer in answers if weight(answer) >= least and result.status is Status.MAPPED]
