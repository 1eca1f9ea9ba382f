"""Training the severity model, and fitting its confidence on validation rows."""

from collections.abc import Callable
from dataclasses import replace

import msgspec
import numpy as np
import polars as pl
import torch

from cvelens.domain.vulnerability import Severity
from cvelens.models.batch import Batch
from cvelens.severity.blending import blended, needs_encoder, signals
from cvelens.severity.model import SeverityModel
from cvelens.severity.settings import Blend, Confidence, SeveritySettings
from cvelens.severity.vectors import Candidates, Choice, has_values, value_columns
from cvelens.training.calibrate import fit_platt, threshold_for
from cvelens.training.corpus import Corpus
from cvelens.training.minimise import minimise
from cvelens.training.severity_examples import training_rows, validation_rows
from cvelens.training.severity_network import SeverityRecipe, fit_network, surprise
from cvelens.training.weaknesses import SURE_PRECISION
from cvelens.weaknesses.careful.engine import CarefulWeaknesses
from cvelens.weaknesses.fast import FastWeaknesses

_LEAST_VALIDATION_ROWS, _LEAST_TRAINING_ROWS = 100, 400
_MOST_ROWS_TO_ENCODE = 3000
_PULL_OF_BIAS = 10.0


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


def fit_blend(model: SeverityModel, engine: CarefulWeaknesses, corpus: Corpus) -> Blend:
    """Weights for the encoder's opinion and the model's, on the validation rows that would be sent to it."""
    rows = validation_rows(corpus).tail(_MOST_ROWS_TO_ENCODE)
    batch, candidates = Batch.of_texts(rows["description"].to_list()), model.candidates
    choice = model.choose(batch)
    if (sent := needs_encoder(batch, engine, choice)).sum() < _LEAST_VALIDATION_ROWS:
        sent = np.ones(len(rows), bool)
    rows, encoded = rows.filter(sent), engine.encoded(batch, np.flatnonzero(sent).tolist())
    weighed = signals(batch.once(model.probabilities)[sent], choice.of_values[sent], encoded)

    of_vectors, of_values, of_encoder = map(torch.from_numpy, weighed)
    has_value, right = torch.tensor(candidates.has_values), torch.tensor(has_values(rows["vector"].to_list()))
    weights = torch.tensor([1.0, 0.0, 0.0], requires_grad=True)
    bias = torch.zeros(right.shape[1], requires_grad=True)

    def loss() -> torch.Tensor:
        shifts = weights[1] * of_values + weights[2] * of_encoder + bias
        probabilities = (weights[0] * of_vectors + shifts @ has_value.T).softmax(dim=1)
        return _PULL_OF_BIAS * bias.square().sum() + surprise(probabilities, has_value, right)

    minimise(loss, [weights, bias])
    vectors, values, encoder, *biases = (round(value, 3) for value in [*weights.tolist(), *bias.tolist()])
    blend = Blend(vectors, values, encoder, biases)
    confidence = fit_confidence(candidates.choose(blended(blend, candidates, weighed)), candidates, rows)
    return msgspec.structs.replace(blend, confidence=confidence)


def fit_confidence(choice: Choice, candidates: Candidates, rows: pl.DataFrame) -> Confidence:
    """From the choice for each of these rows, and their right `vector` and `score`."""
    chosen_values = value_columns(candidates.vectors)[choice.columns]
    metrics = fit_platt(choice.of_metrics, chosen_values == value_columns(rows["vector"].to_list()))
    pairs = zip(choice.columns, rows["score"], strict=True)
    right = np.array([candidates.ratings[column] is Severity.of_score(score) for column, score in pairs])
    rating = fit_platt(choice.of_rating, right)
    threshold = threshold_for(rating(choice.of_rating), right, SURE_PRECISION)
    return Confidence(metrics, msgspec.structs.replace(rating, threshold=threshold))
