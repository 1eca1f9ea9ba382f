"""Analyses as one Arrow-compatible table."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import StrEnum
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from cvelens.analyzer.pipeline import Analysis
from cvelens.models.shortlist import SOURCES, Shortlist

_SINGULAR = {"weaknesses": "weakness", "techniques": "technique"}
_FLAT_FIELDS = ("name", "confidence", "source")


def as_table(analyses: Iterable[Analysis], *, with_supporting: bool) -> pl.DataFrame:
    """A row for each record. Built once, at the end: a call into Polars costs as much as a hundred rows."""
    parts: defaultdict[str, list[Any]] = defaultdict(list)
    for analysis in analyses:
        parts["id"].append([record.id for record in analysis.records])
        parts["status"].append(_plain(analysis.statuses))
        parts["reason"].append(analysis.reasons)
        for stage, answers in analysis.answers.items():
            for name, column in answers.columns.items():
                parts[name].append(column)
            parts[stage.verdict_field].append(_plain(analysis.verdicts(stage)))
        for answers in analysis.supporting if with_supporting else ():
            for name, column in answers.columns.items():
                parts[name].append(column)
    return pl.DataFrame({name: _column(of_batches) for name, of_batches in parts.items()})


def _plain(members: Sequence[StrEnum | None]) -> list[str | None]:
    """Polars converts plain strings much faster than members of an enum."""
    plain = {member: member and member.value for member in set(members)}
    return list(map(plain.__getitem__, members))


def _column(of_batches: list[Any]) -> pl.Series:
    if isinstance(of_batches[0], Shortlist):
        return _answers(of_batches)
    return pl.Series(list(chain.from_iterable(of_batches)), dtype=pl.String)


def _answers(shortlists: list[Shortlist]) -> pl.Series:
    """For each record, a list of its answers."""
    columns, confidence, sources, counts = (
        np.concatenate([getattr(chosen, part) for chosen in shortlists])
        for part in ("columns", "confidence", "sources", "counts")
    )
    answers = pl.DataFrame(
        {
            "id": pl.Series(shortlists[0].ids).gather(columns),
            "name": pl.Series(shortlists[0].names).gather(columns),
            "confidence": confidence,
            "source": pl.Series(SOURCES, dtype=pl.String).gather(sources),
        }
    ).to_struct()
    rows = pl.Series(np.repeat(np.arange(len(counts)), counts)).set_sorted()
    grouped = pl.DataFrame({"row": rows, "answers": answers}).group_by("row", maintain_order=True)
    lists = grouped.agg("answers")["answers"]
    # Grouping leaves out the records without answers. They share one empty list, put at the end.
    answered = counts > 0
    places = np.where(answered, answered.cumsum() - 1, len(lists))
    # Gathering from two chunks is ten times slower than joining them first.
    return lists.append(answers.clear().implode()).rechunk().gather(places)


def flattened(table: pl.DataFrame) -> pl.DataFrame:
    """Each list of answers as plain columns: the fields of its first answer, and the ids of all."""
    columns = []
    for name in table.columns:
        if singular := _SINGULAR.get(name):
            first, ids = pl.col(name).list.first().struct, pl.element().struct.field("id")
            columns.append(first.field("id").alias(f"top_{singular}"))
            columns += [first.field(field).alias(f"top_{singular}_{field}") for field in _FLAT_FIELDS]
            columns.append(pl.col(name).list.eval(ids).list.join("; ").alias(f"{singular}_ids"))
        else:
            columns.append(pl.col(name))
    return table.select(columns)
