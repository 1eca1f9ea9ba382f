"""Fitting the relevance model: a linear classifier of whether a text describes a vulnerability at all.

Nearly all the network's training text is about vulnerabilities, so it takes any word that it knows as a sign
of one. This classifier is trained on balanced classes, so it needs real signs.
"""

import re

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression

from cvelens.knowledge import Kind, Knowledge
from cvelens.models.arrays import Floats
from cvelens.text.vocabulary import Vocabulary
from cvelens.training.weakness_examples import Examples

_CVES, _RANDOM_TEXTS, _RANDOM_TEXT_WORDS = 40_000, 8_000, 25
# Many advisories open by saying what the product is, which is harmless text in the users' own field.
_INTRODUCTION = r"^[^.]{2,40}? is an? ([^.]{15,200})\. "
_ABOUT_A_FLAW = r"(?i)vulnerab|attack|flaw|issue|overflow|inject|possib|which|there|allow|due|lead|cause|bug"
_PENALTY = 1 / 40_000
# The logit is scaled and shifted up, so that real descriptions keep their confidence.
_SHARPNESS, _LENIENCE = 2.0, 1.3


def fit_relevance(examples: Examples, vocabulary: Vocabulary, knowledge: Knowledge, seed: int) -> Floats:
    """A weight for each term, then a bias."""
    random = np.random.default_rng(seed)
    cves = pl.Series(examples.texts[: examples.cves])
    sample = cves.sample(min(_CVES, len(cves)), seed=seed).to_list()
    written = [examples.texts[row] for row in np.flatnonzero(examples.written)]
    other = [examples.texts[row] for row in examples.targets[:, -1].nonzero()[0]]
    introduced = cves.filter(~cves.str.extract(_INTRODUCTION, 0).str.contains(_ABOUT_A_FLAW))
    products = introduced.str.extract(_INTRODUCTION).unique(maintain_order=True).to_list()
    guidance = [
        sentence
        for entry in (*knowledge.ids(Kind.DETECTION), *knowledge.ids(Kind.TACTIC))
        for sentence in re.split(r"(?<=\.)\s+", knowledge.prose[entry].definition)
    ]
    kinds = [
        (sample, True, 2.0),
        (written, True, 1.5),
        (other, False, 1.0),
        (products, False, 0.6),
        (guidance, False, 0.3),
        (_random_word_texts(sample, random), False, 1.0),
    ]
    texts = [text for some, _, _ in kinds for text in some]
    relevant = np.concatenate([np.full(len(some), label) for some, label, _ in kinds])
    weights = np.concatenate([np.full(len(some), weight / max(len(some), 1)) for some, _, weight in kinds])
    classifier = LogisticRegression(alpha=_PENALTY, max_iter=300)
    classifier.fit(vocabulary.read(texts).matrix, relevant, weights)
    return np.append(_SHARPNESS * classifier.coef_[0], _SHARPNESS * classifier.intercept_ + _LENIENCE).astype(
        np.float32
    )


def _random_word_texts(texts: list[str], random: np.random.Generator) -> list[str]:
    """The CVEs' own words in no order, with rare words nearly as likely as common ones."""
    words, counts = np.unique(
        re.findall(r"[a-z]{2,20}", " ".join(texts[:10_000]).lower()), return_counts=True
    )
    chances = np.sqrt(counts) / np.sqrt(counts).sum()
    drawn = random.choice(words, (_RANDOM_TEXTS, _RANDOM_TEXT_WORDS), p=chances)
    return [" ".join(row[: random.integers(1, _RANDOM_TEXT_WORDS)]) for row in drawn]
