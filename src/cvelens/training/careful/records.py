"""Published texts to learn from: CVE descriptions, titles and advisories, and the catalogue's own."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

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
_OLDEST_CVSS = 2019
_OWN_HEADS = {"github": Head.GITHUB, "redhat": Head.REDHAT}
# How often to draw a text of this labeller, beside a CVE's description.
_LABELLER_WEIGHTS = {"cve": 1.0, "cna": 0.9, "github": 0.6, "nuclei": 0.6, "cisa-ics": 0.4, "redhat": 0.2}
_HALF_LIFE_YEARS, _LEAST_RECENCY = 2.5, 0.08
_LEAST_DIFFICULTY = 0.12
_RARE_COUNT, _RARITY_POWER = 200, 0.2
_MOST_OF_A_WORDING = 5
_PROMPT_INJECTION = "CWE-1427"


@dataclass(frozen=True)
class Records:
    examples: list[Example]
    frequencies: Floats
    """How often each should be drawn, beside the others."""


def published(corpus: Corpus, words: FastWeaknesses, to_year: int | None) -> Records:
    """The labelled `train` rows, favouring recent ones, rare entries and what `words` finds hard."""
    ids = words.ids
    rows = _train_rows(corpus, ids, to_year)
    parts = chunks(rows["description"].to_list())
    confidence = np.concatenate([words.score(Batch.of_texts(part)).max(axis=1) for part in parts])
    difficulty = np.maximum(np.sqrt(1 - confidence.clip(0, 1)), _LEAST_DIFFICULTY)
    newest = rows["year"].quantile(0.85) or 0
    age = np.maximum(newest - rows["year"].fill_null(newest - 1).to_numpy(), 0)
    recency = np.maximum(0.5 ** (age / _HALF_LIFE_YEARS), _LEAST_RECENCY)
    labels = rows["labels"].to_list()
    counts = Counter(cwe for of_row in labels for cwe in of_row)
    commonest = np.array([max(counts[cwe] for cwe in of_row) for of_row in labels])
    rarity = np.minimum((commonest + 10) / _RARE_COUNT, 1) ** -_RARITY_POWER
    repeats = rows.select(pl.len().over("wording")).to_series().to_numpy()
    labeller = rows["labeller"].replace_strict(_LABELLER_WEIGHTS, default=0.5).to_numpy()
    examples = [_example(row, _PROMPT_INJECTION in ids) for row in rows.iter_rows(named=True)]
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


def _train_rows(corpus: Corpus, ids: list[str], to_year: int | None) -> pl.DataFrame:
    columns = ("id", "description", "year", "split", "cvss", *LABELLERS)
    cves = corpus.live(pl.col("description") != "").select(*columns, labeller=pl.lit("cve"))
    texts = corpus.texts.filter(pl.col("kind") != "german").rename({"text": "description"})
    rows = pl.concat([cves, texts], how="diagonal_relaxed").with_columns(wording=WORDING)
    # A text that repeats a held-out one's wording would pass on its label.
    held_out = rows.filter(pl.col("split") != "train")["wording"]
    rows = rows.filter(pl.col("split") == "train", ~pl.col("wording").is_in(held_out.implode()))
    if to_year:
        rows = rows.filter(pl.col("year") <= to_year)
    known = pl.col(*LABELLERS, "cwe").fill_null([]).list.filter(pl.element().is_in(ids))
    rows = rows.with_columns(known).with_columns(labels=pl.concat_list(*LABELLERS, "cwe").list.unique())
    rows = rows.filter(pl.col("labels").list.len() > 0)
    rows = rows.sort("year", "id", descending=True, nulls_last=True, maintain_order=True)
    return rows.filter(pl.int_range(pl.len()).over("wording", "labeller") < _MOST_OF_A_WORDING)


def _example(row: Mapping[str, Any], knows_prompt_injection: bool) -> Example:
    text, year = row["description"], row["year"] or _FULL_WEIGHT_FROM
    by_labeller = [row[name] for name in (*LABELLERS, "cwe") if row[name]]
    weight = _OLD_LABEL_WEIGHT if year < _FULL_WEIGHT_FROM and row["cwe_nvd"] else 1.0
    labels = {_OWN_HEADS.get(row["labeller"], Head.ANY): _spread(by_labeller, weight)}
    if row["cwe_nvd"]:
        labels[Head.NVD] = _spread([row["cwe_nvd"]], _NVD_WEIGHT)
    # The entry dates from late 2024, and labellers still give its consequence instead.
    if knows_prompt_injection and "prompt injection" in text.lower():
        labels = {Head.ANY: {_PROMPT_INJECTION: 1.0}}
    cvss = row["cvss"] if year >= _OLDEST_CVSS else None
    return Example(text, labels, published=True, like_a_record=row["kind"] != "title", cvss=cvss)


def _spread(by_labeller: Iterable[list[str]], weight: float) -> dict[str, float]:
    """Each labeller has an equal say, shared among its labels."""
    votes: dict[str, float] = {}
    for labels in by_labeller:
        for cwe in labels:
            votes[cwe] = votes.get(cwe, 0) + 1 / len(labels)
    total = sum(votes.values())
    return {cwe: weight * vote / total for cwe, vote in votes.items()}
