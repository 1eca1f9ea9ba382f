"""The technique stage: from an engine's ranking to each record's ATT&CK techniques."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat

import numpy as np

from cvelens.domain.decision import Standing
from cvelens.domain.entry_ids import without_subtechnique
from cvelens.domain.report import Answer, Evidence, EvidenceKind, Role, Source, Technique
from cvelens.knowledge import Kind, Knowledge, Relation
from cvelens.knowledge.curated import EXPLOITS, Curated, CuratedLabel
from cvelens.models.arrays import Ints, Mask
from cvelens.models.batch import Batch
from cvelens.models.shortlist import Cell, Selection, Shortlist
from cvelens.models.stage import Answers, Fields, Reporting
from cvelens.severity.answers import SeverityAnswers
from cvelens.techniques.engine import NO_LEAD, TechniqueEngine, TechniqueRanking
from cvelens.weaknesses.answers import WeaknessAnswers


@dataclass(frozen=True)
class _Known:
    """What is known of a batch's techniques without a model, by the record's row."""

    curated: dict[int, dict[int, list[CuratedLabel]]]
    """Labels from CTID and from ATT&CK's procedures, grouped by the column of their parent technique."""
    decided: dict[int, Standing]


class TechniqueAnswers:
    """Lists what analysts accepted, then MITRE's labels, then predictions, which build on `weaknesses`."""

    verdict_field = "technique_verdict"

    def __init__(
        self,
        engine: TechniqueEngine,
        weaknesses: WeaknessAnswers,
        knowledge: Knowledge,
        curated: Curated,
        top: int,
        severity: SeverityAnswers | None = None,
    ) -> None:
        """`severity` reads CVSS conditions in the descriptions, and picks the gravest of several flaws."""
        self._severity = severity
        self.engine, self._weaknesses, self._knowledge = engine, weaknesses, knowledge
        self._curated, self._top = curated, top
        self._names = [knowledge[technique].name for technique in engine.ids]
        self._columns: dict[str | None, int] = {technique: i for i, technique in enumerate(engine.ids)}
        self._tactics = [
            tuple(knowledge[tactic].name for tactic in knowledge.targets(technique, Relation.ACHIEVES))
            for technique in engine.ids
        ]
        active = set(knowledge.ids(Kind.SUBTECHNIQUE))
        published = (
            entry.id for entry in knowledge.entries if entry.kind in (Kind.TECHNIQUE, Kind.SUBTECHNIQUE)
        )
        self._current_subtechniques = {
            old: knowledge[now] for old in published if (now := knowledge.current(old)) in active
        }
        self._mitigations, self._detections = (
            [tuple(sorted(knowledge.sources(relation, technique))) for technique in engine.ids]
            for relation in (Relation.MITIGATES, Relation.DETECTS)
        )

    def answer(self, batch: Batch) -> Answers:
        read = self._severity.gravest(batch) if self._severity else self._weaknesses.affirmed(batch)
        conditions = self._severity.conditions(batch) if self._severity else None
        ranking = self.engine.rank(read, self._weaknesses.shares(batch), conditions)
        known = _Known(self._curated_labels(batch), self._current_decisions(batch))
        curated = {(row, column): Source.CURATED for row, own in known.curated.items() for column in own}
        # Where every score is 0, a list would only be the first columns.
        predictable = self._has_input(batch) & (ranking.scores.max(axis=1) > 0)
        rejected = self._decided(known, accepted=False)
        facts = curated | dict.fromkeys(self._decided(known, accepted=True), Source.ANALYST)
        exploits = self._known_exploits(known, facts.keys() - rejected)
        # A lead is listed like a fact, so that it comes before the other predictions.
        leads = self._leads(ranking.leads, predictable, facts, exploits)
        chosen = Selection(
            self.engine.ids,
            self._names,
            ranking.scores,
            self.engine.calibration,
            top=self._top,
            facts=dict.fromkeys(leads, Source.PREDICTED) | facts,
            rejected=rejected,
            predictable=predictable,
        )
        _move_forward(chosen, exploits)
        fields = partial(self._fields, ranking, known, chosen)
        return Answers(chosen.answered, chosen.sure, {"techniques": chosen.listed}, fields)

    def _has_input(self, batch: Batch) -> Mask:
        """The records with a text that describes a flaw, a CVSS vector or a weakness."""
        without_flaw = self._weaknesses.without_flaw(batch)
        has_input = (
            bool((record.description and row not in without_flaw) or record.cvss)
            or self._weaknesses.states_a_weakness(record.cwe)
            for row, record in enumerate(batch.records)
        )
        return np.fromiter(has_input, bool, len(batch))

    def _known_exploits(self, known: _Known, facts: Iterable[Cell]) -> set[Cell]:
        """Those of the facts that say how a record is exploited."""
        return {
            (row, column)
            for row, column in facts
            if _known_role(self.engine.ids[column], known.curated.get(row, {}).get(column, ()))
            is Role.EXPLOITATION
        }

    def _leads(
        self, leads: Ints, predictable: Mask, facts: Iterable[Cell], exploits: set[Cell]
    ) -> list[Cell]:
        """The engine's leads that fit within `top`, for the records whose exploitation is not known."""
        room = np.where(predictable, self._top, 0)
        np.subtract.at(room, [row for row, _ in facts], 1)
        room[[row for row, _ in exploits]] = 0
        rows, places = np.nonzero((leads != NO_LEAD) & (np.arange(leads.shape[1]) < room[:, None]))
        return list(zip(rows.tolist(), leads[rows, places].tolist(), strict=True))

    def _fields(
        self, ranking: TechniqueRanking, known: _Known, chosen: Selection, reporting: Reporting
    ) -> Fields:
        ids, names, tactics = self.engine.ids, self._names, self._tactics
        mitigations, detections = self._mitigations, self._detections
        roles, subtechniques = self._details(ranking, known, chosen.listed)
        evidence = _evidence(ranking, known, chosen) if reporting.explain else repeat(())
        techniques = [
            Technique(
                ids[i],
                names[i],
                confidence,
                source,
                role,
                tactics[i],
                cited,
                subs,
                mitigations[i],
                detections[i],
            )
            for (i, confidence, source), role, cited, subs in zip(
                chosen.listed, roles, evidence, subtechniques, strict=False
            )
        ]
        return {
            "techniques": chosen.listed.by_record(techniques),
            "exposure": [
                exposure if answered else None
                for exposure, answered in zip(ranking.exposures(), chosen.answered.tolist(), strict=True)
            ],
            "techniques_beyond_top": self._flattened(
                ranking, known, chosen.beyond_top(reporting.least_credible)
            ),
        }

    def _flattened(
        self, ranking: TechniqueRanking, known: _Known, chosen: Shortlist
    ) -> list[tuple[Answer, ...]]:
        """For each record, its techniques as bare answers, each followed by its sub-techniques.

        A bare answer has no role to mark it by, so secondary impacts are left out.
        """
        answers: list[tuple[Answer, ...]] = [()] * len(chosen.counts)
        if len(chosen.rows):
            for row, (i, confidence, _), role, subs in zip(
                chosen.rows.tolist(), chosen, *self._details(ranking, known, chosen), strict=True
            ):
                if role is not Role.SECONDARY_IMPACT:
                    answers[row] += (Answer(chosen.ids[i], chosen.names[i], confidence), *subs)
        return answers

    def _details(
        self, ranking: TechniqueRanking, known: _Known, chosen: Shortlist
    ) -> tuple[list[Role], list[tuple[Answer, ...]]]:
        """Each answer's role and sub-techniques: the engine's, unless CTID or an analyst has named them."""
        detail = ranking.detail(chosen.rows, chosen.columns)
        roles, columns, confidences = detail.roles.copy(), chosen.columns.tolist(), chosen.confidence.tolist()
        subtechniques: list[tuple[Answer, ...]] = [()] * len(roles)
        for place, (technique, share) in detail.subtechniques.items():
            if entry := self._current_subtechniques.get(technique):
                subtechniques[place] = (Answer(entry.id, entry.name, round(share * confidences[place], 3)),)
        for row in known.curated.keys() | known.decided.keys():
            standing = known.decided.get(row, {})
            for place in chosen.places(row):
                labels = known.curated.get(row, {}).get(columns[place], [])
                if labels or standing.get(chosen.ids[columns[place]]):
                    roles[place] = _known_role(chosen.ids[columns[place]], labels) or roles[place]
                prefix = f"{chosen.ids[columns[place]]}."
                accepted = [
                    technique
                    for technique in standing
                    if standing[technique] and technique.startswith(prefix)
                ]
                if named := [*accepted, *(label.technique for label in labels)]:
                    subtechniques[place] = self._subtechniques(named, confidences[place])
                subtechniques[place] = tuple(
                    sub for sub in subtechniques[place] if standing.get(sub.id, True)
                )
        return roles, subtechniques

    def _subtechniques(self, techniques: Iterable[str], confidence: float) -> tuple[Answer, ...]:
        """Those of the ids that stand for a sub-technique today, each once."""
        entries = dict.fromkeys(filter(None, map(self._current_subtechniques.get, techniques)))
        return tuple(Answer(entry.id, entry.name, confidence) for entry in entries)

    def _curated_labels(self, batch: Batch) -> dict[int, dict[int, list[CuratedLabel]]]:
        labels: dict[int, dict[int, list[CuratedLabel]]] = {}
        for row, record in enumerate(batch.records):
            for label in self._curated.get(record.id, ()):
                column = self._columns.get(self._knowledge.parent_technique(label.technique))
                if column is not None:
                    labels.setdefault(row, {}).setdefault(column, []).append(label)
        return labels

    def _current_decisions(self, batch: Batch) -> dict[int, Standing]:
        """Decisions outlive ATT&CK releases, so revoked ids give way to their successors."""
        current: dict[int, Standing] = {}
        for row, standing in batch.decisions.items():
            own = {self._knowledge.current(technique): accepted for technique, accepted in standing.items()}
            parents = {without_subtechnique(technique): True for technique in own if own[technique]}
            current[row] = parents | own
        return current

    def _decided(self, known: _Known, *, accepted: bool) -> list[Cell]:
        return [
            (row, self._columns[technique])
            for row, standing in known.decided.items()
            for technique, is_accepted in standing.items()
            if is_accepted is accepted and technique in self._columns
        ]


def _known_role(technique: str, labels: Iterable[CuratedLabel]) -> Role | None:
    """The role of a technique that is a fact: the earliest that its labels give, or else by definition."""
    given = {label.role for label in labels}
    by_definition = Role.EXPLOITATION if technique in EXPLOITS else None
    return next((role for role in Role if role in given), by_definition)


def _move_forward(chosen: Selection, cells: set[Cell]) -> None:
    """List each of these cells before its record's other answers from the same source."""
    if not cells:
        return
    listed = chosen.listed
    behind = np.ones(len(listed.rows), bool)
    for row, column in cells:
        behind[[place for place in listed.places(row) if listed.columns[place] == column]] = False
    order = np.lexsort((behind, listed.sources, listed.rows))
    chosen.listed = listed = replace(
        listed, columns=listed.columns[order], confidence=listed.confidence[order]
    )
    within = listed.ranks < chosen.leading.shape[1]
    chosen.leading[listed.rows[within], listed.ranks[within]] = listed.columns[within]


def _evidence(ranking: TechniqueRanking, known: _Known, chosen: Selection) -> list[tuple[Evidence, ...]]:
    """For each listed answer: who ATT&CK reports to have used the CVE so, then the engine's own evidence."""
    listed, evidence = chosen.listed, chosen.for_listed(ranking.explain(chosen.leading))
    for row, labels in known.curated.items():
        for place in listed.places(row):
            own = labels.get(int(listed.columns[place]), ())
            if actors := sorted({actor for label in own for actor in label.used_by}):
                evidence[place] = (Evidence(EvidenceKind.REPORTED, ", ".join(actors)), *evidence[place])
    return evidence
