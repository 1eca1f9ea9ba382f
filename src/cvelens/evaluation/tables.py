"""The tables of TRACE's paper that apply to any engine, and the default engine's figures for them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice

import msgspec
import polars as pl

from cvelens.analyzer.models import Models
from cvelens.evaluation import folds, metrics
from cvelens.evaluation.folds import Fold
from cvelens.evaluation.setup import Setup
from cvelens.evaluation.techniques import (
    HIT,
    MRR,
    NDCG,
    TRACE_ATTACK_VERSION,
    Tally,
    Trial,
    frequency_groups,
    paper_engines,
    trainers,
    without,
)
from cvelens.models.arrays import Mask
from cvelens.techniques.engine import TechniqueEngine
from cvelens.training.corpus import WORDING
from cvelens.training.technique_labels import labelled_records
from cvelens.training.weaknesses import train_weaknesses

MEASURES: tuple[tuple[str, metrics.RowMetric], ...] = (
    NDCG,
    MRR,
    *((f"Hit@{k}", partial(metrics.hit_at, k=k)) for k in (1, 5, 10)),
)
WITHHELD = {"no CWE": ("cwe",), "no CVSS": ("cvss",), "no CWE or CVSS": ("cwe", "cvss")}


def tabulate(trial: Trial, name: str, groups: Mapping[str, Mask]) -> None:
    """Tables 3, 4 and 9. As in the paper, techniques are ranked by score alone."""
    trial.ranks(name, *MEASURES, as_listed=False)
    trial.pool(name)
    trial.coverage(name)
    if name in folds.TRACE_SETS:
        return
    for group, among in groups.items():
        trial.ranks(f"{name}, {group}", NDCG, MRR, HIT, among=among, as_listed=False)
        trial.coverage(f"{name}, {group}", among)


def default_engine(setup: Setup, benchmark: str) -> None:
    tally = Tally(setup, benchmark)
    for fold, engines, groups in _default_folds(setup):
        for name, rows in fold.datasets():
            tabulate(Trial(setup, tally, fold, engines[name], rows), name, groups)
    tally.report()


def withheld(setup: Setup, benchmark: str) -> None:
    """Table 8 for the default engine. It trains a CWE model that cannot recall what is withheld."""
    recipe = msgspec.structs.replace(setup.recipe.weaknesses, teachers=1)
    models = Models()
    models.weaknesses = train_weaknesses(
        setup.corpus, setup.knowledge, recipe, seed=setup.seed, among=outside_every_dataset(setup)
    )
    setup = replace(setup, models=models)
    tally = Tally(setup, benchmark)
    for fold, engines, _ in _default_folds(setup):
        for name, rows in fold.datasets():
            for subset, shown in {name: rows, **withholding(name, rows)}.items():
                # The severity model has learned these CVEs' vectors, so it takes no part.
                trial = Trial(setup, tally, fold, engines[name], shown, with_severity=False)
                trial.ranks(subset, NDCG, MRR, as_listed=False)
    tally.report()


def withholding(name: str, rows: pl.DataFrame) -> dict[str, pl.DataFrame]:
    return {f"{name}, {label}": without(rows, *columns) for label, columns in WITHHELD.items()}


def outside_every_dataset(setup: Setup) -> pl.Expr:
    """The CVEs that have no analyst's technique labels, and are not worded like one that has."""
    labelled = setup.corpus.cves.filter(pl.col("id").is_in(setup.corpus.attack_labels["cve"].implode()))
    return ~WORDING.is_in(labelled.select(WORDING).to_series().implode())


def _default_folds(setup: Setup) -> Iterator[tuple[Fold, Mapping[str, TechniqueEngine], dict[str, Mask]]]:
    """Each fold with its default engines, trained as in `paper`, and the trace engine's scored rows."""
    knowledge = setup.corpus.knowledge(TRACE_ATTACK_VERSION)
    records = labelled_records(setup.corpus, knowledge)
    sampled = setup.trace.sampled(records)
    trainer_for = trainers(setup, knowledge)
    for fold in islice(folds.paper_folds(records, setup.split), setup.folds):
        fold = fold.with_model_labels(records)
        trainer = trainer_for(fold)
        groups = frequency_groups(records, fold, trainer.ids)
        yield replace(fold, scored=fold.scored.filter(sampled)), paper_engines(trainer), groups
