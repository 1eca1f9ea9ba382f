"""How well entries rank that joined the catalogue after training: withhold some, then add them back."""

from collections.abc import Collection
from functools import partial

import numpy as np
import polars as pl

from cvelens.domain.entry_ids import without_subtechnique
from cvelens.evaluation import folds, metrics
from cvelens.evaluation.figures import mean_of
from cvelens.evaluation.setup import Setup
from cvelens.evaluation.techniques import Tally, Trial, trainers
from cvelens.evaluation.weaknesses import gold_mask, train_counts
from cvelens.knowledge import Kind, Knowledge
from cvelens.models.arrays import best_columns, pick
from cvelens.techniques import packing
from cvelens.training.corpus import LABELLERS, label_matrix
from cvelens.training.technique_labels import labelled_records
from cvelens.training.weaknesses import score_texts, train_weaknesses

_WEAKNESSES, _TECHNIQUES = 40, 12
# New entries are specific, so those withheld have few labels, though enough to score.
_LABELS = (10, 200)


def new_entries(setup: Setup, benchmark: str) -> None:
    _new_weaknesses(setup, benchmark)
    _new_techniques(setup, benchmark)


def _new_weaknesses(setup: Setup, benchmark: str) -> None:
    ids = setup.knowledge.ids(Kind.WEAKNESS)
    withheld = _draw(ids, train_counts(setup, ids).tolist(), _WEAKNESSES)
    gold = pl.concat_list(LABELLERS).list.filter(pl.element().is_in(withheld))
    older = _without(setup.knowledge, withheld)
    trained = train_weaknesses(
        setup.corpus, older, setup.recipe.weaknesses, seed=setup.seed, among=gold.list.len() == 0
    )
    model = trained.extended(setup.knowledge)
    rows = setup.corpus.live(pl.col("split") == setup.split, gold.list.len() > 0).with_columns(gold=gold)
    hits = pick(
        gold_mask(rows, model.ids), best_columns(score_texts(model, rows["description"].to_list()), 10)
    )
    for k in (1, 3, 10):
        setup.scores.add(
            benchmark, "weaknesses", f"Hit@{k}", rows["id"].to_list(), mean_of(metrics.hit_at(hits, k))
        )


def _new_techniques(setup: Setup, benchmark: str) -> None:
    records, ids = labelled_records(setup.corpus, setup.knowledge), setup.knowledge.ids(Kind.TECHNIQUE)
    fold = next(folds.shipped_folds(records, setup.split))
    withheld = _draw(ids, label_matrix(fold.train["parents"], ids).sum(axis=0).tolist(), _TECHNIQUES)
    has_one = pl.col("parents").list.eval(pl.element().is_in(withheld)).list.any()
    # Every CVE that shows a withheld technique leaves training, so all of them can be scored.
    scored = (
        pl.concat([fold.train, fold.scored]).filter(has_one).unique("id", keep="first", maintain_order=True)
    )
    learned = fold.with_model_labels(records).train.filter(
        ~has_one, ~pl.col("wording").is_in(scored["wording"].implode())
    )
    fold = folds.Fold(0, learned, scored)
    # The exposure model would know some of the withheld techniques from its own labels.
    older = trainers(setup, _without(setup.knowledge, withheld), with_exposure=False)(fold).engine_for_users()
    engine = packing.unpack(*packing.pack(older), setup.models.weaknesses, setup.knowledge)
    tally = Tally(setup, benchmark)
    measures = [(f"Hit@{k}", partial(metrics.hit_at, k=k)) for k in (10, 40)]
    Trial(setup, tally, fold, engine, scored).ranks("techniques", *measures, among=np.isin(ids, withheld))
    tally.report()


def _draw(ids: list[str], counts: list[float], size: int) -> list[str]:
    eligible = [entry for entry, count in zip(ids, counts, strict=True) if _LABELS[0] <= count <= _LABELS[1]]
    return [eligible[place] for place in np.random.default_rng(0).permutation(len(eligible))[:size]]


def _without(knowledge: Knowledge, ids: Collection[str]) -> Knowledge:
    entries = [entry for entry in knowledge.entries if without_subtechnique(entry.id) not in ids]
    return Knowledge.union([Knowledge(knowledge.versions, entries, knowledge.links, knowledge.prose)])
