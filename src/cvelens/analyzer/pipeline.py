"""One batch, from records to results."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import numpy as np
from msgspec.structs import replace

from cvelens.defences.references import References
from cvelens.domain.decision import Rulings
from cvelens.domain.report import NOT_A_DESCRIPTION, Report, Result, Status, Verdict
from cvelens.domain.vulnerability import Vulnerability
from cvelens.knowledge import Knowledge
from cvelens.models.arrays import Floats
from cvelens.models.batch import Batch
from cvelens.models.shortlist import Shortlist
from cvelens.techniques.answers import TechniqueAnswers
from cvelens.techniques.engine import TechniqueRanking
from cvelens.weaknesses.answers import SecondOpinion, WeaknessAnswers

_BLANK = Vulnerability("")
_MAPPED = (Status.MAPPED, None)
_UNSURE = (Status.UNSURE, "no answer is confident enough to rely on")
_IRRELEVANT = (Status.UNSURE, NOT_A_DESCRIPTION)
_REJECTED = (Status.REJECTED, "the record is rejected or withdrawn")
_UNRESOLVED = (Status.UNRESOLVED, "nothing to go on: no description, CWE or CVSS vector")


@dataclass(frozen=True)
class Analysis:
    """A batch's answers as columns. A question that was not asked has no shortlist."""

    records: list[Vulnerability]
    batch: Batch
    rulings: dict[int, Rulings]
    outcomes: list[tuple[Status, str | None]]
    weakness_scores: Floats
    weaknesses: Shortlist | None
    ranking: TechniqueRanking | None
    techniques: Shortlist | None

    def verdicts(self, chosen: Shortlist | None) -> list[Verdict | None]:
        if chosen is None:
            return [None] * len(self.records)
        verdicts: list[Verdict | None] = [Verdict.SURE] * len(self.records)
        judged = dict.fromkeys((Status.MAPPED, Status.UNSURE), Verdict.UNSURE)
        for row in np.flatnonzero(~chosen.sure).tolist():
            verdicts[row] = judged.get(self.outcomes[row][0])
        return verdicts


@dataclass(frozen=True)
class Pipeline:
    weaknesses: WeaknessAnswers
    techniques: TechniqueAnswers | None
    show_weaknesses: bool
    explain: bool
    knowledge: Knowledge
    versions: dict[str, str]
    rulings: Callable[[list[Vulnerability]], dict[int, Rulings]]
    """What analysts have decided, by the record's place in the batch."""

    def analyse(self, records: list[Vulnerability]) -> Analysis:
        live = [_BLANK if record.rejected or record.error else record for record in records]
        rulings = self.rulings(records)
        for row, ruled in rulings.items():
            live[row] = _as_decided(live[row], ruled)
        batch = Batch(live)
        predicted = self.weaknesses.engine.score(batch)
        scores = self.weaknesses.without_rejected(predicted, rulings)
        weaknesses = self.weaknesses.shortlist(batch, scores, rulings) if self.show_weaknesses else None
        ranking = techniques = None
        if self.techniques:
            ranking = self.techniques.engine.rank(batch, scores)
            informed = [
                bool(r.description or r.cvss) or self.weaknesses.states_a_weakness(r.cwe)
                for r in batch.records
            ]
            techniques = self.techniques.shortlist(batch, ranking, np.array(informed, bool), rulings)
        outcomes = _outcomes(records, predicted, [chosen for chosen in (weaknesses, techniques) if chosen])
        return Analysis(records, batch, rulings, outcomes, scores, weaknesses, ranking, techniques)

    def report(self, records: list[Vulnerability]) -> Report:
        done = self.analyse(records)
        results = self._results(done)
        answers = {
            *(answer for chosen in (done.weaknesses, done.techniques) if chosen for answer in chosen.shown()),
            *(narrower.id for result in results for t in result.techniques for narrower in t.subtechniques),
        }
        return Report(versions=self.versions, results=results, catalogue=self._references.behind(answers))

    @cached_property
    def _references(self) -> References:
        return References(self.knowledge, with_prose=self.explain)

    def _results(self, done: Analysis) -> list[Result]:
        batch, explain, reported_uses = done.batch, self.explain, self._references.reported_uses
        rows = zip(
            done.records,
            done.outcomes,
            self.weaknesses.weaknesses(batch, done.weaknesses, explain) if done.weaknesses else repeat(()),
            self.techniques.techniques(batch, done.ranking, done.techniques, explain, done.rulings)
            if self.techniques and done.ranking and done.techniques
            else repeat(()),
            done.verdicts(done.weaknesses),
            done.verdicts(done.techniques),
            self.weaknesses.second_opinions(batch, done.weakness_scores, done.weaknesses, done.rulings)
            if done.weaknesses
            else repeat(SecondOpinion()),
            strict=False,
        )
        return [
            Result(
                id=record.id,
                aliases=record.aliases,
                status=status,
                weaknesses=weaknesses,
                techniques=techniques,
                reason=reason,
                weakness_verdict=weakness_verdict,
                technique_verdict=technique_verdict,
                broader=opinion.broader,
                flags=opinion.flags,
                notes=record.notes,
                description=record.description,
                cwe=record.cwe,
                cvss=record.cvss,
                kev=record.kev,
                epss=record.epss,
                findings=record.findings,
                used_by=reported_uses(record.id),
            )
            for record, (
                status,
                reason,
            ), weaknesses, techniques, weakness_verdict, technique_verdict, opinion in rows
        ]


def _as_decided(record: Vulnerability, ruled: Rulings) -> Vulnerability:
    """With the weaknesses that stand after review, since techniques follow from them."""
    named = dict.fromkeys((*(answer for answer in ruled if answer.startswith("CWE-")), *record.cwe))
    return replace(record, cwe=tuple(cwe for cwe in named if ruled.get(cwe, True)))


def _outcomes(
    records: list[Vulnerability], scores: Floats, shortlists: list[Shortlist]
) -> list[tuple[Status, str | None]]:
    outcomes: list[tuple[Status, str | None]] = [_MAPPED] * len(records)
    doubtful = np.flatnonzero(~np.logical_or.reduce([chosen.sure for chosen in shortlists]))
    answered = sum(chosen.counts[doubtful] for chosen in shortlists) > np.zeros(len(doubtful))
    relevant = np.einsum("ij->i", scores[doubtful]) >= 0.5
    for row, has_answers, is_relevant in zip(
        doubtful.tolist(), answered.tolist(), relevant.tolist(), strict=True
    ):
        record = records[row]
        if record.error:
            outcomes[row] = (Status.INVALID, record.error)
        elif record.rejected:
            outcomes[row] = _REJECTED
        elif not has_answers:
            outcomes[row] = _UNRESOLVED
        else:
            outcomes[row] = _UNSURE if is_relevant or not record.description else _IRRELEVANT
    return outcomes
