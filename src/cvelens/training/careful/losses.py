"""What the encoder learns from: the labels, hidden tokens and a teacher. Each loss is a sum over texts."""

import torch
from torch import Tensor
from torch.nn import functional

from cvelens.models.encoder import CVSS_VALUES
from cvelens.training.careful.dataset import UNKNOWN, Texts
from cvelens.training.careful.network import EncoderNetwork, Outputs

# Counts an entry's parents and children as right, so that a near miss costs less.
_FAMILY_WEIGHT = 0.25
_TRAIT_WEIGHTS = (1.0, 2.0, 0.3)
_TAG_WEIGHT, _CVSS_WEIGHT = 0.8, 0.25
_HIDDEN_WEIGHT, _TEMPERATURE = 2.0, 2.0


def label_loss(outputs: Outputs, entry_logits: Tensor, batch: Texts[Tensor], families: Tensor) -> Tensor:
    labels = torch.zeros_like(entry_logits).flatten(1).scatter_add_(1, batch.label_cells, batch.label_weights)
    log_shares = entry_logits.log_softmax(dim=2)
    log_family_shares = (log_shares.exp() @ families + 1e-9).log()
    weaknesses = -(labels * (log_shares + _FAMILY_WEIGHT * log_family_shares).flatten(1)).sum()
    cvss = -(_cvss_log_shares(outputs).gather(1, batch.cvss.clamp(min=0)) * (batch.cvss != UNKNOWN)).sum()
    return weaknesses + _CVSS_WEIGHT * cvss + _marks_loss(outputs, batch.traits, batch.tags, batch.tokens > 0)


def masked_token_loss(outputs: Outputs, network: EncoderNetwork, places: Tensor, tokens: Tensor) -> Tensor:
    """How badly the hidden `tokens`, at these places of the flattened batch, are guessed."""
    logits = network.to_word(outputs.hidden.flatten(0, 1)[places]) @ network.word_vectors.T
    return functional.cross_entropy(logits, tokens, reduction="sum")


def imitation_loss(
    outputs: Outputs, entry_logits: Tensor, taught: Outputs, taught_logits: Tensor, is_token: Tensor
) -> Tensor:
    """How far the student's outputs and token vectors are from the teacher's."""
    has_flaw = (-taught.traits[:, 0]).sigmoid()
    taught_shares = (taught_logits / _TEMPERATURE).softmax(dim=2)
    surprise = -(taught_shares * (entry_logits / _TEMPERATURE).log_softmax(dim=2)).sum(dim=2).mean(dim=1)
    cvss = -(_cvss_log_shares(taught).exp() * _cvss_log_shares(outputs)).sum()
    distances = (1 - functional.cosine_similarity(outputs.hidden, taught.hidden, dim=2)) * is_token
    return (
        _TEMPERATURE**2 * (has_flaw * surprise).sum()
        + _CVSS_WEIGHT * cvss
        + _marks_loss(outputs, taught.traits.float().sigmoid(), taught.tags.float().sigmoid(), is_token)
        + _HIDDEN_WEIGHT * (distances.sum(dim=1) / is_token.sum(dim=1)).sum()
    )


def _marks_loss(outputs: Outputs, traits: Tensor, tags: Tensor, is_token: Tensor) -> Tensor:
    """Of a text's traits and its tokens' tags. A long text's tags count for more, but not in proportion."""
    of_traits = _binary_loss(outputs.traits, traits).sum(dim=0)
    of_tags = (_binary_loss(outputs.tags, tags).sum(dim=2) * is_token).sum(dim=1) / is_token.sum(dim=1).sqrt()
    weighted = (weight * loss for weight, loss in zip(_TRAIT_WEIGHTS, of_traits, strict=True))
    return sum(weighted, _TAG_WEIGHT * of_tags.sum())


def _binary_loss(logits: Tensor, targets: Tensor) -> Tensor:
    losses = functional.binary_cross_entropy_with_logits(
        logits.float(), targets.clamp(min=0), reduction="none"
    )
    return losses * (targets != UNKNOWN)


def _cvss_log_shares(outputs: Outputs) -> Tensor:
    metrics = torch.split(outputs.cvss.float(), [len(values) for values in CVSS_VALUES.values()], dim=1)
    return torch.cat([metric.log_softmax(dim=1) for metric in metrics], dim=1)
