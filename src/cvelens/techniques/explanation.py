"""The fast engine's evidence for a technique: the inputs that raised its score."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cvelens.domain.cvss import CONDITIONS, describe
from cvelens.domain.report import Evidence, EvidenceKind
from cvelens.knowledge import Knowledge
from cvelens.models.arrays import Floats, Ints, Mask, best_columns, pick
from cvelens.models.batch import Batch
from cvelens.techniques.exposure import ExposureModel
from cvelens.techniques.observation import Observation
from cvelens.techniques.regression import Regression
from cvelens.techniques.retrieval import Retrieved, Retriever
from cvelens.text import effects
from cvelens.text.display import short_name
from cvelens.text.phrases import Cited
from cvelens.weaknesses.fast import FastWeaknesses

# The least that a phrase or a fact must add to the regression's score, which is like a probability.
_LEAST_PHRASE, _LEAST_FACT = 0.03, 0.02
# About what one unit of the exposure model's logit adds to the score of a technique that it implies.
_SCORE_OF_A_LOGIT = 0.1
_LEAST_WEAKNESS_SHARE = 0.25
_LEAST_NEIGHBOUR_WEIGHT = 0.2
_CITED_CONDITIONS, _CITED_NEIGHBOURS = 2, 2

# Evidence made once and shared by every result, in an array so that a whole batch can index it.
_Prepared = NDArray[np.object_]


@dataclass(frozen=True)
class _Route:
    """A way in which inputs reach the chosen techniques. Both arrays are records by answers."""

    regression: Regression
    outputs: Ints
    gain: Floats
    """What one unit of that output adds to the technique's score."""


@dataclass(frozen=True, eq=False)
class Explainer:
    """Gives the evidence for `chosen`, a matrix with the columns of each record's techniques in its rows.

    The evidence is one flat list, with a slot for each cell of that matrix: row times width, plus rank.
    """

    encoder: FastWeaknesses
    retriever: Retriever
    knowledge: Knowledge
    ids: Sequence[str]
    typical_conditions: Floats
    exposure: ExposureModel | None

    def __call__(self, batch: Batch, observation: Observation, retrieved: Retrieved, chosen: Ints) -> Cited:
        routes = [_Route(self.retriever.regression, chosen, np.ones(chosen.shape, np.float32))]
        if self.exposure:
            outputs, shares = self.exposure.outputs_behind(observation, chosen)
            routes.append(_Route(self.exposure.logits, outputs, _SCORE_OF_A_LOGIT * shares))
        cited = self._phrases(batch, observation, routes)
        self._add_conditions(cited, observation, chosen, routes)
        self._add_weaknesses(cited, batch, observation, chosen, routes)
        self._add_neighbours(cited, batch, retrieved, chosen)
        return cited

    def _phrases(self, batch: Batch, observation: Observation, routes: list[_Route]) -> Cited:
        phrases = batch.once(self.encoder.phrases)
        totals = np.zeros((len(phrases.clauses), routes[0].outputs.shape[1]), np.float32)
        for route in routes:
            places, known = route.regression.known_terms(phrases.occurrences)
            parts = effects.of_table(known, route.regression.term_weights, route.outputs)
            totals += phrases.totals(parts, places) * route.gain[phrases.clauses.owner]
        described = observation.described[phrases.clauses.owner, None]
        return phrases.cite(totals * ((totals >= _LEAST_PHRASE) & described))

    def _add_conditions(
        self, cited: Cited, observation: Observation, chosen: Ints, routes: list[_Route]
    ) -> None:
        unusual = np.where(observation.conditions > 0.5, observation.conditions - self.typical_conditions, 0)
        parts = (
            _weights_of("conditions", observation, routes, np.arange(len(CONDITIONS))[None])
            * unusual[:, None]
        )
        parts = parts.reshape(-1, len(CONDITIONS))
        best = best_columns(parts, _CITED_CONDITIONS)
        slots, rank = np.nonzero(pick(parts, best) >= _LEAST_FACT)
        conditions = best[slots, rank]
        stated = observation.stated_conditions[slots // chosen.shape[1], conditions] > 0
        _append(cited, slots, self._conditions[conditions, stated.astype(int)])

    def _add_weaknesses(
        self, cited: Cited, batch: Batch, observation: Observation, chosen: Ints, routes: list[_Route]
    ) -> None:
        main = observation.weaknesses.argmax(axis=1)[:, None]
        share = pick(observation.weaknesses, main)
        is_strong = share >= _LEAST_WEAKNESS_SHARE
        added = _weights_of("weaknesses", observation, routes, main)[..., 0] * np.sqrt(share)
        rows, ranks = np.nonzero(is_strong & (added >= _LEAST_FACT))
        names = list(map(self.encoder.ids.__getitem__, main[:, 0].tolist()))
        stated = np.array(
            [name in record.cwe for name, record in zip(names, batch.records, strict=True)], bool
        )
        _append(
            cited, rows * chosen.shape[1] + ranks, self._weaknesses[main[rows, 0], stated[rows].astype(int)]
        )
        self._add_paths(cited, batch, main, is_strong, chosen)

    def _add_paths(self, cited: Cited, batch: Batch, main: Ints, is_strong: Mask, chosen: Ints) -> None:
        """From a record's own attack patterns or, failing those, its `main` weakness if that `is_strong`."""
        paths = self._paths_from_weaknesses
        has_path = is_strong & (self.retriever.bridge.from_weaknesses[main, chosen] > 0)
        for row, record in enumerate(batch.records):
            for rank, column in enumerate(chosen[row].tolist()) if record.capec else ():
                if path := next(filter(None, (self._path(capec, column) for capec in record.capec)), None):
                    cited[row * chosen.shape[1] + rank] += (path,)
                    has_path[row, rank] = False
        _append(cited, np.flatnonzero(has_path), paths[main, chosen][has_path])

    def _path(self, start: str, column: int) -> Evidence | None:
        return self.retriever.bridge.evidence(self.knowledge, start, self.ids[column])

    @cached_property
    def _paths_from_weaknesses(self) -> _Prepared:
        """Weaknesses by techniques: the path between them, where there is one."""
        links = self.retriever.bridge.from_weaknesses
        paths = np.full(links.shape, None)
        for row, column in np.argwhere(links > 0).tolist():
            paths[row, column] = self._path(self.encoder.ids[row], column)
        return paths

    def _add_neighbours(self, cited: Cited, batch: Batch, retrieved: Retrieved, chosen: Ints) -> None:
        neighbours = retrieved.neighbours[:, None, :]
        agree = self.retriever.labelled_cves.labels[neighbours, chosen[:, :, None]] > 0
        itself = np.array([self._labelled_rows.get(record.id, -1) for record in batch.records], np.intp)
        others = (retrieved.neighbour_weights >= _LEAST_NEIGHBOUR_WEIGHT) & (
            retrieved.neighbours != itself[:, None]
        )
        agree &= others[:, None, :]
        rows, ranks, places = np.nonzero(agree & (agree.cumsum(axis=2) <= _CITED_NEIGHBOURS))
        slots = rows * chosen.shape[1] + ranks
        _append(cited, slots, self._labelled_cves[retrieved.neighbours[rows, places]])

    @cached_property
    def _conditions(self) -> _Prepared:
        """Conditions by whether the record states them."""
        return np.array(
            [
                [
                    Evidence(EvidenceKind.CVSS, f"{describe(condition)} ({condition}{remark})")
                    for remark in (", predicted", "")
                ]
                for condition in CONDITIONS
            ]
        )

    @cached_property
    def _weaknesses(self) -> _Prepared:
        """Weaknesses by whether the record states them."""
        names = {
            cwe: short_name(self.knowledge[cwe].name) for cwe in self.encoder.ids if cwe in self.knowledge
        }
        return np.array(
            [
                [
                    Evidence(EvidenceKind.WEAKNESS, f"{cwe} {names.get(cwe, '')} ({source})")
                    for source in ("predicted", "stated")
                ]
                for cwe in self.encoder.ids
            ]
        )

    @cached_property
    def _labelled_cves(self) -> _Prepared:
        return np.array([Evidence(EvidenceKind.SIMILAR, cve) for cve in self.retriever.labelled_cves.ids])

    @cached_property
    def _labelled_rows(self) -> dict[str, int]:
        return {cve: row for row, cve in enumerate(self.retriever.labelled_cves.ids)}


def _weights_of(part: str, observation: Observation, routes: list[_Route], inputs: Ints) -> Floats:
    """Records by answers by `inputs`: the weights, with or without text, that scored each record."""
    weights = np.zeros((*routes[0].outputs.shape, inputs.shape[1]), np.float32)
    for route in routes:
        cells = (inputs[:, None, :], route.outputs[:, :, None])
        with_text, without_text = (
            getattr(dense, part)[cells]
            for dense in (route.regression.with_text, route.regression.without_text)
        )
        weights += (
            np.where(observation.described[:, None, None], with_text, without_text) * route.gain[..., None]
        )
    return weights


def _append(cited: Cited, slots: Ints, evidence: _Prepared) -> None:
    for slot, item in zip(slots.tolist(), evidence.tolist(), strict=True):
        cited[slot] += (item,)
