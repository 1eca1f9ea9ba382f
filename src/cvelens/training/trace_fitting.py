"""The loop that fits both of TRACE's networks: balanced batches of pairs, and the best checkpoint."""

from collections.abc import Callable
from copy import deepcopy

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from cvelens.models.arrays import Floats, Mask

_CHECKS = 10

Loss = Callable[[Tensor, Tensor, Tensor], Tensor]
"""From records, and the places of each one's positive and negative candidates, to each record's loss."""


class Schedule(msgspec.Struct, frozen=True):
    steps: int
    rate: float
    positives: int
    negatives: int
    batch: int = 32
    decay: float = 0.01


def fit(
    network: nn.Module,
    schedule: Schedule,
    loss: Loss,
    validate: Callable[[], float],
    *,
    right: Mask,
    candidate_weights: Floats | Mask,
    record_weights: Floats,
    weights: Floats,
) -> None:
    """Train `network`, and leave it at the checkpoint that `validate` scores highest.

    Records are sampled by `record_weights`, and their candidates by `candidate_weights`. `right` marks the
    positive candidates, and `weights` scale each record's loss.
    """
    positive, negative = (
        torch.tensor(candidate_weights * side, dtype=torch.float32) for side in (right, ~right)
    )
    drawn = torch.tensor(record_weights) * positive.any(dim=1) * negative.any(dim=1)
    weight = torch.tensor(weights, dtype=torch.float32)
    optimizer = torch.optim.AdamW(
        network.parameters(), schedule.rate, weight_decay=schedule.decay, fused=True
    )
    scheduler = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.1, schedule.steps)
    best, checkpoint = -np.inf, network.state_dict()
    for _ in range(_CHECKS):
        network.train()
        for _ in range(schedule.steps // _CHECKS):
            rows = torch.multinomial(drawn, schedule.batch, replacement=True)
            positives = torch.multinomial(positive[rows], schedule.positives, replacement=True)
            negatives = torch.multinomial(negative[rows], schedule.negatives, replacement=True)
            optimizer.zero_grad()
            (loss(rows, positives, negatives) * weight[rows]).mean().backward()  # type: ignore[no-untyped-call]
            optimizer.step()
            scheduler.step()
        network.eval()
        if (score := validate()) >= best:
            best, checkpoint = score, deepcopy(network.state_dict())
    network.load_state_dict(checkpoint)


def preservation_loss(positives: Tensor, negatives: Tensor) -> Tensor:
    """Binary cross-entropy with the two classes balanced, plus a pairwise logistic term."""
    softplus = nn.functional.softplus
    entropy = (softplus(-positives).mean(dim=1) + softplus(negatives).mean(dim=1)) / 2
    return entropy + softplus(_gaps(positives, negatives).neg()).mean(dim=(1, 2))


def margin_loss(positives: Tensor, negatives: Tensor, margin: float) -> Tensor:
    return (margin - _gaps(positives, negatives)).relu().mean(dim=(1, 2))


def _gaps(positives: Tensor, negatives: Tensor) -> Tensor:
    return positives[:, :, None] - negatives[:, None, :]
