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
    offered: Floats | Mask,
    chances: Floats,
    weights: Floats,
) -> None:
    """Records are drawn by `chances` and count by `weights`. Their candidates are drawn by `offered`."""
    positive, negative = (torch.tensor(offered * side, dtype=torch.float32) for side in (right, ~right))
    drawn = torch.tensor(chances) * positive.any(dim=1) * negative.any(dim=1)
    weight = torch.tensor(weights, dtype=torch.float32)
    optimizer = torch.optim.AdamW(
        network.parameters(), schedule.rate, weight_decay=schedule.decay, fused=True
    )
    slowing = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.1, schedule.steps)
    best, checkpoint = -np.inf, network.state_dict()
    for _ in range(_CHECKS):
        network.train()
        for _ in range(schedule.steps // _CHECKS):
            rows = torch.multinomial(drawn, schedule.batch, replacement=True)
            good = torch.multinomial(positive[rows], schedule.positives, replacement=True)
            bad = torch.multinomial(negative[rows], schedule.negatives, replacement=True)
            optimizer.zero_grad()
            (loss(rows, good, bad) * weight[rows]).mean().backward()  # type: ignore[no-untyped-call]
            optimizer.step()
            slowing.step()
        network.eval()
        if (score := validate()) >= best:
            best, checkpoint = score, deepcopy(network.state_dict())
    network.load_state_dict(checkpoint)


def preservation_loss(good: Tensor, bad: Tensor) -> Tensor:
    """Binary cross-entropy with the two classes balanced, plus a pairwise logistic term."""
    softplus = nn.functional.softplus
    entropy = (softplus(-good).mean(dim=1) + softplus(bad).mean(dim=1)) / 2
    return entropy + softplus(_gaps(good, bad).neg()).mean(dim=(1, 2))


def margin_loss(good: Tensor, bad: Tensor, margin: float) -> Tensor:
    return (margin - _gaps(good, bad)).relu().mean(dim=(1, 2))


def _gaps(good: Tensor, bad: Tensor) -> Tensor:
    return good[:, :, None] - bad[:, None, :]
