"""Fitting the pool's logistic model and the reranker, on signals from models that never saw the row."""

from dataclasses import dataclass, fields

import msgspec
import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn import functional

from cvelens.models.arrays import Floats, Ints, Mask, pick, sigmoid
from cvelens.techniques.reranker import POOL, Reranker, candidate_features, pooling_logits
from cvelens.techniques.retrieval import Signals

_KEPT_NEGATIVES = 0.1


class RerankerRecipe(msgspec.Struct, frozen=True):
    hidden: int = 32
    epochs: int = 12
    batch: int = 128
    rate: float = 0.01
    decay: float = 0.15
    listwise_weight: float = 1.0


@dataclass(frozen=True)
class TrainingSet:
    """The reranker's training set. Each field has a row for each record."""

    signals: Signals
    context: Floats
    labels: Floats
    conventions: Ints
    weights: Floats
    by_analysts: Mask
    rows: Ints
    """The labelled row that each comes from."""

    def of(self, kept: Mask) -> TrainingSet:
        signals = Signals(*(signal[kept] for signal in self.signals))
        return TrainingSet(signals, *(getattr(self, field.name)[kept] for field in fields(self)[1:]))


class RerankerNetwork(nn.Module):
    def __init__(self, examples: TrainingSet, pooling: Floats, conventions: int, hidden: int) -> None:
        super().__init__()
        self.pooling = pooling
        self.candidate = nn.Linear(len(examples.signals), hidden)
        self.context = nn.Linear(examples.context.shape[1], hidden, bias=False)
        self.technique = nn.Parameter(torch.zeros(examples.labels.shape[1], hidden))
        self.convention = nn.Parameter(torch.zeros(conventions, hidden))
        self.output = nn.Linear(hidden, 1)

    def forward(self, features: Tensor, candidates: Tensor, context: Tensor, conventions: Tensor) -> Tensor:
        """The change to each candidate's first logit."""
        record = self.context(context) + functional.embedding(conventions, self.convention)
        hidden = self.candidate(features) + functional.embedding(candidates, self.technique) + record[:, None]
        change: Tensor = self.output(hidden.relu())[..., 0]
        return change

    @torch.no_grad()
    def export(self, convention: Floats) -> Reranker:
        layers = (
            *(self.candidate.weight.T, self.context.weight.T, self.technique),
            self.candidate.bias + torch.from_numpy(convention) @ self.convention,
            *(self.output.weight[0], self.output.bias),
        )
        return Reranker(self.pooling, *(layer.detach().contiguous().numpy() for layer in layers))


def fit_reranker(
    examples: TrainingSet, conventions: int, recipe: RerankerRecipe, seed: int
) -> RerankerNetwork:
    torch.manual_seed(seed)
    pooling = _fit_pooling(examples, np.random.default_rng(seed))
    logits = pooling_logits(pooling, examples.signals)
    candidates, _ = POOL.select(sigmoid(logits))
    inputs = (
        candidate_features(examples.signals, candidates),
        candidates,
        examples.context,
        examples.conventions,
    )
    targets = (pick(logits, candidates), pick(examples.labels, candidates), examples.weights)
    network = RerankerNetwork(examples, pooling, conventions, recipe.hidden)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=recipe.decay, fused=True)
    batches = [
        rows for _ in range(recipe.epochs) for rows in torch.split(torch.randperm(len(logits)), recipe.batch)
    ]
    for step, rows in enumerate(batches):
        first, labels, weights = (torch.from_numpy(target)[rows] for target in targets)
        scores = first + network(*(torch.from_numpy(part)[rows] for part in inputs))
        pointwise = functional.binary_cross_entropy_with_logits(scores, labels, reduction="none").sum(dim=1)
        listwise = -(scores.log_softmax(dim=1) * labels).sum(dim=1) / labels.sum(dim=1).clamp(min=1)
        optimiser.param_groups[0]["lr"] = recipe.rate * (1 - step / len(batches))
        optimiser.zero_grad()
        (weights * (pointwise + recipe.listwise_weight * listwise)).mean().backward()
        optimiser.step()
    return network


def _fit_pooling(examples: TrainingSet, random: np.random.Generator) -> Floats:
    """Step 1's logistic model, fitted on analysts' rows. Easy negatives are sampled, and weighted up."""
    always_kept = (examples.labels > 0) | (examples.signals.regression > 0.02)
    cells = np.nonzero(
        (always_kept | (random.random(always_kept.shape) < _KEPT_NEGATIVES)) & examples.by_analysts[:, None]
    )
    weights = examples.weights[cells[0]] * np.where(always_kept[cells], 1, 1 / _KEPT_NEGATIVES)
    features = np.column_stack([signal[cells] for signal in examples.signals]).astype(np.float64)
    fitted = LogisticRegression(solver="newton-cholesky").fit(features, examples.labels[cells], weights)
    return np.append(fitted.coef_[0], fitted.intercept_).astype(np.float32)
