"""Training the default weakness model, from labelled CVEs to a calibrated engine."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import msgspec
import numpy as np
import polars as pl
from scipy.sparse import csr_array, vstack

from cvelens.domain.options import Labeller, Scope
from cvelens.knowledge import Kind, Knowledge
from cvelens.models.arrays import Floats, best_columns, pick
from cvelens.models.batch import Batch
from cvelens.models.calibration import Calibration
from cvelens.models.sparse import as_scipy
from cvelens.training.calibrate import fit_platt, threshold_for
from cvelens.training.corpus import LABELLERS, Corpus, label_matrix
from cvelens.training.distil import distil
from cvelens.training.relevance import fit_relevance
from cvelens.training.terms import fit_vocabulary
from cvelens.training.weakness_examples import Examples, gather_examples
from cvelens.training.weakness_network import Features, WeaknessRecipe, fit_network
from cvelens.weaknesses.engine import WeaknessEngine
from cvelens.weaknesses.fast import FastWeaknesses
from cvelens.weaknesses.lexicon import definitions, lineage, title, weakness_profiles
from cvelens.weaknesses.scope import admits

SURE_PRECISION = 0.9
_CALIBRATION_YEARS = 3
_CHUNK = 4096
# Every term of an entry's title gets into the vocabulary, however few CVEs use it.
_TITLE_WEIGHT = 8.0
_LEAST_TERM_WEIGHT = 0.3


def train_weaknesses(
    corpus: Corpus,
    knowledge: Knowledge,
    recipe: WeaknessRecipe,
    *,
    seed: int = 0,
    among: pl.Expr = pl.lit(True),
    advance: Callable[[float], None] = lambda share: None,
) -> FastWeaknesses:
    """Learn from the `train` rows and calibrate on the `val` rows, of those that `among` selects."""
    train = corpus.live(among, pl.col("split") == "train")
    ids = knowledge.ids(Kind.WEAKNESS, retired=True)
    unseen = set(corpus.cves["id"]) - set(train["id"])
    examples = gather_examples(train, knowledge, ids, unseen, seed)
    features = _features(examples, knowledge, ids, recipe.terms)
    stages = recipe.teachers + 1

    def advance_stage(share: float) -> None:
        advance(share / stages)

    teachers = [
        fit_network(features, examples, recipe, seed + 1 + n, advance_stage) for n in range(recipe.teachers)
    ]
    distilled = distil(examples, [teacher.logits_of for teacher in teachers], recipe.teacher_share)
    student = msgspec.structs.replace(
        recipe, epochs=recipe.student_epochs, term_dropout=recipe.student_term_dropout
    )
    relevance = fit_relevance(examples, features.vocabulary, knowledge, seed)
    exact = fit_network(features, distilled, student, seed, advance_stage).export(examples, relevance)
    # From here on it is the model as users load it, rounding included.
    model = FastWeaknesses.unpack(exact.pack(), exact.settings)
    validation = corpus.live(among, pl.col("split") == "val")
    settings = msgspec.structs.replace(
        model.settings,
        calibration=fit_calibration(model, validation, pl.concat_list(LABELLERS), knowledge),
        nvd_calibration=fit_calibration(
            model.following(Labeller.NVD), validation, pl.col("cwe_nvd"), knowledge
        ),
    )
    return replace(model, settings=settings)


def score_texts(engine: WeaknessEngine, texts: Sequence[str]) -> Floats:
    return np.vstack([engine.predict(Batch.of_texts(part)).scores for part in chunks(texts)])


def chunks(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    return (texts[start : start + _CHUNK] for start in range(0, max(len(texts), 1), _CHUNK))


def _features(examples: Examples, knowledge: Knowledge, ids: list[str], terms: int) -> Features:
    titles = [title(knowledge, cwe) for cwe in ids]
    weights = np.concatenate(
        [np.maximum(examples.weights, _LEAST_TERM_WEIGHT), np.full(len(ids), _TITLE_WEIGHT)]
    )
    vocabulary = fit_vocabulary(examples.texts + titles, weights, terms)
    return Features(
        ids,
        vocabulary,
        csr_array(vstack([vocabulary.read(part).matrix for part in chunks(examples.texts)])),
        as_scipy(definitions(vocabulary, knowledge, ids)),
        lineage(knowledge, ids, ids),
        as_scipy(weakness_profiles(vocabulary, knowledge, ids, examples.described)),
    )


def calibration_rows(
    rows: pl.DataFrame, labels: pl.Expr, ids: Sequence[str], most: int | None
) -> pl.DataFrame:
    """At most `most` rows of the newest years, since users map new CVEs, with their labels as `gold`."""
    rows = rows.with_columns(gold=labels.list.filter(pl.element().is_in(list(ids))))
    rows = rows.filter(pl.col("gold").list.len() > 0)
    rows = rows.filter(pl.col("year") > pl.col("year").max() - _CALIBRATION_YEARS)
    return rows.sample(most, seed=0) if most and len(rows) > most else rows


def fit_calibration(
    engine: WeaknessEngine, rows: pl.DataFrame, labels: pl.Expr, knowledge: Knowledge, most: int | None = None
) -> Calibration:
    """Platt scaling and the `sure` threshold, from the `calibration_rows` among these."""
    rows = calibration_rows(rows, labels, engine.ids, most)
    if rows.is_empty():
        return Calibration()
    gold = label_matrix(rows["gold"], engine.ids).toarray() > 0
    scores = score_texts(engine, rows["description"].to_list())
    top = best_columns(scores, 3)
    platt = fit_platt(pick(scores, top), pick(gold, top))
    first = best_columns(scores * [admits(Scope.ALLOWED, knowledge, cwe) for cwe in engine.ids], 1)
    threshold = threshold_for(platt(pick(scores, first))[:, 0], pick(gold, first)[:, 0], SURE_PRECISION)
    return msgspec.structs.replace(platt, threshold=threshold)
