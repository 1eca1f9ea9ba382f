"""Analyses as one Arrow-compatible table."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from operator import itemgetter

import numpy as np
import polars as pl

from cvelens.analyzer.pipeline import Analysis
from cvelens.domain.report import Status, Verdict
from cvelens.models.shortlist import SOURCES, Shortlist

_QUESTIONS = {"weaknesses": "weakness_verdict", "techniques": "technique_verdict"}


def as_table(analyses: Iterable[Analysis]) -> pl.DataFrame:
    """Built once, at the end: each call into Polars costs as much as a hundred rows."""
    ids: list[str] = []
    outcomes: list[tuple[Status, str | None]] = []
    answers: dict[str, tuple[list[Shortlist], list[Verdict | None]]] = {}
    for analysis in analyses:
        ids += [record.id for record in analysis.records]
        outcomes += analysis.outcomes
        for name in _QUESTIONS:
            if chosen := getattr(analysis, name):
                shortlists, verdicts = answers.setdefault(name, ([], []))
                shortlists.append(chosen)
                verdicts += analysis.verdicts(chosen)
    columns = [
        pl.Series("id", ids, pl.String),
        _plain("status", list(map(itemgetter(0), outcomes))),
        pl.Series("reason", list(map(itemgetter(1), outcomes)), pl.String),
    ]
    for name, (shortlists, verdicts) in answers.items():
        columns += [_answers(shortlists).alias(name), _plain(_QUESTIONS[name], verdicts)]
    return pl.DataFrame(columns)


def _plain(name: str, members: Sequence[StrEnum | None]) -> pl.Series:
    """Polars converts plain strings much faster than members of an enum."""
    plain = {member: member and member.value for member in set(members)}
    return pl.Series(name, list(map(plain.__getitem__, members)), pl.String)


def _answers(shortlists: list[Shortlist]) -> pl.Series:
    columns, confidence, sources, counts = (
        np.concatenate([getattr(chosen, part) for chosen in shortlists])
        for part in ("columns", "confidence", "sources", "counts")
    )
    answers = pl.DataFrame(
        {
            "id": pl.Series(shortlists[0].ids).gather(columns.ravel()),
            "name": pl.Series(shortlists[0].names).gather(columns.ravel()),
            "confidence": confidence.ravel(),
            "source": pl.Series(SOURCES, dtype=pl.String).gather(sources.ravel()),
        }
    ).to_struct()
    lists = answers.reshape(columns.shape).arr.to_list()
    if np.all(counts == columns.shape[1]):
        return lists
    return pl.select(pl.lit(lists).list.head(pl.lit(pl.Series(counts)))).to_series()
