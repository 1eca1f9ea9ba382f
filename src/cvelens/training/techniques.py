"""Training the default technique model, from labelled CVEs to a calibrated engine for any convention."""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields

import msgspec
import numpy as np
import polars as pl

from cvelens.domain.cvss import CONDITIONS
from cvelens.domain.vulnerability import Vulnerability
from cvelens.knowledge import Kind, Knowledge
from cvelens.models.arrays import Floats, Ints, Mask
from cvelens.models.batch import Batch
from cvelens.models.calibration import Calibration
from cvelens.techniques.detail import detail_inputs
from cvelens.techniques.facts import Bridge
from cvelens.techniques.fast import FastTechniques
from cvelens.techniques.observation import Observation, observe
from cvelens.techniques.reranker import context_features
from cvelens.techniques.retrieval import LabelledCves, Retriever, Signals, technique_profiles
from cvelens.training.calibrate import calibrate_rankings
from cvelens.training.corpus import label_matrix
from cvelens.training.technique_detail import fit_detailer
from cvelens.training.technique_labels import MODEL_SET
from cvelens.training.technique_regression import RegressionRecipe, RidgeProblem, Solution
from cvelens.training.technique_reranker import RerankerRecipe, TrainingSet, fit_reranker
from cvelens.weaknesses.fast import FastWeaknesses

DEFAULT_CONVENTION = "kev"
SURE_PRECISION = 0.7
_INNER_FOLDS = 5
_TEXTLESS_WEIGHT = 0.15
_ORDINARY_SHARE = 0.2


class TechniqueRecipe(msgspec.Struct, frozen=True):
    regression: RegressionRecipe = RegressionRecipe()
    reranker: RerankerRecipe = RerankerRecipe()
    model_label_weight: float = 0.5
    """In the reranker, beside an analyst's label at 1."""


def as_vulnerabilities(records: pl.DataFrame) -> list[Vulnerability]:
    rows = records.select("id", "description", "cwe", "cvss", "capec").iter_rows()
    return [Vulnerability(id, text, tuple(cwe), cvss, tuple(capec)) for id, text, cwe, cvss, capec in rows]


@dataclass(frozen=True)
class _View:
    """The records with their descriptions or without, and the regression on them."""

    records: list[Vulnerability]
    observation: Observation
    problem: RidgeProblem


class TechniqueTrainer:
    """Fits once on `records`, rows of `labelled_records`; `engine` then exports for a convention."""

    def __init__(
        self,
        records: pl.DataFrame,
        encoder: FastWeaknesses,
        knowledge: Knowledge,
        recipe: TechniqueRecipe,
        seed: int = 0,
    ) -> None:
        self.records, self._encoder, self._knowledge, self._recipe = records, encoder, knowledge, recipe
        self.ids = knowledge.ids(Kind.TECHNIQUE)
        self._labels = label_matrix(records["parents"], self.ids).toarray()
        # The July release continues the February one.
        names, self._convention_of = np.unique(
            records["dataset"].replace("kev-july", "kev"), return_inverse=True
        )
        self.conventions: list[str] = names.tolist()
        self._by_analysts = (records["dataset"] != MODEL_SET).to_numpy()
        self._profiles = technique_profiles(encoder.vocabulary, knowledge, self.ids)
        self._bridge = Bridge.build(knowledge, encoder.ids, self.ids)
        self._observe_records()

        fold = np.array([zlib.crc32(wording.encode()) % _INNER_FOLDS for wording in records["wording"]])
        self._inner = [(fold == held, self._solve(fold != held)) for held in range(_INNER_FOLDS)]
        self._whole = self._solve(np.ones(len(records), bool))
        self._network = fit_reranker(self._training_set(), len(names), recipe.reranker, seed)

    def engine_for_users(self, convention: str = DEFAULT_CONVENTION) -> FastTechniques:
        """The engine that mostly follows one dataset's convention, and partly that of ordinary CVEs.

        KEV's labels tell what intruders did after running code. Alone, they would suggest cryptomining for
        an open redirect.
        """
        return self.engine({MODEL_SET: _ORDINARY_SHARE, convention: 1 - _ORDINARY_SHARE})

    def engine(self, shares: Mapping[str, float]) -> FastTechniques:
        """The engine that follows a blend of datasets' conventions."""
        blend = np.array([shares.get(name, 0) for name in self.conventions], np.float32)
        blend /= blend.sum() or 1
        own = np.eye(len(blend), dtype=np.float32)[self._convention_of]
        inputs = detail_inputs(self._views[0].observation)
        return FastTechniques(
            self.ids,
            self._calibration(blend),
            self._encoder,
            self._knowledge,
            self._typical,
            self._retriever(self._whole, blend),
            self._network.export(blend),
            fit_detailer(self.records, inputs, own, blend, self._knowledge, self.ids),
        )

    def _observe_records(self) -> None:
        encoder, batch = self._encoder, Batch(as_vulnerabilities(self.records))
        predicted = encoder.score(batch)
        observation = observe(encoder, batch, predicted, np.zeros(len(CONDITIONS), np.float32))
        self._typical = observation.conditions[observation.described].mean(axis=0)
        record_counts = np.bincount(observation.terms.indices, minlength=len(encoder.vocabulary))
        self._terms = np.sort(
            np.argsort(-record_counts, kind="stable")[: self._recipe.regression.term_count]
        ).astype(np.int32)
        textless = Batch(
            [
                _without_text(row, r, encoder.ids[best])
                for row, (r, best) in enumerate(zip(batch.records, predicted.argmax(axis=1), strict=True))
            ]
        )
        self._views = []
        for shown, terms in ((batch, self._terms), (textless, self._terms[:0])):
            observation = observe(encoder, shown, encoder.score(shown), self._typical)
            problem = RidgeProblem(
                observation,
                observation.terms[:, terms],
                self._labels,
                self._convention_of,
                self._recipe.regression,
            )
            self._views.append(_View(list(shown.records), observation, problem))

    def _solve(self, rows: Mask) -> list[Solution]:
        return [view.problem.solve(np.flatnonzero(rows)) for view in self._views]

    def _retriever(self, solutions: list[Solution], blend: Floats) -> Retriever:
        (term_weights, with_text), (_, without_text) = (
            view.problem.weights(solution, blend)
            for view, solution in zip(self._views, solutions, strict=True)
        )
        rows = solutions[0].rows
        by_analysts = rows[self._by_analysts[rows]]
        followed = blend[self._convention_of[rows]]
        return Retriever(
            term_weights,
            with_text,
            without_text,
            self._labelled_cves(by_analysts),
            self._profiles,
            self._bridge,
            _log_share(followed @ self._labels[rows], followed.sum()),
            _log_share(self._labels[by_analysts].sum(axis=0), len(by_analysts)),
            self._terms,
        )

    def _labelled_cves(self, rows: Ints) -> LabelledCves:
        """The CVEs of these rows, each once, with the labels that it has in any dataset."""
        ids, first, cve = np.unique(self.records["id"][rows], return_index=True, return_inverse=True)
        labels = np.zeros((len(ids), len(self.ids)), np.float32)
        np.maximum.at(labels, cve, self._labels[rows])
        return LabelledCves(
            ids.tolist(), LabelledCves.vectors_of(self._views[0].observation)[rows[first]], labels
        )

    def _held_out(
        self, among: Mask, blend: Floats, views: list[_View]
    ) -> Iterator[tuple[Ints, Signals, Observation]]:
        """The rows `among`, fold by fold, with signals from the regression that did not train on them."""
        for held, solutions in self._inner:
            rows = np.flatnonzero(held & among)
            retriever = self._retriever(solutions, blend)
            for view in views if len(rows) else ():
                observation = Observation(
                    *(getattr(view.observation, field.name)[rows] for field in fields(Observation))
                )
                yield rows, retriever([view.records[row] for row in rows], observation).signals, observation

    def _training_set(self) -> TrainingSet:
        parts = [
            part
            for convention, blend in enumerate(np.eye(len(self.conventions), dtype=np.float32))
            for part in self._held_out(self._convention_of == convention, blend, self._views)
        ]
        rows = np.concatenate([rows for rows, _, _ in parts])
        described = np.concatenate([observation.described for _, _, observation in parts])
        weights = np.where(self._by_analysts[rows], 1, self._recipe.model_label_weight)
        return TrainingSet(
            Signals(*map(np.vstack, zip(*(signals for _, signals, _ in parts), strict=True))),
            np.vstack([context_features(signals, observation) for _, signals, observation in parts]),
            self._labels[rows],
            self._convention_of[rows],
            (weights * np.where(described, 1, _TEXTLESS_WEIGHT)).astype(np.float32),
            self._by_analysts[rows],
        )

    def _calibration(self, blend: Floats) -> Calibration:
        """Fitted on all analysts' datasets, since users' CVEs belong to none of them in particular."""
        reranker = self._network.export(blend)
        scores, gold = [], []
        for rows, signals, observation in self._held_out(self._by_analysts, blend, self._views[:1]):
            scores.append(reranker(signals, observation)[0])
            gold.append(self._labels[rows] > 0)
        return calibrate_rankings(np.vstack(scores), np.vstack(gold), SURE_PRECISION)


def _without_text(row: int, record: Vulnerability, predicted: str) -> Vulnerability:
    """A training record that has only its weaknesses, only its CVSS vector, or both, depending on its row."""
    # Of eight rows, one keeps only its vector, four only their weaknesses, and three both.
    keeps_weaknesses, keeps_vector = row % 8 != 0, row % 2 == 0
    weaknesses = record.cwe or (predicted,)
    return Vulnerability(
        "", "", weaknesses if keeps_weaknesses else (), record.cvss if keeps_vector else None
    )


def _log_share(counts: Floats, total: float) -> Floats:
    """The logarithm of each technique's smoothed frequency, scaled to lie near the other signals."""
    return (np.log((counts + 0.3) / (total + 30)) / 4 + 1).astype(np.float32)
