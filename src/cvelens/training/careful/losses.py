"""The encoder's loss: of the weakness, the CVSS metrics, the text's traits and its tokens' tags."""

import torch
from torch import Tensor
from torch.nn import functional

from cvelens.domain.cvss import CVSS_VALUES
from cvelens.training.careful.dataset import UNKNOWN, Texts
from cvelens.training.careful.network import Outputs

# Counts an entry's parents and children as right, so that a near miss costs less.
_FAMILY_WEIGHT = 0.25
_TRAIT_WEIGHTS = torch.tensor([1.0, 2.0, 0.3])
_TAG_WEIGHT, _CVSS_WEIGHT = 0.8, 0.25


def loss_of(outputs: Outputs, entry_logits: Tensor, batch: Texts[Tensor], families: Tensor) -> Tensor:
    """Summed over the texts."""
    labels = torch.zeros_like(entry_logits).flatten(1).scatter_add_(1, batch.label_cells, batch.label_weights)
    log_shares = entry_logits.log_softmax(dim=2)
    log_family_shares = (log_shares.exp() @ families + 1e-9).log()
    weaknesses = -(labels * (log_shares + _FAMILY_WEIGHT * log_family_shares).flatten(1)).sum()

    metrics = torch.split(outputs.cvss, [len(values) for values in CVSS_VALUES.values()], dim=1)
    of_values = torch.cat([metric.log_softmax(dim=1) for metric in metrics], dim=1)
    cvss = -(of_values.gather(1, batch.cvss.clamp(min=0)) * (batch.cvss != UNKNOWN)).sum()

    traits = (_binary_loss(outputs.traits, batch.traits) * _TRAIT_WEIGHTS).sum()
    # A long text's tags count for more than a short one's, but not in proportion.
    is_token = batch.tokens > 0
    tags = (_binary_loss(outputs.tags, batch.tags).sum(dim=2) * is_token).sum(dim=1) / is_token.sum(
        dim=1
    ).sqrt()
    return weaknesses + _CVSS_WEIGHT * cvss + traits + _TAG_WEIGHT * tags.sum()


def _binary_loss(logits: Tensor, targets: Tensor) -> Tensor:
    losses = functional.binary_cross_entropy_with_logits(logits, targets.clamp(min=0), reduction="none")
    return losses * (targets != UNKNOWN)
