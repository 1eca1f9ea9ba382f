"""Training the default technique model, from labelled CVEs to a calibrated engine for any convention."""

import zlib
from collections.abc import Iterator, Mapping

import msgspec
import numpy as np
import polars as pl

from cvelens.knowledge import Kind, Knowledge
from cvelens.models.arrays import Floats, Ints, Mask
from cvelens.models.calibration import Calibration
from cvelens.techniques.definitions import Definitions
from cvelens.techniques.detail import detail_inputs
from cvelens.techniques.engine import listing_order
from cvelens.techniques.exposure import ExposureModel, Implied
from cvelens.techniques.facts import Bridge
from cvelens.techniques.fast import FastTechniques
from cvelens.techniques.observation import Observation
from cvelens.techniques.regression import Regression
from cvelens.techniques.reranker import context_features
from cvelens.techniques.retrieval import LabelledCves, Retriever, Signals, technique_profiles
from cvelens.training.calibrate import calibrate_rankings, threshold_for
from cvelens.training.corpus import label_matrix
from cvelens.training.technique_detail import fit_detailer
from cvelens.training.technique_exposure import EXPOSURE_RECIPE
from cvelens.training.technique_labels import MODEL_SET
from cvelens.training.technique_regression import RegressionRecipe, RidgeProblem, Solution, commonest_terms
from cvelens.training.technique_reranker import RerankerRecipe, TrainingSet, fit_reranker
from cvelens.training.technique_views import View, as_vulnerabilities, typical_conditions, views_of
from cvelens.weaknesses.fast import FastWeaknesses

DEFAULT_CONVENTION = "kev"
SURE_PRECISION = 0.8
_PRECISION_MARGIN = 0.02
"""A threshold does a little worse on new CVEs than on those that chose it."""
_INNER_FOLDS = 5
_TEXTLESS_WEIGHT = 0.15
_ORDINARY_SHARE = 0.2
_SETS_WITH_ROLES = ("kev", "kev-july", "atcm")
_DEFAULT_SHARES = {"kev": 0.4, "atcm": 0.25, "cve2attack": 0.1, MODEL_SET: 0.25}


class TechniqueRecipe(msgspec.Struct, frozen=True):
    exposure: RegressionRecipe = EXPOSURE_RECIPE
    regression: RegressionRecipe = RegressionRecipe()
    reranker: RerankerRecipe = RerankerRecipe()
    model_label_weight: float = 0.5
    """In the reranker, beside an analyst's label at 1."""


class TechniqueTrainer:
    """Fits once on `records`, rows of `labelled_records`; `engine` then exports for a convention."""

    def __init__(
        self,
        records: pl.DataFrame,
        encoder: FastWeaknesses,
        knowledge: Knowledge,
        recipe: TechniqueRecipe,
        seed: int = 0,
        exposure: ExposureModel | None = None,
    ) -> None:
        self.records, self._encoder, self._knowledge, self._recipe = records, encoder, knowledge, recipe
        self._exposure = exposure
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
        examples = self._training_set()
        self._network = fit_reranker(examples, len(names), recipe.reranker, seed)
        # Confidence is fitted on each half of the rows as a reranker sees it that learned from the other.
        self._half = (fold % 2).astype(bool)
        self._from_other_half = {
            half: fit_reranker(
                examples.of(self._half[examples.rows] != half), len(names), recipe.reranker, seed
            )
            for half in (False, True)
        }

    def engine_for_users(self, convention: str = DEFAULT_CONVENTION) -> FastTechniques:
        """The engine that follows a blend of the datasets, led by KEV's, or else mostly the one named."""
        if convention == DEFAULT_CONVENTION:
            return self.engine(_DEFAULT_SHARES)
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
            typical_conditions(self._views[0].observation),
            self._retriever(self._whole, blend),
            self._network.export(blend),
            fit_detailer(self.records, inputs, own, blend, self._knowledge, self.ids),
            self._exposure,
        )

    def _observe_records(self) -> None:
        views = views_of(as_vulnerabilities(self.records), self._encoder)
        self._views = [
            View(view.records, self._exposure.added_to(view.observation)) if self._exposure else view
            for view in views
        ]
        recipe = self._recipe.regression
        self._terms = commonest_terms(views[0].observation, recipe.term_count)
        self._problems = [
            RidgeProblem(view.observation, terms, self._convention_of, recipe)
            for view, terms in zip(self._views, (self._terms, self._terms[:0]), strict=True)
        ]

    def _solve(self, rows: Mask) -> list[Solution]:
        return [problem.solve(np.flatnonzero(rows), self._labels) for problem in self._problems]

    def _retriever(self, solutions: list[Solution], blend: Floats) -> Retriever:
        (term_weights, with_text), (_, without_text) = (
            problem.weights(solution, blend)
            for problem, solution in zip(self._problems, solutions, strict=True)
        )
        rows = solutions[0].rows
        by_analysts = rows[self._by_analysts[rows]]
        followed = blend[self._convention_of[rows]]
        return Retriever(
            Regression(self._terms, len(self._encoder.vocabulary), term_weights, with_text, without_text),
            self._labelled_cves(by_analysts),
            self._profiles,
            self._bridge,
            _log_share(followed @ self._labels[rows], float(followed.sum())),
            _log_share(self._labels[by_analysts].sum(axis=0), len(by_analysts)),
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
        self, among: Mask, blend: Floats, views: list[View]
    ) -> Iterator[tuple[Ints, Signals, Observation]]:
        """The rows `among`, fold by fold, with signals from the regression that did not train on them."""
        for held, solutions in self._inner:
            rows = np.flatnonzero(held & among)
            retriever = self._retriever(solutions, blend)
            for view in views if len(rows) else ():
                observation, records = view.observation.of_rows(rows), [view.records[row] for row in rows]
                retrieved = retriever(records, observation, self._implied(observation))
                yield rows, retrieved.signals, observation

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
            rows,
        )

    def _calibration(self, blend: Floats) -> Calibration:
        """Confidence is fitted on the datasets with roles, as the others often leave the way in out.

        `sure` is fitted on all analysts' datasets, since users' CVEs belong to none in particular.
        """
        definitions, parts = Definitions(self.ids, self._exposure), []
        for rows, signals, observation in self._held_out(self._by_analysts, blend, self._views[:1]):
            scores, _ = self._from_other_half[bool(self._half[rows[0]])].export(blend)(signals, observation)
            leads = definitions.apply(scores, observation, self._implied(observation))
            parts.append((rows, scores, listing_order(scores, leads).argmax(axis=1)))
        rows, scores, listed_first = map(np.concatenate, zip(*parts, strict=True))
        gold = self._labels[rows] > 0
        with_roles = self.records["dataset"].is_in(_SETS_WITH_ROLES).to_numpy()[rows]
        among = with_roles if with_roles.any() else ~with_roles
        platt = calibrate_rankings(scores[among], gold[among], SURE_PRECISION)
        first = np.arange(len(rows)), listed_first
        threshold = threshold_for(platt(scores[first]), gold[first], SURE_PRECISION + _PRECISION_MARGIN)
        return msgspec.structs.replace(platt, threshold=threshold)

    def _implied(self, observation: Observation) -> Implied | None:
        return self._exposure.implied(observation) if self._exposure else None


def _log_share(counts: Floats, total: float) -> Floats:
    """The logarithm of each technique's smoothed frequency, scaled to lie near the other signals."""
    return (np.log((counts + 0.3) / (total + 30)) / 4 + 1).astype(np.float32)
