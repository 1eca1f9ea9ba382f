"""The CVE to ATT&CK benchmarks. docs/techniques.md defines each.

They score the engine itself, so CTID's mappings and ATT&CK's procedures never take part as facts.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl

from cvelens.domain.options import Scope
from cvelens.domain.report import TOP_WEAKNESSES
from cvelens.evaluation import folds, metrics
from cvelens.evaluation.figures import mean_of
from cvelens.evaluation.folds import Fold
from cvelens.evaluation.setup import Setup
from cvelens.knowledge import Knowledge
from cvelens.models.arrays import Floats, Mask
from cvelens.models.batch import Batch
from cvelens.severity.answers import SeverityAnswers
from cvelens.techniques.engine import TechniqueEngine, TechniqueRanking, listing_order
from cvelens.training.corpus import label_matrix
from cvelens.training.technique_exposure import fit_exposure
from cvelens.training.technique_labels import (
    ANALYST_SETS,
    CURATED_SETS,
    MODEL_SET,
    exposure_records,
    labelled_records,
)
from cvelens.training.technique_views import as_vulnerabilities
from cvelens.training.techniques import TechniqueTrainer
from cvelens.training.trace import commonest_roles
from cvelens.weaknesses.answers import WeaknessAnswers

TRACE_ATTACK_VERSION = "14.1"
_GROUPS = {"unseen": 0, "tail": 1, "medium": 20, "head": 51}
NDCG, MRR = ("NDCG@10", partial(metrics.ndcg_at, k=10)), ("MRR", metrics.reciprocal_rank)
HIT = ("Hit@10", partial(metrics.hit_at, k=10))
_FIRST = ("Hit@1", partial(metrics.hit_at, k=1))
_RECALL = ("Recall@5", partial(metrics.recall_at, k=5))
_NO_IDS = pl.lit([], pl.List(pl.String))
# A record's attack patterns stand for its weaknesses, so they are withheld together.
_ABSENT = {
    "cwe": {"cwe": _NO_IDS, "capec": _NO_IDS},
    "cvss": {"cvss": pl.lit(None, pl.String)},
    "description": {"description": pl.lit("")},
}


class Tally:
    """Each CVE's values, gathered over the folds."""

    def __init__(self, setup: Setup, benchmark: str) -> None:
        self._setup, self._benchmark = setup, benchmark
        self._values: defaultdict[tuple[str, str], list[pl.DataFrame]] = defaultdict(list)
        self.shared: dict[object, object] = {}
        """For every batch of the benchmark, so that the encoder reads a text once."""

    def add(
        self,
        subset: str,
        metric: str,
        fold: Fold,
        cves: Sequence[str],
        values: Floats | Mask,
        baseline: Floats | Mask,
    ) -> None:
        if len(cves):
            columns = {"cve": cves, "fold": fold.number, "value": values * 1.0, "baseline": baseline * 1.0}
            self._values[subset, metric].append(pl.DataFrame(columns))

    def report(self) -> None:
        for (subset, metric), parts in sorted(self._values.items()):
            rows = pl.concat(parts)
            means = (
                mean_of(rows[name].to_numpy(), rows["fold"].to_numpy()) for name in ("value", "baseline")
            )
            self._setup.scores.add(self._benchmark, subset, metric, rows["cve"].to_list(), *means)


class Trial:
    """One engine on one dataset's scored rows. Its baseline ranks techniques by their training frequency."""

    def __init__(
        self,
        setup: Setup,
        tally: Tally,
        fold: Fold,
        engine: TechniqueEngine,
        rows: pl.DataFrame,
        *,
        with_severity: bool = True,
    ) -> None:
        """The engine builds on the default stages. Without `with_severity`, on the word model alone."""
        self._tally, self._fold, self._engine, self._rows = tally, fold, engine, rows
        batch = Batch(as_vulnerabilities(rows))
        batch.shared = tally.shared
        self._ranking = (
            _rank_as_users_do(setup, engine, batch)
            if with_severity
            else engine.rank(batch, setup.models.weaknesses.score(batch))
        )
        self._listed = listing_order(self._ranking.scores, self._ranking.leads)
        self.gold: Mask = label_matrix(rows["parents"], engine.ids).toarray() > 0
        self._analysts = fold.train.filter(pl.col("dataset").is_in(ANALYST_SETS))
        counts = label_matrix(self._analysts["parents"], engine.ids).sum(axis=0)
        self._frequent = np.broadcast_to(counts, self.gold.shape)

    def ranks(
        self,
        subset: str,
        *measures: tuple[str, metrics.RowMetric],
        among: Mask | bool = True,
        as_listed: bool = True,
    ) -> None:
        """`among` are the techniques that count as labels. Unless `as_listed`, no technique leads."""
        order = self._listed if as_listed else self._ranking.scores
        gold = self.gold & among
        rows = np.flatnonzero(gold.any(axis=1))
        hits = [metrics.ranked_hits(scores[rows], gold[rows]) for scores in (order, self._frequent)]
        cves = self._rows["id"][rows].to_list()
        for name, measure in measures:
            self._tally.add(subset, name, self._fold, cves, measure(hits[0]), measure(hits[1]))

    def pool(self, subset: str) -> None:
        rows, columns = np.nonzero(self.gold)
        kept = (pool[rows, columns] for pool in self._pools())
        self._tally.add(
            subset, "labels kept in the pool", self._fold, self._rows["id"][rows].to_list(), *kept
        )

    def coverage(self, subset: str, among: Mask | bool = True) -> None:
        """TRACE's full and partial coverage, and the pool's size."""
        gold = self.gold & among
        rows = np.flatnonzero(gold.any(axis=1))
        gold, pools = gold[rows], [pool[rows] for pool in self._pools()]
        measured: dict[str, list[Floats | Mask]] = {
            "all labels in the pool": [(pool >= gold).all(axis=1) for pool in pools],
            "a label in the pool": [(pool & gold).any(axis=1) for pool in pools],
            "pool size": [pool.sum(axis=1, dtype=np.float64) for pool in pools],
        }
        for name, (value, baseline) in measured.items():
            self._tally.add(subset, name, self._fold, self._rows["id"][rows].to_list(), value, baseline)

    def _pools(self) -> tuple[Mask, Mask]:
        """The engine's pools, and the baseline's: as many frequent techniques as the largest pool holds."""
        pooled = self._ranking.pooled
        frequent = np.argsort(np.argsort(-self._frequent[0])) < pooled.sum(axis=1).max()
        return pooled, np.broadcast_to(frequent, pooled.shape)

    def roles(self, subset: str) -> None:
        """Role accuracy on each labelled technique. The baseline is its commonest role in training."""
        usual, ids = commonest_roles(self._analysts), self._engine.ids
        every_cell = np.indices((len(self._rows), len(ids))).reshape(2, -1)
        predicted = self._ranking.detail(*every_cell).roles
        cves, right, of_baseline = [], [], []
        for row, (cve, parents, labels) in enumerate(self._rows["id", "parents", "labels"].iter_rows()):
            for parent in parents:
                roles = {label["role"] for label in labels if label["parent"] == parent}
                cves.append(cve)
                right.append(predicted[row * len(ids) + ids.index(parent)] in roles)
                of_baseline.append(usual.get(parent) in roles)
        self._tally.add(subset, "role accuracy", self._fold, cves, np.array(right), np.array(of_baseline))

    def first_answers(self) -> pl.DataFrame:
        """For each CVE, the `confidence` of the technique listed first, and if it is `sure` and `right`."""
        first, calibration = (
            (np.arange(len(self.gold)), self._listed.argmax(axis=1)),
            self._engine.calibration,
        )
        confidence = calibration(self._ranking.scores[first])
        sure = confidence >= calibration.threshold
        return self._rows.select("id", "dataset").with_columns(
            confidence=confidence, sure=sure, right=self.gold[first]
        )

    def both_orders(self, subset: str, *measures: tuple[str, metrics.RowMetric]) -> None:
        self.ranks(subset, *measures)
        self.ranks(f"{subset}, by confidence", *measures, as_listed=False)


def _rank_as_users_do(setup: Setup, engine: TechniqueEngine, batch: Batch) -> TechniqueRanking:
    *_, default = setup.engines.values()
    weaknesses = WeaknessAnswers(default, setup.models.knowledge, Scope.ALLOWED, TOP_WEAKNESSES)
    severity = SeverityAnswers(setup.models.severity, weaknesses)
    return engine.rank(severity.gravest(batch), weaknesses.shares(batch), severity.conditions(batch))


def without(rows: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """The rows with these columns emptied, as if their records did not state them."""
    return rows.with_columns(**{name: empty for column in columns for name, empty in _ABSENT[column].items()})


def paper_engines(trainer: TechniqueTrainer) -> Mapping[str, TechniqueEngine]:
    """An engine for each dataset's convention. Other datasets get the model-labelled one, if any."""
    engines = {name: trainer.engine({name: 1}) for name in trainer.conventions}
    general = engines.get(MODEL_SET) or trainer.engine(dict.fromkeys(trainer.conventions, 1))
    return defaultdict(lambda: general, engines)


def frequency_groups(records: pl.DataFrame, fold: Fold, ids: Sequence[str]) -> dict[str, Mask]:
    """TRACE's Table 9: techniques by how many of its training CVEs have them."""
    traced = records.filter(pl.col("dataset").is_in(folds.TRACE_SETS), folds.in_training_folds(fold.number))
    groups = np.digitize(label_matrix(traced["parents"], ids).sum(axis=0), list(_GROUPS.values())) - 1
    return {name: groups == place for place, name in enumerate(_GROUPS)}


def trainers(
    setup: Setup, knowledge: Knowledge, *, with_exposure: bool = True
) -> Callable[[Fold], TechniqueTrainer]:
    """Gives each fold its trainer. They share an exposure model, which learns from no dataset's CVEs."""
    words, recipe = setup.models.weaknesses, setup.recipe.techniques
    exposure = (
        fit_exposure(exposure_records(setup.corpus), words, knowledge, recipe.exposure)
        if with_exposure
        else None
    )
    return lambda fold: TechniqueTrainer(fold.train, words, knowledge, recipe, setup.seed, exposure)


def paper(setup: Setup, benchmark: str) -> None:
    knowledge = setup.corpus.knowledge(TRACE_ATTACK_VERSION)
    records, tally = labelled_records(setup.corpus, knowledge), Tally(setup, benchmark)
    model_labelled = benchmark != "paper-analysts-only"
    trainer_for = trainers(setup, knowledge, with_exposure=model_labelled)
    for fold in folds.paper_folds(records, setup.split):
        fold = fold.with_model_labels(records) if model_labelled else fold
        trainer = trainer_for(fold)
        engines, default = paper_engines(trainer), trainer.engine_for_users()
        groups = frequency_groups(records, fold, trainer.ids)
        for name, rows in fold.datasets():
            trial = Trial(setup, tally, fold, engines[name], rows)
            trial.ranks(name, NDCG, MRR, as_listed=False)
            if name in folds.REPORTED_SETS:
                trial.pool(name)
                Trial(setup, tally, fold, default, rows).both_orders(f"{name}, default", NDCG, MRR)
            if name in ("cve2attack", "smet"):
                trial.ranks(f"{name}, tail", HIT, among=groups["tail"])
                trial.ranks(f"{name}, unseen", HIT, among=groups["unseen"])
    tally.report()


def shipped(setup: Setup, benchmark: str) -> None:
    records, tally = labelled_records(setup.corpus, setup.knowledge), Tally(setup, benchmark)
    # The other stages' models have learned the CWEs and CVSS vectors of `train` CVEs, and could recall them.
    unseen = pl.col("id").is_in(setup.corpus.cves.filter(pl.col("split") != "train")["id"].implode())
    trainer_for, firsts = trainers(setup, setup.knowledge), []
    for fold in folds.shipped_folds(records, setup.split):
        trainer = trainer_for(fold.with_model_labels(records))
        default = trainer.engine_for_users()
        for name, rows in fold.datasets():
            trial = partial(Trial, setup, tally, fold)
            trial(trainer.engine({name: 1}), rows).ranks(name, NDCG, as_listed=False)
            as_shipped, subset = trial(default, rows), f"{name}, default"
            as_shipped.both_orders(subset, NDCG, _FIRST)
            firsts.append(as_shipped.first_answers())
            if name in CURATED_SETS:
                as_shipped.roles(subset)
            trial(default, without(rows, "description")).ranks(f"{subset}, no description", NDCG)
        if len(fresh := fold.scored.filter(unseen)):
            Trial(setup, tally, fold, default, fresh).ranks("unseen CVEs", NDCG)
            Trial(setup, tally, fold, default, without(fresh, "cwe", "cvss")).ranks(
                "unseen CVEs, no cwe or cvss", NDCG
            )
    tally.report()
    _report_confidence(setup, benchmark, pl.concat(firsts))


def _report_confidence(setup: Setup, benchmark: str, firsts: pl.DataFrame) -> None:
    """Of the techniques that are listed first, in all datasets and in CTID's, on which it is calibrated."""
    by_ctid = firsts.filter(pl.col("dataset").is_in(CURATED_SETS))
    setup.scores.first_answers["ATT&CK, shipped"] = (
        by_ctid["confidence"].to_numpy(),
        by_ctid["right"].to_numpy(),
    )
    for subset, rows in {"all": firsts, "CTID": by_ctid, "kev": firsts.filter(dataset="kev")}.items():
        confidence, right, sure = (rows[name].to_numpy() for name in ("confidence", "right", "sure"))
        add = partial(setup.scores.add, benchmark, f"{subset}, default")
        add("calibration error", rows["id"].to_list(), partial(metrics.calibration_error, confidence, right))
        add("answered", rows["id"].to_list(), mean_of(sure))
        add("precision", rows.filter("sure")["id"].to_list(), mean_of(right[sure]))


def circl(setup: Setup, benchmark: str) -> None:
    """Its test CVEs come from all CTID's sets, so it follows a blend of their conventions."""
    records, tally = labelled_records(setup.corpus, setup.knowledge), Tally(setup, benchmark)
    trainer_for = trainers(setup, setup.knowledge)
    for fold in folds.circl_folds(records, setup.split):
        trainer = trainer_for(fold.with_model_labels(records))
        Trial(setup, tally, fold, trainer.engine(dict.fromkeys(CURATED_SETS, 1)), fold.scored).ranks(
            "", _RECALL
        )
        Trial(setup, tally, fold, trainer.engine_for_users(), fold.scored).ranks("default", _RECALL)
    tally.report()
