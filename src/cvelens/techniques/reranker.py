"""Step 2 of the fast engine: weigh the signals, keep a pool, and rerank it with a small network."""

from functools import cached_property

import msgspec
import numpy as np

from cvelens.models.arrays import Floats, Ints, Mask, pick, sigmoid
from cvelens.models.exact import Exact
from cvelens.techniques.observation import Observation
from cvelens.techniques.pool import PoolRule, overlay
from cvelens.techniques.retrieval import Signals

POOL = PoolRule(mass=0.98, smallest=16, largest=40)


class Reranker(msgspec.Struct, frozen=True, dict=True):
    pooling: Floats
    """Step 1's logistic model: a weight for each signal, then a bias."""
    candidate: Floats
    context: Floats
    technique: Floats
    """Techniques by hidden units: a learned embedding of each."""
    hidden_bias: Floats
    output: Floats
    output_bias: Floats

    def __call__(self, signals: Signals, observation: Observation) -> tuple[Floats, Mask]:
        """Records by techniques: the final scores, and the pool."""
        logits = pooling_logits(self.pooling, signals)
        first = sigmoid(logits)
        candidates, kept = POOL.select(first)
        features = candidate_features(signals, candidates)
        hidden = features @ self.candidate
        hidden += self.technique[candidates]
        hidden += (self._from_context(context_features(signals, observation)) + self.hidden_bias)[:, None, :]
        np.maximum(hidden, 0, out=hidden)
        change = hidden @ self.output
        return overlay(first, candidates, kept, sigmoid(pick(logits, candidates) + change + self.output_bias))

    @cached_property
    def _from_context(self) -> Exact:
        return Exact(self.context)


def pooling_logits(pooling: Floats, signals: Signals) -> Floats:
    """Records by techniques: the weighted sum of the signals, by which the pool is chosen."""
    logits = np.full(signals.regression.shape, pooling[-1], np.float32)
    for weight, signal in zip(pooling[:-1], signals, strict=True):
        logits += weight * signal
    return logits


def candidate_features(signals: Signals, candidates: Ints) -> Floats:
    """Records by candidates by signals."""
    return np.stack([pick(signal, candidates) for signal in signals], axis=2)


def context_features(signals: Signals, observation: Observation) -> Floats:
    """Records by the reranker's inputs that are the same for all of a record's candidates."""
    strongest = (signals.regression.max(axis=1), signals.lexical.max(axis=1))
    return np.column_stack([observation.conditions, observation.described.astype(np.float32), *strongest])
