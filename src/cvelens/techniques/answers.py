"""From an engine's ranking to a record's techniques, with analysts' and CTID's mappings first."""

from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from cvelens.domain.decision import Rulings
from cvelens.domain.report import Answer, Role, Source, Technique
from cvelens.knowledge import Kind, Knowledge, Relation
from cvelens.models.arrays import Mask
from cvelens.models.batch import Batch
from cvelens.models.shortlist import Shortlist, shortlist
from cvelens.techniques.engine import TechniqueEngine, TechniqueRanking


class CuratedLabel(NamedTuple):
    technique: str
    role: Role | None


Curated = Mapping[str, Sequence[CuratedLabel]]


class TechniqueAnswers:
    def __init__(self, engine: TechniqueEngine, knowledge: Knowledge, curated: Curated, top: int) -> None:
        self.engine, self.curated, self._knowledge, self._top = engine, curated, knowledge, top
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
        self._subtechnique_now = {
            old: knowledge[now] for old in published if (now := knowledge.current(old)) in active
        }
        self._mitigations, self._detections = (
            [tuple(sorted(knowledge.sources(relation, technique))) for technique in engine.ids]
            for relation in (Relation.MITIGATES, Relation.DETECTS)
        )

    def shortlist(
        self, batch: Batch, ranking: TechniqueRanking, predictable: Mask, rulings: Mapping[int, Rulings]
    ) -> Shortlist:
        ruled = {
            (row, self._columns[technique]): accepted
            for row, own in self._current(rulings).items()
            for technique, accepted in own.items()
            if technique in self._columns
        }
        return shortlist(
            self.engine.ids,
            self._names,
            ranking.scores,
            self.engine.calibration,
            top=self._top,
            given=dict.fromkeys(self._curated_cells(batch), Source.CURATED)
            | {cell: Source.ANALYST for cell, accepted in ruled.items() if accepted},
            rejected=[cell for cell, accepted in ruled.items() if not accepted],
            predictable=predictable,
        )

    def techniques(
        self,
        batch: Batch,
        ranking: TechniqueRanking,
        chosen: Shortlist,
        explain: bool,
        rulings: Mapping[int, Rulings],
    ) -> list[tuple[Technique, ...]]:
        detail = ranking.detail(chosen.columns)
        roles, confidences = detail.roles.copy(), chosen.confidence.ravel().tolist()
        narrower: list[tuple[Answer, ...]] = [()] * len(roles)
        for place, (technique, share) in detail.subtechniques.items():
            if entry := self._subtechnique_now.get(technique):
                narrower[place] = (Answer(entry.id, entry.name, round(share * confidences[place], 3)),)
        for (row, column), labels in self._curated_cells(batch).items():
            for place in row * chosen.columns.shape[1] + np.flatnonzero(chosen.columns[row] == column):
                roles[place] = next((label.role for label in labels if label.role), roles[place])
                narrower[place] = self._subtechniques([t for t, _ in labels], confidences[place])
        for row, ruled in self._current(rulings).items():
            for place, column in enumerate(chosen.columns[row].tolist(), row * chosen.columns.shape[1]):
                accepted = [t for t in ruled if ruled[t] and t.startswith(f"{chosen.ids[column]}.")]
                narrower[place] = self._subtechniques(accepted, confidences[place]) or tuple(
                    answer for answer in narrower[place] if answer.id not in ruled
                )
        evidence = ranking.explain(chosen.columns) if explain else repeat(())
        ids, names, tactics = chosen.ids, self._names, self._tactics
        stop, spot = self._mitigations, self._detections
        cells = zip(chosen.cells(), roles, evidence, narrower, strict=False)
        return chosen.by_record(
            [
                Technique(
                    ids[i], names[i], confidence, source, role, tactics[i], cited, subs, stop[i], spot[i]
                )
                for (i, confidence, source), role, cited, subs in cells
            ]
        )

    def _current(self, rulings: Mapping[int, Rulings]) -> dict[int, Rulings]:
        """Decisions outlive ATT&CK releases, so revoked ids give way to their successors."""
        current: dict[int, Rulings] = {}
        for row, ruled in rulings.items():
            own = {self._knowledge.current(technique): accepted for technique, accepted in ruled.items()}
            current[row] = {t.partition(".")[0]: True for t, accepted in own.items() if accepted} | own
        return current

    def _subtechniques(self, techniques: Sequence[str], confidence: float) -> tuple[Answer, ...]:
        entries = dict.fromkeys(filter(None, map(self._subtechnique_now.get, techniques)))
        return tuple(Answer(entry.id, entry.name, confidence) for entry in entries)

    def _curated_cells(self, batch: Batch) -> dict[tuple[int, int], list[CuratedLabel]]:
        cells: dict[tuple[int, int], list[CuratedLabel]] = {}
        for row, record in enumerate(batch.records):
            for label in self.curated.get(record.id, ()):
                column = self._columns.get(self._knowledge.parent_technique(label.technique))
                if column is not None:
                    cells.setdefault((row, column), []).append(label)
        return cells
