"""The paper's two algorithms: from candidates to a pool, and from a pool to a ranking."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from cvelens.models.arrays import Floats, Ints, Mask, pick, sigmoid, softmax
from cvelens.techniques.pool import PoolRule, overlay
from cvelens.techniques.trace.index import Index
from cvelens.techniques.trace.networks import ScoringHead
from cvelens.techniques.trace.retrieval import Candidates

PAPER_POOL = PoolRule(mass=0.90, smallest=8, largest=80)
_NOT_RETRIEVED = 1e-9


@dataclass(frozen=True)
class Pool:
    preserved: Floats
    """Records by parents: the preservation probability of each family's best member."""
    members: Ints
    """Records by parents: that member."""
    columns: Ints
    """The likeliest parents, best first, of which `kept` are in the pool."""
    kept: Mask
    scalars: Floats
    """Records by `columns` by the features that Step 1 passes to Step 2."""

    def ranking(self, scores: Floats | None = None) -> tuple[Floats, Mask]:
        """Records by parents, and the pool. Without the head's `scores`, it is in Step 1's order."""
        if scores is None:
            return overlay(self.preserved, self.columns, self.kept, pick(self.preserved, self.columns))
        shares = softmax(np.where(self.kept, scores, -np.inf))
        return overlay(self.preserved, self.columns, self.kept, np.maximum(shares, _NOT_RETRIEVED))


@torch.no_grad()
def select_pool(candidates: Candidates, index: Index, preservation: nn.Module, rule: PoolRule) -> Pool:
    likely = sigmoid(preservation(torch.from_numpy(candidates.features)).numpy())
    preserved, members = index.fold(np.where(candidates.retrieved, likely, np.float32(_NOT_RETRIEVED)))
    columns, kept = rule.select(preserved)
    features = candidates.features[np.arange(len(columns))[:, None], pick(members, columns)]
    chance = pick(preserved, columns)
    share = chance / (chance * kept).sum(axis=1, keepdims=True)
    rank = np.broadcast_to(1 / np.arange(1, columns.shape[1] + 1, dtype=np.float32), columns.shape)
    return Pool(preserved, members, columns, kept, np.dstack([features, chance, share, rank]))


@torch.no_grad()
def rerank(pool: Pool, queries: Floats, head: ScoringHead) -> tuple[Floats, Mask]:
    return pool.ranking(head(*map(torch.from_numpy, (queries, pool.columns.copy(), pool.scalars))).numpy())
