"""Fitting the blend of the encoder and a word model, and its confidence, on texts that neither has seen."""

from dataclasses import replace

import msgspec
import numpy as np
import polars as pl
import torch

from cvelens.domain.options import Labeller
from cvelens.models.batch import Batch
from cvelens.training.careful.example import Head
from cvelens.training.careful.written import Written
from cvelens.training.corpus import LABELLERS, Corpus, label_matrix
from cvelens.training.weaknesses import calibration_rows, fit_calibration
from cvelens.weaknesses.careful.engine import CarefulWeaknesses
from cvelens.weaknesses.careful.settings import Blend, CarefulSettings, Weights

# Keeps the weights near their defaults where there are few rows.
_PULL_TO_DEFAULTS = 5.0
# A word model that has learned from analysts' decisions must not be outvoted by an encoder that has not.
_LEAST_WORD_WEIGHT_WITH_DECISIONS = 1.0


def fit_blends(engine: CarefulWeaknesses, corpus: Corpus, among: pl.Expr, most: int) -> CarefulSettings:
    """The engine's settings with a blend for each labeller, from at most `most` texts of each kind.

    `among` selects the `val` rows to use.
    """
    cves = corpus.live(among, pl.col("split") == "val")
    typed = _typed_rows(corpus, among, engine.ids, most // 2)
    least_word_weight = _LEAST_WORD_WEIGHT_WITH_DECISIONS if "decisions" in corpus.checksums else 0
    blends = {}
    for labeller, labels in ((Labeller.ANY, pl.concat_list(LABELLERS)), (Labeller.NVD, pl.col("cwe_nvd"))):
        following = engine.following(labeller)
        records = calibration_rows(cves, labels, engine.ids, most).select("description", "gold")
        blend = _fit_weights(following, pl.concat([records, typed]), least_word_weight)
        blended = replace(
            following, settings=msgspec.structs.replace(engine.settings, blends={labeller: blend})
        )
        calibration = fit_calibration(blended, cves, labels, engine.knowledge, most)
        blends[labeller] = msgspec.structs.replace(blend, calibration=calibration)
    return msgspec.structs.replace(engine.settings, blends=blends)


def _typed_rows(corpus: Corpus, among: pl.Expr, ids: list[str], most: int) -> pl.DataFrame:
    """Published titles, and the held-out written texts about one flaw."""
    titles = corpus.texts.filter(among, pl.col("labeller") != "redhat", split="val", kind="title")
    written = [
        (example.text, list(example.labels[Head.ANY]))
        for example in Written.load(held_out=True).every_example
        if example.labels and not (example.denials or example.flaws)
    ]
    schema = pl.Schema({"description": pl.String(), "gold": pl.List(pl.String)})
    kinds = (titles.select(description="text", gold="cwe"), pl.DataFrame(written, schema, orient="row"))
    known = (
        rows.with_columns(pl.col("gold").list.filter(pl.element().is_in(ids))).filter(
            pl.col("gold").list.len() > 0
        )
        for rows in kinds
    )
    return pl.concat(rows.sample(min(most, len(rows)), seed=0) for rows in known)


def _fit_weights(engine: CarefulWeaknesses, rows: pl.DataFrame, least_word_weight: float) -> Blend:
    """The weights under which the right answers are likeliest, among the texts that reach the encoder."""
    rows = rows.filter(engine.needs_encoder(Batch.of_texts(rows["description"].to_list())))
    if rows.is_empty():
        return Blend()
    texts = rows["description"].to_list()
    encoded = engine.encoder.encode(texts)
    signals = torch.from_numpy(engine.scorer.signals(texts, encoded).astype(np.float32))
    wrong = torch.from_numpy(label_matrix(rows["gold"], engine.ids).toarray() == 0)
    style = torch.tensor([[text.like_a_record, 1 - text.like_a_record] for text in encoded])
    defaults = torch.tensor([msgspec.structs.astuple(Weights())] * 2)
    weights = defaults.clone().requires_grad_()
    optimiser = torch.optim.LBFGS([weights], max_iter=30, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        logits = torch.einsum("ts,tse->te", style @ weights, signals)
        surprise = logits.logsumexp(dim=1) - logits.masked_fill(wrong, -1e4).logsumexp(dim=1)
        total = (surprise.sum() + _PULL_TO_DEFAULTS * (weights - defaults).square().sum()) / len(texts)
        torch.autograd.backward(total)
        return total

    optimiser.step(loss)  # type: ignore[no-untyped-call]
    weights.detach()[:, 0].clamp_(min=least_word_weight)
    # Naming an entry outright must never count against it.
    weights.detach()[:, 2].clamp_(min=0)
    record, typed = (Weights(*(round(weight, 3) for weight in row)) for row in weights.tolist())
    return Blend(record, typed)
