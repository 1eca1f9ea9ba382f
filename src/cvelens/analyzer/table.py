"""An analysis as an Arrow-compatible table."""

from collections.abc import Sequence
from enum import StrEnum

import numpy as np
import polars as pl

from cvelens.analyzer.pipeline import Analysis
from cvelens.domain.shortlist import SOURCES, Shortlist


def as_table(analysis: Analysis) -> pl.DataFrame:
    columns = [
        pl.Series("id", [record.id for record in analysis.records], pl.String),
        _plain("status", [status for status, _ in analysis.outcomes]),
        pl.Series("reason", [reason for _, reason in analysis.outcomes], pl.String),
    ]
    for chosen, name, verdict in (
        (analysis.weaknesses, "weaknesses", "weakness_verdict"),
        (analysis.techniques, "techniques", "technique_verdict"),
    ):
        if chosen:
            columns += [
                _answers(chosen).alias(name),
                _plain(verdict, analysis.verdicts(chosen)),
            ]
    return pl.DataFrame(columns)


def _plain(name: str, members: Sequence[StrEnum | None]) -> pl.Series:
    """Polars converts plain strings much faster than members of an enum."""
    plain = {member: member and member.value for member in set(members)}
    return pl.Series(name, list(map(plain.__getitem__, members)), pl.String)


def _answers(chosen: Shortlist) -> pl.Series:
    columns = chosen.columns.ravel()
    answers = pl.DataFrame(
        {
            "id": pl.Series(chosen.ids).gather(columns),
            "name": pl.Series(chosen.names).gather(columns),
            "confidence": chosen.confidence.ravel(),
            "source": pl.Series(SOURCES, dtype=pl.String).gather(chosen.sources.ravel()),
        }
    ).to_struct()
    lists = answers.reshape(chosen.columns.shape).arr.to_list()
    if np.all(chosen.counts == chosen.columns.shape[1]):
        return lists
    return pl.select(pl.lit(lists).list.head(pl.lit(pl.Series(chosen.counts)))).to_series()
