"""Choosing a vocabulary."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from cvelens.models.arrays import Floats
from cvelens.text.tokens import tokenize
from cvelens.text.vocabulary import Vocabulary

_CHUNK = 20_000
# The embeddings learn each term's importance, so a gentle nudge towards rare terms is enough.
_IDF_POWER = 0.3


def fit_vocabulary(texts: Sequence[str], weights: Floats, size: int) -> Vocabulary:
    """The `size` commonest terms, where each text counts by its weight."""
    counts = (
        pl.concat(
            _count(texts[i : i + _CHUNK], weights[i : i + _CHUNK]) for i in range(0, len(texts), _CHUNK)
        )
        .group_by("key")
        .agg(pl.col("weight").sum())
        .sort("weight", "key", descending=True)
        .head(2 * size)
    )
    counts = counts[Vocabulary.without_clashes(counts["key"].to_numpy())[:size]]
    idf = 1 + np.log(100 * weights.sum() / counts["weight"].to_numpy())
    return Vocabulary(counts["key"].to_numpy(), (idf**_IDF_POWER).astype(np.float16))


def _count(texts: Sequence[str], weights: Floats) -> pl.DataFrame:
    tokens = tokenize(texts)
    text = np.repeat(tokens.owner, tokens.terms.shape[1])
    # Whole hundredths add up the same in any order, which keeps training reproducible.
    hundredths = np.rint(100 * weights).astype(np.int64)[text]
    terms = pl.DataFrame({"key": tokens.terms.ravel(), "text": text, "weight": hundredths})
    return terms.filter(pl.col("key") != 0).unique().group_by("key").agg(pl.col("weight").sum())
