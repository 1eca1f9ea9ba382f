"""The texts with a CVSS version 3 vector that the severity model learns from and is scored on."""

import polars as pl

from cvelens.domain.cvss import parse_cvss
from cvelens.severity.vectors import BASE_VECTOR, PREFIX
from cvelens.training.corpus import WORDING, Corpus

RECENT_YEARS = 3
"""Scoring practice drifts, so the model follows, and is calibrated on, the corpus's last years."""
_OLDEST_STYLE, _HALF_LIFE_YEARS = 4, 3
_OTHER_LABELLERS = ("cisa-ics", "github", "redhat")
STYLES = _OLDEST_STYLE + 1 + len(_OTHER_LABELLERS)
"""Ways of scoring: that of recent CVEs, those of the years before, and each other labeller's."""
_ADVISORY_WEIGHT, _TITLE_WEIGHT, _REPEAT_POWER = 0.5, 0.2, 0.25
_LONGEST_ADVISORY = 2000


def scored(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows whose `cvss` is of version 3, with its base metrics as a 3.1 `vector`, and that `score`."""
    in_order = {
        stated: parsed.vector
        for stated in rows["cvss"].drop_nulls().unique()
        if (parsed := parse_cvss(stated)) and parsed.vector.startswith("CVSS:3")
    }
    base = pl.col("cvss").replace_strict(in_order, default=None, return_dtype=pl.String)
    rows = rows.with_columns(vector=PREFIX + base.str.extract(BASE_VECTOR, 0)).drop_nulls("vector")
    scores = {vector: parsed.score for vector in rows["vector"].unique() if (parsed := parse_cvss(vector))}
    return rows.with_columns(score=pl.col("vector").replace_strict(scores, return_dtype=pl.Float64))


def validation_rows(corpus: Corpus) -> pl.DataFrame:
    rows = scored(corpus.live(pl.col("split") == "val"))
    return rows.filter(pl.col("year") > pl.col("year").max() - RECENT_YEARS)


def training_rows(corpus: Corpus) -> pl.DataFrame:
    """The `train` split's CVEs, advisories and titles, each with a `style` and a `weight` of at most 1."""
    rows = corpus.live().select("description", "cvss", "split", "year", labeller=pl.lit(""), kind=pl.lit(""))
    texts = corpus.optional_table("texts.parquet", ["id", "text", "cvss", "split", "labeller", "kind"])
    if texts is not None:
        texts = texts.filter(pl.col("labeller").is_in(_OTHER_LABELLERS)).with_columns(
            description=pl.col("text").str.head(_LONGEST_ADVISORY),
            year=pl.col("id").str.extract(r"^CVE-(\d{4})-").cast(pl.Int32),
        )
        rows = pl.concat([rows, texts.select(rows.columns)])
    rows = scored(rows.filter(split="train"))

    is_cve = pl.col("labeller") == ""
    first_recent_year = pl.col("year").max() - RECENT_YEARS + 1
    age = (first_recent_year - pl.col("year")).clip(0).fill_null(_HALF_LIFE_YEARS)
    of_labeller = dict(zip(_OTHER_LABELLERS, range(_OLDEST_STYLE + 1, STYLES), strict=True))
    style = pl.col("labeller").replace_strict(of_labeller, default=age.clip(0, _OLDEST_STYLE))
    of_kind = (
        pl.when(is_cve)
        .then(1)
        .when(pl.col("kind") == "title")
        .then(_TITLE_WEIGHT)
        .otherwise(_ADVISORY_WEIGHT)
    )
    repeats = pl.len().over(WORDING, "vector", "labeller")
    weight = of_kind * 0.5 ** (age / _HALF_LIFE_YEARS) / repeats**_REPEAT_POWER
    return rows.select("description", "vector", "score", style=style.cast(pl.Int64), weight=weight)
