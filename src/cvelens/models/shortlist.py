"""Choosing each record's answers from a matrix of scores: every fact, then the best predictions.

A cell is a row (a record) and a column (a catalogue entry) of that matrix.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cvelens.domain.report import Source
from cvelens.models.arrays import Floats, Ints, Mask, best_columns, pick
from cvelens.models.calibration import Calibration

SOURCES = tuple(Source)
"""In order of rank. Arrays hold a source as its index here."""
_PREDICTED = SOURCES.index(Source.PREDICTED)
_DIGITS = 3
# Scores are probabilities, so these sort after every prediction.
_NOT_AN_ANSWER, _ALREADY_LISTED = -1, -2

Cell = tuple[int, int]


@dataclass(frozen=True)
class Shortlist:
    """Answers for a batch. Each array has an item for each answer: record after record, best first."""

    ids: Sequence[str]
    names: Sequence[str]
    """Like `ids`, by column."""
    rows: Ints
    columns: Ints
    confidence: Floats
    sources: Ints
    bounds: Ints
    """Record i has the answers from bounds[i] up to bounds[i + 1]."""

    @property
    def counts(self) -> Ints:
        """The number of answers of each record."""
        return np.diff(self.bounds)

    @property
    def ranks(self) -> Ints:
        """Each answer's place in its record's list, from 0."""
        ranks: Ints = np.arange(len(self.rows)) - self.bounds[self.rows]
        return ranks

    def places(self, row: int) -> range:
        """Where one record's answers are in the arrays."""
        return range(self.bounds[row], self.bounds[row + 1])

    def __iter__(self) -> Iterator[tuple[int, float, Source]]:
        """The column, confidence and source of each answer."""
        sources = map(SOURCES.__getitem__, self.sources.tolist())
        return zip(self.columns.tolist(), self.confidence.tolist(), sources, strict=True)

    def by_record[Item](self, items: Sequence[Item]) -> list[tuple[Item, ...]]:
        """Group one item for each answer into a tuple for each record."""
        flat = tuple(items)
        return [flat[start:end] for start, end in pairwise(self.bounds.tolist())]


class Selection:
    """Lists every fact, by source and then by score, and fills each list up to `top` with predictions.

    Only `predictable` records get predictions, and only in `admitted` columns. `rejected` cells never show.
    """

    def __init__(
        self,
        ids: Sequence[str],
        names: Sequence[str],
        scores: Floats,
        calibration: Calibration,
        *,
        top: int,
        facts: Mapping[Cell, Source],
        rejected: Collection[Cell] = (),
        predictable: Mask,
        admitted: Mask | None = None,
    ) -> None:
        self._ids, self._names, self._scores, self._calibration = ids, names, scores, calibration
        fact_rows, fact_columns, fact_sources = _ranked_facts(facts, set(rejected), scores)

        self._candidates = scores.copy() if admitted is None else np.where(admitted, scores, _NOT_AN_ANSWER)
        self._candidates[~predictable] = _NOT_AN_ANSWER
        self._candidates[as_index(rejected)] = _NOT_AN_ANSWER
        self._candidates[fact_rows, fact_columns] = _ALREADY_LISTED
        best = best_columns(self._candidates, top)
        fact_counts = np.bincount(fact_rows, minlength=len(scores))
        ranks_after_facts = fact_counts[:, None] + np.arange(best.shape[1])
        has_room = ranks_after_facts < best.shape[1]
        rows, places = np.nonzero(has_room & (pick(self._candidates, best) >= 0))
        self._candidates[rows, best[rows, places]] = _ALREADY_LISTED

        self.listed = self._shortlist(
            np.concatenate([fact_rows, rows]),
            np.concatenate([fact_columns, best[rows, places]]),
            np.concatenate([fact_sources, np.full(len(rows), _PREDICTED)]),
        )
        self.leading = _leading(self.listed, best, fact_counts)
        """Records by `top`: the columns of each record's first answers, padded with other columns."""

    @property
    def answered(self) -> Mask:
        return self.listed.counts > 0

    @property
    def sure(self) -> Mask:
        """Which records lead with a fact, or with a prediction that reaches the model's threshold."""
        listed, sure = self.listed, self.answered
        first = listed.bounds[:-1][sure]
        is_fact = listed.sources[first] != _PREDICTED
        sure[listed.rows[first]] = is_fact | (listed.confidence[first] >= self._calibration.threshold)
        return sure

    def beyond_top(self, least: float) -> Shortlist:
        """The predictions that found no room in the list, and have a confidence of at least `least`."""
        # Calibrating is costly and few records have any, so look at each record's best one first.
        some = np.flatnonzero(self._reaches(self._candidates.max(axis=1), least))
        among_some, columns = np.nonzero(self._reaches(self._candidates[some], least))
        rows = some[among_some]
        order = np.argsort(-self._scores[rows, columns], kind="stable")
        return self._shortlist(rows[order], columns[order], np.full(len(rows), _PREDICTED))

    def for_listed[Item](self, of_leading: Sequence[tuple[Item, ...]]) -> list[tuple[Item, ...]]:
        """From a tuple for each cell of `leading` to one for each listed answer. Facts past `top` get ()."""
        width, ranks = self.leading.shape[1], self.listed.ranks
        padded = [*of_leading, ()]
        places = np.where(ranks < width, self.listed.rows * width + ranks, len(of_leading))
        return list(map(padded.__getitem__, places.tolist()))

    def _reaches(self, candidates: Floats, least: float) -> Mask:
        return (candidates >= 0) & (shown_confidence(self._calibration, candidates) >= least)

    def _shortlist(self, rows: Ints, columns: Ints, sources: Ints) -> Shortlist:
        """Group cells by record. Within a record they keep their order."""
        order = np.argsort(rows, kind="stable")
        rows, columns, sources = rows[order], columns[order], sources[order]
        confidence = shown_confidence(self._calibration, self._scores[rows, columns])
        bounds = np.searchsorted(rows, np.arange(len(self._scores) + 1))
        return Shortlist(self._ids, self._names, rows, columns, confidence, sources, bounds)


def shown_confidence(calibration: Calibration, scores: Floats) -> Floats:
    """Scores as users see them: calibrated and rounded."""
    return calibration(scores).astype(np.float64).round(_DIGITS)


def as_index(cells: Collection[Cell]) -> tuple[Ints, Ints]:
    """The cells' rows and their columns, to index a matrix with."""
    rows, columns = np.array(list(cells), np.intp).reshape(-1, 2).T
    return rows, columns


def _ranked_facts(
    facts: Mapping[Cell, Source], rejected: set[Cell], scores: Floats
) -> tuple[Ints, Ints, Ints]:
    """The rows, columns and sources of the facts that stand, by source and then by falling score."""
    standing = {cell: SOURCES.index(source) for cell, source in facts.items() if cell not in rejected}
    rows, columns = as_index(standing)
    sources = np.fromiter(standing.values(), np.intp, len(standing))
    order = np.lexsort((columns, -scores[rows, columns], sources))
    return rows[order], columns[order], sources[order]


def _leading(listed: Shortlist, best: Ints, fact_counts: Ints) -> Ints:
    """Shift each record's `best` columns to the right, and write its facts in front of them."""
    width = best.shape[1]
    leading: Ints = pick(best, np.maximum(np.arange(width) - fact_counts[:, None], 0))
    within = listed.ranks < width
    leading[listed.rows[within], listed.ranks[within]] = listed.columns[within]
    return leading
