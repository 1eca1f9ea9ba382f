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
from cvelens.models.arrays import Floats, Ints, Mask, best_columns, pick
from cvelens.models.batch import Batch
from cvelens.models.calibration import Calibration
from cvelens.techniques.detail import situation
from cvelens.techniques.facts import Bridge
from cvelens.techniques.fast import FastTechniques
from cvelens.techniques.observation import Observation, observe
from cvelens.techniques.reranker import context_features
from cvelens.techniques.retrieval import Precedents, Retriever, Signals, technique_profiles
from cvelens.training.calibrate import fit_platt, threshold_for
from cvelens.training.corpus import label_matrix
from cvelens.training.technique_detail import fit_detailer
from cvelens.training.technique_labels import MODEL_SET
from cvelens.training.technique_reranker import Cases, RerankerRecipe, fit_reranker
from cvelens.training.technique_votes import Solution, VoteProblem, VoteRecipe
from cvelens.weaknesses.fast import FastWeaknesses

DEFAULT_CONVENTION = "kev"
SURE_PRECISION = 0.7
_INNER_FOLDS = 5
_BARE_WEIGHT = 0.15
_ORDINARY_SHARE = 0.2


class TechniqueRecipe(msgspec.Struct, frozen=True):
    votes: VoteRecipe = VoteRecipe()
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
    seen: Observation
    problem: VoteProblem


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
        self._network = fit_reranker(self._cases(), len(names), recipe.reranker, seed)

    def engine_for_users(self, convention: str = DEFAULT_CONVENTION) -> FastTechniques:
        """A dataset's convention, tempered by that of ordinary CVEs.

        KEV's labels tell what intruders did after running code. Alone, they would suggest cryptomining for
        an open redirect.
        """
        return self.engine({MODEL_SET: _ORDINARY_SHARE, convention: 1 - _ORDINARY_SHARE})

    def engine(self, shares: Mapping[str, float]) -> FastTechniques:
        """The engine that follows a blend of datasets' conventions."""
        blend = np.array([shares.get(name, 0) for name in self.conventions], np.float32)
        blend /= blend.sum() or 1
        own = np.eye(len(blend), dtype=np.float32)[self._convention_of]
        inputs = situation(self._views[0].seen)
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
        seen = observe(encoder, batch, predicted, np.zeros(len(CONDITIONS), np.float32))
        self._typical = seen.conditions[seen.described].mean(axis=0)
        spread = np.bincount(seen.terms.indices, minlength=len(encoder.vocabulary))
        self._terms = np.sort(np.argsort(-spread, kind="stable")[: self._recipe.votes.term_count]).astype(
            np.int32
        )
        # Stripped of its text, a record keeps a weakness, its vector, or both.
        bare = Batch(
            [
                Vulnerability(
                    "", "", (r.cwe or (encoder.ids[best],)) * (row % 8 > 0), r.cvss if row % 2 == 0 else None
                )
                for row, (r, best) in enumerate(zip(batch.records, predicted.argmax(axis=1), strict=True))
            ]
        )
        self._views = []
        for shown, terms in ((batch, self._terms), (bare, self._terms[:0])):
            seen = observe(encoder, shown, encoder.score(shown), self._typical)
            problem = VoteProblem(
                seen, seen.terms[:, terms], self._labels, self._convention_of, self._recipe.votes
            )
            self._views.append(_View(list(shown.records), seen, problem))

    def _solve(self, rows: Mask) -> list[Solution]:
        return [view.problem.solve(np.flatnonzero(rows)) for view in self._views]

    def _retriever(self, solutions: list[Solution], blend: Floats) -> Retriever:
        (term_weights, with_text), (_, without_text) = (
            view.problem.weights(solution, blend)
            for view, solution in zip(self._views, solutions, strict=True)
        )
        rows = solutions[0].rows
        judged = rows[self._by_analysts[rows]]
        followed = blend[self._convention_of[rows]]
        return Retriever(
            term_weights,
            with_text,
            without_text,
            self._precedents(judged),
            self._profiles,
            self._bridge,
            _log_share(followed @ self._labels[rows], followed.sum()),
            _log_share(self._labels[judged].sum(axis=0), len(judged)),
            self._terms,
        )

    def _precedents(self, rows: Ints) -> Precedents:
        """One for each CVE, with the labels of every analyst who saw it."""
        ids, first, cve = np.unique(self.records["id"][rows], return_index=True, return_inverse=True)
        labels = np.zeros((len(ids), len(self.ids)), np.float32)
        np.maximum.at(labels, cve, self._labels[rows])
        return Precedents(ids.tolist(), Precedents.place(self._views[0].seen)[rows[first]], labels)

    def _held_out(
        self, among: Mask, blend: Floats, views: list[_View]
    ) -> Iterator[tuple[Ints, Signals, Observation]]:
        """Signals for rows from the inner model that did not learn from them."""
        for held, solutions in self._inner:
            rows = np.flatnonzero(held & among)
            retriever = self._retriever(solutions, blend)
            for view in views if len(rows) else ():
                seen = Observation(*(getattr(view.seen, field.name)[rows] for field in fields(Observation)))
                yield rows, retriever([view.records[row] for row in rows], seen).signals, seen

    def _cases(self) -> Cases:
        parts = [
            part
            for convention, blend in enumerate(np.eye(len(self.conventions), dtype=np.float32))
            for part in self._held_out(self._convention_of == convention, blend, self._views)
        ]
        rows = np.concatenate([rows for rows, _, _ in parts])
        described = np.concatenate([seen.described for _, _, seen in parts])
        weights = np.where(self._by_analysts[rows], 1, self._recipe.model_label_weight)
        return Cases(
            Signals(*map(np.vstack, zip(*(signals for _, signals, _ in parts), strict=True))),
            np.vstack([context_features(signals, seen) for _, signals, seen in parts]),
            self._labels[rows],
            self._convention_of[rows],
            (weights * np.where(described, 1, _BARE_WEIGHT)).astype(np.float32),
            self._by_analysts[rows],
        )

    def _calibration(self, blend: Floats) -> Calibration:
        """Against every analyst set, since users' CVEs are not those of any one."""
        reranker = self._network.export(blend)
        scores, right = [], []
        for rows, signals, seen in self._held_out(self._by_analysts, blend, self._views[:1]):
            ranked, _ = reranker(signals, seen)
            top = best_columns(ranked, 5)
            scores.append(pick(ranked, top))
            right.append(pick(self._labels[rows], top) > 0)
        platt = fit_platt(np.vstack(scores), np.vstack(right))
        threshold = threshold_for(platt(np.vstack(scores)[:, 0]), np.vstack(right)[:, 0], SURE_PRECISION)
        return msgspec.structs.replace(platt, threshold=threshold)


def _log_share(counts: Floats, total: float) -> Floats:
    """Scaled to lie near the other signals."""
    return (np.log((counts + 0.3) / (total + 30)) / 4 + 1).astype(np.float32)
