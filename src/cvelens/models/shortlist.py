"""The first few answers for each record of a batch, still as columns."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from cvelens.domain.report import Source
from cvelens.models.arrays import Floats, Ints, Mask, best_columns, pick
from cvelens.models.calibration import Calibration

SOURCES = tuple(Source)
_PREDICTED = SOURCES.index(Source.PREDICTED)
_DIGITS = 3

Item = TypeVar("Item")


@dataclass(frozen=True)
class Shortlist:
    """The arrays are records by ranks, and record i shows its first counts[i]."""

    ids: Sequence[str]
    names: Sequence[str]
    columns: Ints
    confidence: Floats
    sources: Ints
    counts: Ints
    sure: Mask

    def cells(self) -> Iterator[tuple[int, float, Source]]:
        """Column, confidence and source, record after record."""
        sources = map(SOURCES.__getitem__, self.sources.ravel().tolist())
        return zip(self.columns.ravel().tolist(), self.confidence.ravel().tolist(), sources, strict=True)

    def shown(self) -> list[str]:
        """The ids that any record shows."""
        columns = self.columns[np.arange(self.columns.shape[1]) < self.counts[:, None]]
        return [self.ids[column] for column in set(columns.tolist())]

    def by_record(self, items: Sequence[Item]) -> list[tuple[Item, ...]]:
        """One item for each cell, regrouped into those that each record shows."""
        width = self.columns.shape[1]
        groups = list(zip(*[iter(items)] * width, strict=True))
        for row in np.flatnonzero(self.counts < width).tolist():
            groups[row] = groups[row][: self.counts[row]]
        return groups


def shown_confidence(calibration: Calibration, scores: Floats) -> Floats:
    return calibration(scores).astype(np.float64).round(_DIGITS)


def shortlist(
    ids: Sequence[str],
    names: Sequence[str],
    scores: Floats,
    calibration: Calibration,
    *,
    top: int,
    given: Mapping[tuple[int, int], Source],
    rejected: Collection[tuple[int, int]] = (),
    predictable: Mask,
    admitted: Mask | None = None,
) -> Shortlist:
    """Rank `given` cells by their source, then predictions by score.

    Only `predictable` records get predictions, and only in `admitted` columns. `rejected` cells never show.
    """
    order = scores.copy() if admitted is None else scores - np.where(admitted, np.float32(0), np.float32(2))
    order[~predictable] = -1
    if given:
        cells = tuple(np.array(list(given)).T)
        order[cells] = scores[cells] + [2 * (_PREDICTED - SOURCES.index(s)) for s in given.values()]
    for cell in rejected:
        order[cell] = -1
    columns = best_columns(order, top)
    ranked = pick(order, columns)
    confidence = shown_confidence(calibration, pick(scores, columns))
    sources = _PREDICTED - (np.maximum(ranked, 0) // 2).astype(np.intp)
    counts = (ranked >= 0).sum(axis=1)
    sure = (counts > 0) & ((sources[:, 0] != _PREDICTED) | (confidence[:, 0] >= calibration.threshold))
    return Shortlist(ids, names, columns, confidence, sources, counts, sure)
