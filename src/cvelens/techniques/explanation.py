"""The fast engine's evidence for a technique: the parts of its signals that spoke for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvelens.domain.cvss import CONDITIONS, describe
from cvelens.domain.report import Evidence, EvidenceKind
from cvelens.knowledge import Knowledge
from cvelens.models.arrays import Floats, Ints, best_columns, pick
from cvelens.models.batch import Batch
from cvelens.techniques.observation import Observation
from cvelens.techniques.retrieval import Retrieved, Retriever
from cvelens.text import effects
from cvelens.text.display import short_name
from cvelens.text.phrases import Cited
from cvelens.weaknesses.fast import FastWeaknesses

# In votes, which are on the scale of a probability.
_LEAST_PHRASE, _LEAST_FACT = 0.03, 0.02
_LEAST_WEAKNESS_SHARE = 0.25
_LEAST_NEIGHBOUR_WEIGHT = 0.2
_CITED_CONDITIONS, _CITED_NEIGHBOURS = 2, 2


@dataclass(frozen=True, eq=False)
class Explainer:
    encoder: FastWeaknesses
    retriever: Retriever
    knowledge: Knowledge
    ids: Sequence[str]
    typical_conditions: Floats

    def __call__(self, batch: Batch, seen: Observation, retrieved: Retrieved, chosen: Ints) -> Cited:
        cited = self._phrases(batch, seen, chosen)
        self._add_conditions(cited, seen, chosen)
        self._add_weaknesses(cited, batch, seen, chosen)
        self._add_precedents(cited, batch, retrieved, chosen)
        return cited

    def _phrases(self, batch: Batch, seen: Observation, chosen: Ints) -> Cited:
        encoding, retriever = batch.once(self.encoder.encode), self.retriever
        parts = effects.of_table(encoding.bags, retriever.term_rows, retriever.term_table, chosen)
        least = np.where(seen.described[:, None], np.full(chosen.shape, _LEAST_PHRASE), np.inf)
        return encoding.phrases.cite(parts, least)

    def _add_conditions(self, cited: Cited, seen: Observation, chosen: Ints) -> None:
        unusual = np.where(seen.conditions > 0.5, seen.conditions - self.typical_conditions, 0)
        parts = (
            self._weights_of("conditions", seen, chosen, np.arange(len(CONDITIONS))[None]) * unusual[:, None]
        )
        parts = parts.reshape(-1, len(CONDITIONS))
        best = best_columns(parts, _CITED_CONDITIONS)
        slots, rank = np.nonzero(pick(parts, best) >= _LEAST_FACT)
        conditions = best[slots, rank]
        stated = seen.stated_conditions[slots // chosen.shape[1], conditions] > 0
        _append(cited, slots, self._conditions, 2 * conditions + stated)

    def _add_weaknesses(self, cited: Cited, batch: Batch, seen: Observation, chosen: Ints) -> None:
        main = seen.weaknesses.argmax(axis=1)[:, None]
        share = pick(seen.weaknesses, main)
        counts = share >= _LEAST_WEAKNESS_SHARE
        votes = self._weights_of("weaknesses", seen, chosen, main)[..., 0] * np.sqrt(share)
        rows, ranks = np.nonzero(counts & (votes >= _LEAST_FACT))
        names = list(map(self.encoder.ids.__getitem__, main[:, 0].tolist()))
        stated = np.array(
            [name in record.cwe for name, record in zip(names, batch.records, strict=True)], bool
        )
        slots, places = rows * chosen.shape[1] + ranks, 2 * main[rows, 0] + stated[rows]
        _append(cited, slots, self._weaknesses, places)
        self._add_paths(cited, batch, np.where(counts, main, -1), chosen)

    def _add_paths(self, cited: Cited, batch: Batch, main: Ints, chosen: Ints) -> None:
        """From a record's own attack patterns or, failing those, its `main` weakness, where it has one."""
        table, places = self._paths_from_weaknesses
        found = np.where(main >= 0, places[main, chosen], -1)
        for row, record in enumerate(batch.records):
            for rank, column in enumerate(chosen[row].tolist()) if record.capec else ():
                if path := next(filter(None, (self._path(capec, column) for capec in record.capec)), None):
                    cited[row * chosen.shape[1] + rank] += (path,)
                    found[row, rank] = -1
        slots = np.flatnonzero(found >= 0)
        _append(cited, slots, table, found.ravel()[slots])

    def _path(self, start: str, column: int) -> Evidence | None:
        if not (capec := self.retriever.bridge.patterns.get((start, self.ids[column]))):
            return None
        steps = [start] * (start != capec) + [f"{capec} {self.knowledge[capec].name}", self.ids[column]]
        return Evidence(EvidenceKind.PATH, " → ".join(steps))

    @cached_property
    def _paths_from_weaknesses(self) -> tuple[list[Evidence], Ints]:
        """Every path, and its place in that list for each weakness and technique, or -1."""
        linked = self.retriever.bridge.from_weaknesses > 0
        paths = (self._path(self.encoder.ids[row], column) for row, column in np.argwhere(linked).tolist())
        return list(filter(None, paths)), np.where(linked, linked.cumsum().reshape(linked.shape) - 1, -1)

    def _add_precedents(self, cited: Cited, batch: Batch, retrieved: Retrieved, chosen: Ints) -> None:
        neighbours = retrieved.neighbours[:, None, :]
        agree = self.retriever.precedents.labels[neighbours, chosen[:, :, None]] > 0
        itself = np.array([self._precedent_rows.get(record.id, -1) for record in batch.records], np.intp)
        others = (retrieved.neighbour_weights >= _LEAST_NEIGHBOUR_WEIGHT) & (
            retrieved.neighbours != itself[:, None]
        )
        agree &= others[:, None, :]
        rows, ranks, places = np.nonzero(agree & (agree.cumsum(axis=2) <= _CITED_NEIGHBOURS))
        slots = rows * chosen.shape[1] + ranks
        _append(cited, slots, self._precedents, retrieved.neighbours[rows, places])

    def _weights_of(self, part: str, seen: Observation, chosen: Ints, inputs: Ints) -> Floats:
        """Records by answers by `inputs`: the weights of whichever model voted on each record."""
        cells = (inputs[:, None, :], chosen[:, :, None])
        with_text, without_text = (
            getattr(votes, part)[cells] for votes in (self.retriever.with_text, self.retriever.without_text)
        )
        weights: Floats = np.where(seen.described[:, None, None], with_text, without_text)
        return weights

    @cached_property
    def _conditions(self) -> list[Evidence]:
        """Each condition as predicted, then as stated."""
        return [
            Evidence(EvidenceKind.CVSS, f"{describe(condition)} ({condition}{remark})")
            for condition in CONDITIONS
            for remark in (", predicted", "")
        ]

    @cached_property
    def _weaknesses(self) -> list[Evidence]:
        names = {
            cwe: short_name(self.knowledge[cwe].name) for cwe in self.encoder.ids if cwe in self.knowledge
        }
        return [
            Evidence(EvidenceKind.WEAKNESS, f"{cwe} {names.get(cwe, '')} ({source})")
            for cwe in self.encoder.ids
            for source in ("predicted", "stated")
        ]

    @cached_property
    def _precedents(self) -> list[Evidence]:
        return [Evidence(EvidenceKind.SIMILAR, cve) for cve in self.retriever.precedents.ids]

    @cached_property
    def _precedent_rows(self) -> dict[str, int]:
        return {cve: row for row, cve in enumerate(self.retriever.precedents.ids)}


def _append(cited: Cited, slots: Ints, table: list[Evidence], places: Ints) -> None:
    for slot, place in zip(slots.tolist(), places.tolist(), strict=True):
        cited[slot] += (table[place],)
