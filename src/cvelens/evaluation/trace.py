"""The trace engine under its paper's protocol, table by table. docs/trace.md has the figures."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import msgspec
import polars as pl

from cvelens.evaluation import folds
from cvelens.evaluation.folds import Fold
from cvelens.evaluation.setup import Setup
from cvelens.evaluation.tables import MEASURES, tabulate, withholding
from cvelens.evaluation.techniques import HIT, MRR, NDCG, TRACE_ATTACK_VERSION, Tally, Trial, frequency_groups
from cvelens.techniques.engine import TechniqueEngine
from cvelens.techniques.trace.llm_reranker import LlmReranker
from cvelens.techniques.trace.retrieval import Branch
from cvelens.training.technique_labels import labelled_records
from cvelens.training.trace import VALIDATION_SETS, TraceTrainer, retriever_for

_RETRAINED_WITHOUT = {"semantic": Branch.SEMANTIC, "structural": Branch.STRUCTURAL, "direct": Branch.LEXICAL}
_FROZEN_WITHOUT = {"no CAPEC": Branch.BRIDGE, "no phrases": Branch.SEMANTIC}
_MASSES, _PENALTIES, _MARGINS = (0.5, 0.6, 0.7, 0.8, 0.9), (0.0, 0.05, 0.1, 0.2), (0.5, 1.0, 1.5, 2.0)
_change = msgspec.structs.replace


@dataclass(frozen=True)
class _Run:
    """One fold of one benchmark."""

    setup: Setup
    tally: Tally
    records: pl.DataFrame
    fold: Fold
    trainer: TraceTrainer

    def trial(self, engine: TechniqueEngine, rows: pl.DataFrame) -> Trial:
        return Trial(self.setup, self.tally, self.fold, engine, rows, with_severity=False)

    def trials(self, engine: TechniqueEngine, label: str) -> Iterator[tuple[Trial, str]]:
        for name, rows in self.fold.datasets():
            yield self.trial(engine, rows), f"{name}, {label}"

    def trainer_with(self, **changes: object) -> TraceTrainer:
        return replace(self.trainer, recipe=_change(self.trainer.recipe, **changes))


def main(setup: Setup, benchmark: str) -> None:
    """Tables 3, 4 and 9."""
    for run in _runs(setup, benchmark):
        first = run.trainer.step_one()
        engine = run.trainer.step_two(first)
        groups = frequency_groups(run.records, run.fold, engine.ids)
        for name, rows in run.fold.datasets():
            tabulate(run.trial(engine, rows), name, groups)
        for trial, subset in run.trials(first, "Step 1 order"):
            trial.ranks(subset, *MEASURES)


def ablations(setup: Setup, benchmark: str) -> None:
    """Tables 6 and 7, which train again, and Table 8, which does not."""
    for run in _runs(setup, benchmark):
        trainer, retriever = run.trainer, run.trainer.retriever
        for label, branch in _RETRAINED_WITHOUT.items():
            narrower = replace(trainer, retriever=replace(retriever, branches=~branch)).step_one()
            for trial, subset in run.trials(narrower, f"no {label} retrieval"):
                trial.pool(subset)
                trial.coverage(subset)
        first = trainer.step_one()
        engine = trainer.step_two(first)
        variants = {"full": engine}
        for part in ("text", "evidence"):
            head = _change(trainer.recipe.head, **{part: False})
            variants[f"head without {part}"] = run.trainer_with(head=head).step_two(first)
        for label, branch in _FROZEN_WITHOUT.items():
            variants[label] = replace(engine, retriever=replace(retriever, branches=~branch))
        trials = [trial for label, variant in variants.items() for trial in run.trials(variant, label)]
        for name, rows in run.fold.datasets():
            trials += [
                (run.trial(engine, shown), subset) for subset, shown in withholding(name, rows).items()
            ]
        for trial, subset in trials:
            trial.ranks(subset, *MEASURES)
            trial.pool(subset)


def sensitivity(setup: Setup, benchmark: str) -> None:
    """Tables 10 to 12, which are always on the validation rows of kev and atcm."""
    for run in _runs(replace(setup, split="val"), benchmark, VALIDATION_SETS):
        first, recipe = run.trainer.step_one(), run.trainer.recipe
        for mass in _MASSES:
            trial = run.trial(replace(first, rule=_change(first.rule, mass=mass)), run.fold.scored)
            trial.pool(f"mass {mass}")
            trial.coverage(f"mass {mass}")
        trainers = {
            **{
                f"penalty {p}": run.trainer_with(head=_change(recipe.head, frequency_penalty=p))
                for p in _PENALTIES
            },
            **{f"margin {margin}": run.trainer_with(margin=margin) for margin in _MARGINS},
        }
        for label, trainer in trainers.items():
            for trial, subset in run.trials(trainer.step_two(first), label):
                trial.ranks(subset, NDCG, MRR, HIT)


def with_llm(setup: Setup, benchmark: str) -> None:
    """Table 5, on kev."""
    assert setup.llm
    for run in _runs(setup, benchmark, ("kev",)):
        first = run.trainer.step_one()
        for label, confined in (("with the pool", True), ("without the pool", False)):
            engine = LlmReranker(first, first.retriever.knowledge, setup.llm, confined)
            for trial, subset in run.trials(engine, label):
                trial.ranks(subset, *MEASURES)


def _runs(setup: Setup, benchmark: str, scored: tuple[str, ...] = ()) -> Iterator[_Run]:
    """A run for each fold, scoring the datasets in `scored` (by default all). Reports after the last."""
    knowledge = setup.corpus.knowledge(TRACE_ATTACK_VERSION)
    records, tally = labelled_records(setup.corpus, knowledge), Tally(setup, benchmark)
    retriever, sampled = (
        retriever_for(knowledge, setup.trace.encoders, setup.cache),
        setup.trace.sampled(records),
    )
    wanted = pl.col("dataset").is_in(scored) if scored else sampled
    for fold in islice(folds.trace_folds(records, setup.split), setup.folds):
        fold = replace(fold, train=fold.train.filter(sampled), scored=fold.scored.filter(wanted))
        trainer = TraceTrainer(retriever, fold.train, fold.validation, setup.trace, setup.seed)
        yield _Run(setup, tally, records, fold, trainer)
    tally.report()
