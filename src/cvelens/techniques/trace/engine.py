"""TRACE behind the interface that every technique engine offers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import nn

from cvelens.domain.report import Evidence, Role
from cvelens.domain.vulnerability import Vulnerability
from cvelens.models.arrays import Floats, Ints, Mask
from cvelens.models.batch import Batch
from cvelens.models.calibration import Calibration
from cvelens.techniques.engine import Detail, RankedByScore
from cvelens.techniques.pool import PoolRule
from cvelens.techniques.trace.explanation import Support, cite, supports
from cvelens.techniques.trace.networks import ScoringHead
from cvelens.techniques.trace.reading import queries
from cvelens.techniques.trace.retrieval import Retriever
from cvelens.techniques.trace.steps import rerank, select_pool

# A record's features and interactions take about a megabyte.
_CHUNK = 64
_LEAST_RELEVANCE = 1e-4


@dataclass(frozen=True, eq=False)
class TraceTechniques:
    retriever: Retriever
    preservation: nn.Module
    rule: PoolRule
    head: ScoringHead | None
    """Without one, the pool stays in Step 1's order."""
    roles: Sequence[Role]
    calibration: Calibration

    @property
    def ids(self) -> list[str]:
        return self.retriever.index.ids

    def rank(self, batch: Batch, predicted: Floats, conditions: Floats | None = None) -> TraceRanking:
        """As in the paper, only stated weaknesses are evidence. `predicted` tells if a text is relevant."""
        scores = np.zeros((len(batch), len(self.ids)), np.float32)
        pooled, found = np.zeros(scores.shape, bool), list[Support]()
        for start in range(0, len(batch), _CHUNK):
            rows = slice(start, start + _CHUNK)
            scores[rows], pooled[rows], support = self._rank(batch.records[rows])
            found += support
        has_facts = np.array([bool(record.cwe or record.cvss) for record in batch.records], bool)
        scores *= np.where(has_facts, 1, predicted.sum(axis=1).clip(_LEAST_RELEVANCE, 1))[:, None]
        return TraceRanking(self, batch, found, scores, pooled)

    def _rank(self, records: Sequence[Vulnerability]) -> tuple[Floats, Mask, list[Support]]:
        retriever = self.retriever
        candidates = retriever(records)
        pool = select_pool(candidates, retriever.index, self.preservation, self.rule)
        if self.head is None:
            scores, pooled = pool.ranking()
        else:
            vectors = retriever.reader.context(queries(records, retriever.knowledge))
            scores, pooled = rerank(pool, vectors, self.head)
        return scores, pooled, supports(candidates, pool)


@dataclass(frozen=True)
class TraceRanking(RankedByScore):
    engine: TraceTechniques
    batch: Batch
    supports: list[Support]
    scores: Floats
    pooled: Mask

    def detail(self, rows: Ints, columns: Ints) -> Detail:
        return Detail([self.engine.roles[column] for column in columns.tolist()], {})

    def explain(self, chosen: Ints) -> list[tuple[Evidence, ...]]:
        rows = zip(self.batch.records, self.supports, chosen.tolist(), strict=True)
        return [
            tuple(cite(self.engine.retriever, record, support, column))
            for record, support, columns in rows
            for column in columns
        ]
