"""Training the severity model, and fitting its confidence on validation rows."""

from collections.abc import Callable
from dataclasses import replace

import msgspec
import numpy as np
import polars as pl

from cvelens.domain.vulnerability import Severity
from cvelens.models.batch import Batch
from cvelens.severity.model import SeverityModel
from cvelens.severity.settings import Confidence, SeveritySettings
from cvelens.severity.vectors import Candidates, Choice, value_columns
from cvelens.training.calibrate import fit_platt, threshold_for
from cvelens.training.corpus import Corpus
from cvelens.training.severity_examples import training_rows, validation_rows
from cvelens.training.severity_network import SeverityRecipe, fit_network
from cvelens.training.weaknesses import SURE_PRECISION
from cvelens.weaknesses.fast import FastWeaknesses

_LEAST_VALIDATION_ROWS, _LEAST_TRAINING_ROWS = 100, 400


def train_severity(
    corpus: Corpus,
    words: FastWeaknesses,
    word_model: str,
    recipe: SeverityRecipe,
    *,
    seed: int = 0,
    advance: Callable[[float], None] = lambda share: None,
) -> SeverityModel | None:
    """A model for `words`, whose version is `word_model`. None if the corpus has too few vectors."""
    rows, held_out = training_rows(corpus), validation_rows(corpus)
    if len(rows) < _LEAST_TRAINING_ROWS or len(held_out) < _LEAST_VALIDATION_ROWS:
        return None
    candidates = (
        rows.group_by("vector", "score")
        # Rounded, so that the order of adding cannot break a tie.
        .agg(pl.col("weight").sum().round(4))
        .sort("weight", "vector", descending=True)
        .head(recipe.candidates)
    )
    recipe = msgspec.structs.replace(recipe, terms=min(recipe.terms, len(words.vocabulary)))
    network = fit_network(rows, candidates, words, recipe, seed, advance)
    settings = SeveritySettings(word_model, dict(candidates.select("vector", "score").iter_rows()))
    # Confidence is fitted to the weights as they are stored.
    model = SeverityModel.unpack(SeverityModel(settings, words, *network.export()).pack(), settings, words)
    choice = model.choose(Batch.of_texts(held_out["description"].to_list()))
    confidence = fit_confidence(choice, model.candidates, held_out)
    return replace(model, settings=msgspec.structs.replace(settings, confidence=confidence))


def fit_confidence(choice: Choice, candidates: Candidates, rows: pl.DataFrame) -> Confidence:
    """From the choice for each of these rows, and their right `vector` and `score`."""
    chosen_values = value_columns(candidates.vectors)[choice.columns]
    metrics = fit_platt(choice.of_metrics, chosen_values == value_columns(rows["vector"].to_list()))
    pairs = zip(choice.columns, rows["score"], strict=True)
    right = np.array([candidates.ratings[column] is Severity.of_score(score) for column, score in pairs])
    rating = fit_platt(choice.of_rating, right)
    threshold = threshold_for(rating(choice.of_rating), right, SURE_PRECISION)
    return Confidence(metrics, msgspec.structs.replace(rating, threshold=threshold))
