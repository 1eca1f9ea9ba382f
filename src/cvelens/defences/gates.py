"""The conditions of `--fail-on`, and what each makes of one result."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from cvelens.defences.credibility import CREDIBLE, LIKELY, SURE_ALONE, flaw_verdict, is_speculative, weight
from cvelens.domain.ids import is_cve
from cvelens.domain.incomplete import Cause
from cvelens.domain.options import Question
from cvelens.domain.report import Answer, Result, Settings, Source, Status, Technique, Verdict
from cvelens.text.display import basis, percent

KEV = "kev"


@dataclass(frozen=True)
class Gate(ABC):
    """A condition on exposed results. Subclasses say what trips it, and what keeps it from checking.

    A result comes to a gate with only those findings that the gate is to judge, and with at least one.
    """

    condition: str
    """As it could be typed, such as `T1190:0.6`."""
    name: str

    blocked_by: ClassVar[frozenset[Cause]] = frozenset({Cause.INVALID, Cause.SCAN, Cause.SBOM, Cause.INPUT})
    """What keeps it from passing, wherever in the run it arose."""

    @abstractmethod
    def breach(self, result: Result) -> str | None:
        """Why the result trips the gate, if it does."""

    @abstractmethod
    def near_miss(self, result: Result) -> str | None:
        """Why a result that does not trip the gate is not ruled out either."""

    @abstractmethod
    def blind_spot(self, result: Result, settings: Settings | None) -> Cause | None:
        """Why the gate cannot examine the result, if it cannot. `settings` are the report's."""


@dataclass(frozen=True)
class KevGate(Gate):
    condition: str = KEV
    name: str = KEV

    blocked_by = Gate.blocked_by | {Cause.KEV}

    def breach(self, result: Result) -> str | None:
        return "known to be exploited" if result.kev else None

    def near_miss(self, result: Result) -> str | None:
        return None if is_cve(result.id) else "no CVE id"

    def blind_spot(self, result: Result, settings: Settings | None) -> Cause | None:
        return unknown_advisory(result)


def unknown_advisory(result: Result) -> Cause | None:
    """KEV and EPSS list CVEs, and an advisory that is known by its id alone may stand for one."""
    return Cause.UNRESOLVED if result.status is Status.UNRESOLVED and not is_cve(result.id) else None


@dataclass(frozen=True)
class EntryGate(Gate):
    """A gate on a CWE, a technique or a tactic."""

    question: Question
    ids: frozenset[str]
    """The entry, all that it includes, and the revoked ids that those replaced."""
    least: float | None = None
    """The confidence that the user named. Without one, a prediction must be likely, and in a sure list."""

    @property
    def threshold(self) -> float:
        return LIKELY if self.least is None else self.least

    def breach(self, result: Result) -> str | None:
        for fact, source in self._facts(result):
            if fact in self.ids:
                return f"{fact}, {source}"
        for answer, needed in self._predictions(result):
            if answer.id in self.ids and answer.confidence >= needed:
                return _predicted(answer)
        return None

    def near_miss(self, result: Result) -> str | None:
        for answer, _ in self._predictions(result):
            if answer.id in self.ids and answer.confidence >= (self.least or CREDIBLE):
                return _predicted(answer)
        parent, dot, _ = self.condition.partition(":")[0].partition(".")
        for technique in result.techniques if dot else ():
            is_broad = technique.id == parent and not technique.subtechniques
            if is_broad and weight(technique) >= self.threshold and not is_speculative(technique):
                return f"{parent}, {basis(technique)}, sub-technique unknown"
        return None

    def blind_spot(self, result: Result, settings: Settings | None) -> Cause | None:
        if settings and settings.leaves_out(self.question):
            return Cause.OPTIONS
        answers = result.answers_to(self.question)
        if not answers:
            if result.description and result.verdict_on(self.question):
                return None  # It was read, and describes no flaw.
            not_asked = result.status is not Status.UNRESOLVED and result.verdict_on(self.question) is None
            return Cause.OPTIONS if not_asked else Cause.UNRESOLVED
        if settings and settings.least_credible <= self.threshold:
            return None
        # The report did not keep what --top cut, which matters if the last answer would count.
        predictions = sum(answer.source is Source.PREDICTED for answer in answers)
        if settings and self.question is Question.ATTACK and predictions == 1:
            # The way in is listed first whatever its confidence, so it says nothing of those after it.
            return Cause.OPTIONS
        nothing_predicted = self.question is Question.CWE and not result.description
        return None if nothing_predicted or weight(answers[-1]) < self.threshold else Cause.OPTIONS

    def _facts(self, result: Result) -> Iterator[tuple[str, Source]]:
        for answer in result.answers_to(self.question):
            if answer.source is not Source.PREDICTED:
                narrower = answer.subtechniques if isinstance(answer, Technique) else ()
                yield from ((entry.id, answer.source) for entry in (answer, *narrower))
        # A stated category is a fact too, though it is no weakness.
        yield from ((cwe, Source.RECORD) for cwe in result.cwe if cwe not in result.rejected_cwe)

    def _predictions(self, result: Result) -> Iterator[tuple[Answer, float]]:
        """Each prediction, whatever --top says, with the confidence that it needs to trip the gate."""
        usual = self._needed(result, result.verdict_on(self.question))
        for answer in result.answers_to(self.question):
            if answer.source is not Source.PREDICTED or is_speculative(answer):
                continue
            if (own := flaw_verdict(answer)) is Verdict.SURE:
                yield answer, self.least or 0.0
            else:
                yield answer, self._needed(result, own) if own else usual
            if isinstance(answer, Technique):
                yield from ((narrower, usual) for narrower in answer.subtechniques)
        if self.question is Question.ATTACK:
            yield from ((answer, usual) for answer in result.techniques_beyond_top)
            return
        yield from ((answer, usual) for answer in result.weaknesses_beyond_top)
        # It is offered only where the list is unsure, so the list's verdict does not speak of it.
        if result.broader:
            yield result.broader, self.threshold

    def _needed(self, result: Result, verdict: Verdict | None) -> float:
        is_sure = verdict is Verdict.SURE and result.status is Status.MAPPED
        if self.question is Question.ATTACK:
            # The verdict speaks of the leading technique alone, and few lists are sure.
            return self.least or (LIKELY if is_sure else SURE_ALONE)
        if self.least is None:
            return LIKELY if is_sure else math.inf
        # Under --only, a result is unsure that the other question might have made `mapped`.
        unsure_of_both = result.status is Status.UNSURE and result.weaknesses and result.techniques
        return math.inf if unsure_of_both else self.least


def _predicted(answer: Answer) -> str:
    return f"{answer.id}, predicted {percent(answer.confidence)}"
