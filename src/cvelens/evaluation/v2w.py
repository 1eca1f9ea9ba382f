"""The tables of V2W-LLM's paper. docs/v2w.md describes each."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import msgspec
import numpy as np

from cvelens.domain.options import Strategy
from cvelens.domain.vulnerability import Vulnerability
from cvelens.evaluation import metrics, text_overlap
from cvelens.evaluation.figures import mean_of
from cvelens.evaluation.setup import Setup
from cvelens.evaluation.weaknesses import answerable, scored_rows
from cvelens.models.arrays import Floats, Ints, best_columns
from cvelens.models.batch import Batch
from cvelens.models.folder import ModelFolder
from cvelens.training.v2w.recipe import COMMON16, PRESETS
from cvelens.weaknesses.v2w import SUBFOLDER, V2w, require_extra

DATASETS = ("common16", "year2021", "year2024")
_CUTS = (100, 50, 25)


class _Trial:
    """A benchmark's rows, or a seeded sample of them."""

    def __init__(self, setup: Setup, benchmark: str, dataset: str) -> None:
        rows = scored_rows(setup, dataset)
        rows = rows.sample(min(setup.sample or len(rows), len(rows)), seed=0)
        self.setup, self.benchmark, self.ids = setup, benchmark, answerable(setup, dataset)
        self.cves = rows["id"].to_numpy()
        self.batch = Batch([Vulnerability("", text) for text in rows["description"]])
        self.gold = rows["gold"].list.first().replace_strict(self.ids, range(len(self.ids))).to_numpy()

    def best(self, scores: Floats, ids: Sequence[str]) -> Ints:
        return best_columns(scores[:, list(map(ids.index, self.ids))], 1)[:, 0]

    def exactly(self, texts: Sequence[str], answers: Sequence[str]) -> Ints:
        """Without retrieval: a text that is no entry's, word for word, is a wrong answer."""
        columns = {answer.strip(): column for column, answer in enumerate(answers)}
        return np.array([columns.get(text, len(answers)) for text in texts])

    def classify(self, subset: str, predicted: Ints, average: str, classes: int | None = None) -> None:
        """With `classes`, on the rows of that many commonest ones."""
        rows = np.isin(self.gold, np.argsort(-np.bincount(self.gold), kind="stable")[:classes])
        gold, predicted = self.gold[rows], predicted[rows]
        add = partial(self.setup.scores.add, self.benchmark, subset)
        add("accuracy", self.cves[rows].tolist(), mean_of(predicted == gold))
        for measure in metrics.CLASS_MEASURES:
            statistic = partial(metrics.class_average, measure, average == "weighted", gold, predicted)
            add(f"{average} {measure}", self.cves[rows].tolist(), statistic)

    def by_class(self, subset: str, predicted: Ints) -> None:
        for column in np.unique(self.gold):
            f1 = partial(metrics.f1_of, column, self.gold, predicted)
            self.setup.scores.add(
                self.benchmark, f"{subset}, {self.ids[column]}", "F1", self.cves.tolist(), f1
            )
        confusion = np.zeros((len(self.ids), len(self.ids)), int)
        np.add.at(confusion, (self.gold, predicted), 1)
        self.setup.scores.confusion = (self.ids, confusion)


def main(setup: Setup, benchmark: str) -> None:
    """Tables 6, 7 and 9, for the loaded model."""
    require_extra()
    from cvelens.weaknesses.v2w.adapter import Adapter

    engine = setup.v2w_run.load(setup.models.folder, setup.knowledge)
    setup.scores.losses["The loaded model"] = Adapter.load(setup.models.folder / SUBFOLDER).settings.losses
    for dataset in DATASETS:
        if scored_rows(setup, dataset).is_empty():
            continue
        trial = _Trial(setup, benchmark, dataset)
        predicted = trial.best(engine.score(trial.batch), engine.ids)
        trial.classify(dataset, predicted, "macro" if dataset == "common16" else "weighted")
        if dataset == "common16":
            trial.by_class(dataset, predicted)
        else:
            for cut in _CUTS:
                trial.classify(f"{dataset}, top {cut}", predicted, "weighted", cut)


def strategies(setup: Setup, benchmark: str) -> None:
    """Tables 5 and 8: a model for each strategy, at one budget, on the 16 common classes."""
    require_extra()
    from cvelens.training.v2w.release import provenance_of, train_v2w
    from cvelens.weaknesses.v2w.adapter import Adapter

    trial, knowledge = _Trial(setup, benchmark, "common16"), setup.knowledge
    for strategy in Strategy:
        recipe = msgspec.structs.replace(
            setup.v2w, strategy=strategy, only=COMMON16, defined=1, definition_weight=1, calibration_rows=0
        )
        folder = setup.runs / f"strategy-{strategy}"
        kept, wanted = (
            ModelFolder(folder / SUBFOLDER),
            provenance_of(setup.corpus, knowledge, recipe, setup.seed),
        )
        if not kept.path.is_dir() or msgspec.json.encode(kept.manifest().provenance) != msgspec.json.encode(
            wanted
        ):
            train_v2w(setup.corpus, knowledge, folder, recipe, seed=setup.seed)
        setup.scores.losses[f"Strategy {strategy}"] = Adapter.load(kept.path).settings.losses
        engine = V2w(free=True).load(folder, knowledge)
        matches = engine.match(trial.batch)
        texts = [generation.text for generation in matches.generations]
        answers = ["".join(recipe.wording.answer(knowledge, cwe)) for cwe in trial.ids]
        if strategy is Strategy.ID:
            trial.classify("no generation or retrieval", trial.exactly(texts, answers), "macro")
            continue
        trial.classify(f"strategy {strategy}", trial.best(matches.cosines, engine.ids), "macro")
        for metric, statistic in text_overlap.measures(texts, [answers[c] for c in trial.gold]).items():
            setup.scores.add(benchmark, f"strategy {strategy}", metric, trial.cves.tolist(), statistic)
        if strategy is Strategy.C:
            trial.classify("no retrieval", trial.exactly(texts, answers), "macro")
    _untrained(trial)


def _untrained(trial: _Trial) -> None:
    """The ablations without data construction, where there is nothing to fine-tune on."""
    from cvelens.weaknesses.v2w.adapter import load_language_model, load_tokenizer
    from cvelens.weaknesses.v2w.decoding import LocalGenerator
    from cvelens.weaknesses.v2w.generation import Generation

    setup = trial.setup
    engine = V2w().load(setup.runs / f"strategy-{Strategy.C}", setup.knowledge)
    direct = engine.retrieve([Generation(text) for text in trial.batch.texts])
    trial.classify("no data construction or generation", trial.best(direct.cosines, engine.ids), "macro")
    wording, name = (
        msgspec.structs.replace(engine.wording, layout=PRESETS["paper"].layout),
        setup.v2w.language_model,
    )
    plain = LocalGenerator(load_language_model(name), load_tokenizer(name), wording, None, len(engine.ids))
    matches = replace(engine, generate=plain).match(trial.batch)
    trial.classify("no data construction", trial.best(matches.cosines, engine.ids), "macro")
