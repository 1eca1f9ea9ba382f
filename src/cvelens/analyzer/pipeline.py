"""One batch through the stages, from records to results."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from cvelens.analyzer.combining import Combiner
from cvelens.defences.advisor import Advisor
from cvelens.defences.credibility import CREDIBLE
from cvelens.defences.references import References
from cvelens.domain.decision import Standing
from cvelens.domain.entry_ids import IdKind, kind_of
from cvelens.domain.report import Report, Result, Status, Verdict
from cvelens.domain.vulnerability import Vulnerability
from cvelens.knowledge import Knowledge
from cvelens.models.batch import Batch
from cvelens.models.stage import Answers, Fields, Reporting, Stage
from cvelens.weaknesses.attack_patterns import AttackPatterns

_BLANK = Vulnerability("")
_UNSURE = (Status.UNSURE, "no answer is confident enough to rely on")
_REJECTED = (Status.REJECTED, "the record is rejected or withdrawn")
_UNRESOLVED = (Status.UNRESOLVED, "nothing to go on: no description, CWE or CVSS vector")
_FROM_THE_RECORD = (
    *("id", "aliases", "notes", "description", "cwe", "cvss", "findings"),
    *("kev", "kev_due", "ransomware", "epss", "ssvc_points"),
)
# The value of each field of a Result, in their order, where no stage fills it.
_DEFAULTS = {field.name: field.default for field in msgspec.structs.fields(Result)}
_DEFAULTS |= {"weaknesses": (), "techniques": ()}


@dataclass(frozen=True)
class Analysis:
    """A batch's answers as columns, from which either a report or a table is made."""

    records: list[Vulnerability]
    decisions: Mapping[int, Standing]
    statuses: list[Status]
    reasons: list[str | None]
    answers: dict[Stage, Answers]
    supporting: list[Answers]
    batch: Batch

    def verdicts(self, stage: Stage) -> list[Verdict | None]:
        """For each record, whether the stage is sure. None where there was nothing to judge."""
        verdicts: list[Verdict | None] = [Verdict.SURE] * len(self.records)
        for row in np.flatnonzero(~self.answers[stage].sure).tolist():
            judged = self.statuses[row] in (Status.MAPPED, Status.UNSURE)
            verdicts[row] = Verdict.UNSURE if judged else None
        return verdicts


@dataclass(frozen=True)
class Pipeline:
    stages: Sequence[Stage]
    """One for each question that was asked."""
    without_flaw: Callable[[Batch], dict[int, str]]
    """The rows of a batch whose text describes no flaw, each with the reason to give."""
    explain: bool
    knowledge: Knowledge
    versions: dict[str, str]
    decisions: Callable[[list[Vulnerability]], dict[int, Standing]]
    """What analysts have decided, by the record's row in the batch."""
    least_credible: float = CREDIBLE
    """The confidence from which a prediction that `top` cuts is still recorded, for gates to see."""
    supporting: Sequence[Stage] = ()
    """Their answers are reported, but have no verdict and make no result `mapped`."""
    patterns: AttackPatterns | None = None
    """Given where weaknesses were asked for."""
    combines: bool = False
    """Small batches that threads bring at the same time go through the stages as one."""

    def analyse(self, records: list[Vulnerability]) -> Analysis:
        """Run every stage. Rejected and invalid records keep their rows, as blanks."""
        decisions = self.decisions(records)
        live = [_BLANK if record.rejected or record.error else record for record in records]
        for row, standing in decisions.items():
            live[row] = _as_decided(live[row], standing)
        batch = Batch(live, decisions)
        answers = {stage: stage.answer(batch) for stage in self.stages}
        supporting = [stage.answer(batch) for stage in self.supporting]
        statuses, reasons = _statuses(records, list(answers.values()), self.without_flaw(batch))
        return Analysis(records, decisions, statuses, reasons, answers, supporting, batch)

    def report(self, records: list[Vulnerability]) -> Report:
        """One result for each record, and the catalogue entries behind their answers."""
        results = self._combined_results(records) if self.combines else self._results(records)
        catalogue = self._references.behind(_answer_ids(results))
        report = Report(versions=self.versions, results=results, catalogue=catalogue)
        has_techniques = any(stage.verdict_field == "technique_verdict" for stage in self.stages)
        return self._advisor.advised(report) if has_techniques else report

    def _results(self, records: list[Vulnerability]) -> list[Result]:
        analysis, reporting = self.analyse(records), Reporting(self.explain, self.least_credible)
        fields: dict[str, Any] = dict(self._record_fields(analysis))
        for stage, answers in analysis.answers.items():
            fields |= {**answers.fields(reporting), stage.verdict_field: analysis.verdicts(stage)}
        for answers in analysis.supporting:
            fields |= answers.fields(reporting)
        if self.patterns:
            weaknesses = fields["weaknesses"] = list(fields["weaknesses"])
            fields["attack_patterns"] = self.patterns.of(records, weaknesses, fields["weakness_verdict"])
        results = _as_results(fields)
        analysis.batch.forget()
        return results

    def _record_fields(self, analysis: Analysis) -> Fields:
        """The fields of a Result that belong to no stage."""
        records = analysis.records
        rejected: list[tuple[str, ...]] = [()] * len(records)
        for row, standing in analysis.decisions.items():
            rejected[row] = tuple(cwe for cwe in records[row].cwe if not standing.get(cwe, True))
        return {
            **{name: map(attrgetter(name), records) for name in _FROM_THE_RECORD},
            "status": analysis.statuses,
            "reason": analysis.reasons,
            "rejected_cwe": rejected,
            "used_by": [self._references.reported_uses(record.id) for record in records],
        }

    @cached_property
    def _combined_results(self) -> Combiner[Result]:
        return Combiner(self._results)

    @cached_property
    def _references(self) -> References:
        return References(self.knowledge, with_prose=self.explain)

    @cached_property
    def _advisor(self) -> Advisor:
        return Advisor(self.knowledge, with_prose=self.explain)


def _as_decided(record: Vulnerability, standing: Standing) -> Vulnerability:
    """The record with the CWEs that stand after review, since later stages build on them."""
    decided = (answer for answer in standing if kind_of(answer) is IdKind.CWE)
    named = dict.fromkeys((*decided, *record.cwe))
    return replace(record, cwe=tuple(cwe for cwe in named if standing.get(cwe, True)))


def _statuses(
    records: list[Vulnerability], answers: list[Answers], without_flaw: dict[int, str]
) -> tuple[list[Status], list[str | None]]:
    """Each record's status, and the reason where it is not `mapped`. One sure stage is enough to map it."""
    statuses = [Status.MAPPED] * len(records)
    reasons: list[str | None] = [None] * len(records)
    sure = np.logical_or.reduce([of_stage.sure for of_stage in answers])
    answered = np.logical_or.reduce([of_stage.answered for of_stage in answers])
    for row in np.flatnonzero(~sure).tolist():
        statuses[row], reasons[row] = _why_not_mapped(records[row], answered[row], without_flaw.get(row))
    return statuses, reasons


def _why_not_mapped(record: Vulnerability, answered: bool, no_flaw: str | None) -> tuple[Status, str]:
    if record.error:
        return Status.INVALID, record.error
    if record.rejected:
        return _REJECTED
    if not (answered or record.description):
        return _UNRESOLVED
    return (Status.UNSURE, no_flaw) if no_flaw and record.description else _UNSURE


def _as_results(fields: Fields) -> list[Result]:
    """From a column for each field to a Result for each record."""
    if unknown := fields.keys() - _DEFAULTS.keys():
        raise TypeError(f"a Result has no field {', '.join(unknown)}")
    columns: list[Iterable[Any]] = [fields.get(name, repeat(default)) for name, default in _DEFAULTS.items()]
    return list(map(Result, *columns, strict=False))


def _answer_ids(results: list[Result]) -> set[str]:
    techniques = [technique for result in results for technique in result.techniques]
    return {
        *[weakness.id for result in results for weakness in result.weaknesses],
        *[technique.id for technique in techniques],
        *[narrower.id for technique in techniques for narrower in technique.subtechniques],
    }
