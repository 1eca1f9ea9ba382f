"""Published texts to learn from: CVE descriptions, titles and advisories, and the catalogue's own."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from cvelens.knowledge import Knowledge
from cvelens.models.arrays import Floats
from cvelens.models.batch import Batch
from cvelens.training.careful.example import Example, Head
from cvelens.training.corpus import LABELLERS, WORDING, Corpus
from cvelens.training.weakness_examples import catalogue_texts, described_examples
from cvelens.training.weaknesses import chunks
from cvelens.weaknesses.fast import FastWeaknesses

# Old CVEs train mostly the NVD-only output, because labelling practice has changed.
_FULL_WEIGHT_FROM, _OLD_LABEL_WEIGHT = 2021, 0.3
_NVD_WEIGHT = 0.6
_OWN_HEADS = {"github": Head.GITHUB, "redhat": Head.REDHAT}
# How often to draw a text of this labeller, beside a CVE's description.
_LABELLER_WEIGHTS = {"cve": 1.0, "cna": 0.9, "github": 0.5, "nuclei": 0.5, "cisa-ics": 0.4, "redhat": 0.2}
_HALF_LIFE_YEARS, _LEAST_RECENCY = 3.0, 0.1
_LEAST_DIFFICULTY = 0.1
_RARE_COUNT, _RARITY_POWER = 200, 0.25
_PROMPT_INJECTION = "CWE-1427"


@dataclass(frozen=True)
class Records:
    examples: list[Example]
    weights: Floats
    """How often each should be drawn, beside the others."""

    def draw(self, count: int, random: np.random.Generator) -> list[Example]:
        """About `count` examples. One repeats only where its share of them is above one."""
        expected = self.weights * count / self.weights.sum()
        times = np.floor(expected + random.random(len(expected))).astype(int)
        return [self.examples[row] for row in np.repeat(np.arange(len(times)), times)]


def published(corpus: Corpus, words: FastWeaknesses, to_year: int | None) -> Records:
    """The labelled `train` rows, favouring recent ones, rare entries and what the word model finds hard."""
    rows = _labelled_rows(corpus, words.ids, to_year)
    examples = [_example(row) for row in rows.iter_rows(named=True)]
    newest = rows["year"].quantile(0.85) or 0
    age = np.maximum(newest - rows["year"].fill_null(newest - 1).to_numpy(), 0)
    recency = np.maximum(0.5 ** (age / _HALF_LIFE_YEARS), _LEAST_RECENCY)
    confidence = np.concatenate(
        [words.score(Batch.of_texts(part)).max(axis=1) for part in chunks(rows["description"].to_list())]
    )
    difficulty = np.maximum(np.sqrt(1 - confidence.clip(0, 1)), _LEAST_DIFFICULTY)
    counts = Counter(cwe for labels in rows["labels"].to_list() for cwe in labels)
    commonest = np.array([max(counts[cwe] for cwe in labels) for labels in rows["labels"].to_list()])
    rarity = np.minimum((commonest + 10) / _RARE_COUNT, 1) ** -_RARITY_POWER
    repeats = rows.select(pl.len().over(WORDING)).to_series().to_numpy()
    labeller = rows["labeller"].replace_strict(_LABELLER_WEIGHTS, default=0.5).to_numpy()
    return Records(examples, recency * difficulty * rarity * labeller / np.sqrt(repeats))


def from_catalogue(knowledge: Knowledge, ids: list[str], unseen: Collection[str]) -> list[Example]:
    """Each entry's name, definition and examples, but for the examples that are `unseen` CVEs."""
    described = described_examples(knowledge, ids, unseen)
    return [
        Example(text, {Head.CATALOGUE: {cwe: 1.0}})
        for cwe in ids
        if knowledge[cwe].active
        for text in (*catalogue_texts(knowledge, cwe)[1:], *described[cwe])
    ]


def _labelled_rows(corpus: Corpus, ids: list[str], to_year: int | None) -> pl.DataFrame:
    cves = corpus.live().select("id", "description", "year", "split", *LABELLERS, labeller=pl.lit("cve"))
    texts = corpus.texts.filter(pl.col("kind") != "german").rename({"text": "description"})
    rows = pl.concat([cves, texts], how="diagonal_relaxed")
    # A text that repeats a held-out CVE's wording would pass on its label.
    held_out = rows.filter(pl.col("split") != "train").select(WORDING).to_series()
    rows = rows.filter(pl.col("split") == "train", ~WORDING.is_in(held_out.implode()))
    if to_year:
        rows = rows.filter(pl.col("year") <= to_year)
    known = pl.col(*LABELLERS, "cwe").fill_null([]).list.filter(pl.element().is_in(ids))
    rows = rows.with_columns(known).with_columns(labels=pl.concat_list(*LABELLERS, "cwe").list.unique())
    return rows.filter(pl.col("labels").list.len() > 0)


def _example(row: Mapping[str, object]) -> Example:
    text, year = str(row["description"]), row["year"]
    by_labeller = [labels for name in (*LABELLERS, "cwe") if isinstance(labels := row[name], list) and labels]
    old = isinstance(year, int) and year < _FULL_WEIGHT_FROM and row["cwe_nvd"]
    head = _OWN_HEADS.get(str(row["labeller"]), Head.ANY)
    labels = {head: _spread(by_labeller, _OLD_LABEL_WEIGHT if old else 1.0)}
    if isinstance(nvd := row["cwe_nvd"], list) and nvd:
        labels[Head.NVD] = _spread([nvd], _NVD_WEIGHT)
    # The entry dates from late 2024, and labellers still give its consequence instead.
    if "prompt injection" in text.lower():
        labels = {Head.ANY: {_PROMPT_INJECTION: 1.0}}
    return Example(text, labels, from_record=row["kind"] != "title")


def _spread(by_labeller: Iterable[list[str]], weight: float) -> dict[str, float]:
    """Each labeller has an equal say, shared among its labels."""
    votes: dict[str, float] = {}
    for labels in by_labeller:
        for cwe in labels:
            votes[cwe] = votes.get(cwe, 0) + 1 / len(labels)
    total = sum(votes.values())
    return {cwe: weight * vote / total for cwe, vote in votes.items()}
