"""The sentence encoder in torch, with its outputs and its loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cvelens.knowledge import Knowledge, Relation
from cvelens.training.careful.example import Head
from cvelens.weaknesses.careful.model import COSINE_SCALE
from cvelens.weaknesses.lexicon import lineage

HEADS = tuple(Head)
_FAMILY_WEIGHT = 0.25
_TRAIT_WEIGHT, _TAG_WEIGHT = 1.2, 2.0
# The layers on top start from nothing, so their values are scaled up to let them move far enough.
_BIAS_GAIN = 4.0


@dataclass(frozen=True)
class Minibatch:
    """Texts of about one length. A weight of zero marks what is not known."""

    tokens: Tensor
    mask: Tensor
    labels: Tensor
    """Texts by heads by entries."""
    traits: Tensor
    """Texts by: describes no flaw, describes several, reads like a CVE record."""
    trait_weights: Tensor
    tags: Tensor
    """Texts by tokens by: is in a denial, comes after the first flaw's passage."""
    tag_weights: Tensor


class EncoderNetwork(nn.Module):
    def __init__(self, transformer: Any, knowledge: Knowledge, ids: Sequence[str]) -> None:
        super().__init__()
        width = transformer.config.hidden_size
        self.transformer = transformer
        self.attention = nn.Parameter(torch.zeros(width))
        self.traits, self.tags = nn.Linear(width, 3), nn.Linear(width, 2)
        self.definitions = nn.Buffer(torch.zeros(len(ids), width))
        self.own = nn.Parameter(torch.zeros(len(ids), width))
        self.inherited = nn.Parameter(torch.zeros(len(ids), width))
        self.bias = nn.Parameter(torch.zeros(len(ids)))
        self.head_turns = nn.Parameter(torch.zeros(len(HEADS), width, width))
        self.head_biases = nn.Parameter(torch.zeros(len(HEADS), len(ids)))
        self.lineage = torch.from_numpy(lineage(knowledge, ids, ids)).to_sparse()
        self.families = _families(knowledge, ids).to_sparse()
        with torch.no_grad():
            self.tags.bias.fill_(-3)

    def forward(self, tokens: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """Each text's unit vector, the logits of its traits, and those of its tokens' tags."""
        return self.read_word_vectors(self.transformer.embeddings.word_embeddings(tokens), mask)

    def read_word_vectors(self, words: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        hidden = self.transformer.embeddings(inputs_embeds=words)
        padding = None if mask is None else torch.where(mask, 0.0, -1e4)
        for layer in self.transformer.encoder.layer:
            hidden = layer(hidden, None if padding is None else padding[:, None, None, :])
        importance = (hidden * self.attention).sum(dim=2)
        shares = (importance if padding is None else importance + padding).softmax(dim=1)
        pooled = (shares[:, None, :] @ hidden)[:, 0]
        return functional.normalize(pooled, dim=1), self.traits(pooled), self.tags(hidden)

    def entries(self) -> Tensor:
        """Each entry's encoded definition, plus what it inherits from its ancestors and what its CVEs add."""
        vectors = self.definitions + torch.sparse.mm(self.lineage, self.inherited) + self.own
        return COSINE_SCALE * functional.normalize(vectors, dim=1)

    def output_layer(self, head: Head) -> tuple[Tensor, Tensor]:
        """The entries' vectors and biases under one way of labelling."""
        entries, place = self.entries(), HEADS.index(head)
        return entries + entries @ self.head_turns[place].T, self._biases()[place]

    @torch.no_grad()
    def start_from(self, definitions: Tensor, label_counts: Tensor) -> None:
        """Place each entry at its encoded definition, and give each head its labels' frequencies."""
        self.definitions.copy_(functional.normalize(definitions - definitions.mean(dim=0), dim=1))
        log_counts = (label_counts + 1).log()
        self.head_biases.copy_(0.6 * (log_counts - log_counts.mean(dim=1, keepdim=True)) / _BIAS_GAIN)

    def loss(self, batch: Minibatch) -> Tensor:
        vectors, traits, tags = self(batch.tokens, batch.mask)
        rows, heads = batch.labels.sum(dim=2).nonzero(as_tuple=True)
        turned = vectors + torch.einsum("tw,hwv->htv", vectors, self.head_turns)
        log_shares = (turned[heads, rows] @ self.entries().T + self._biases()[heads]).log_softmax(dim=1)
        family_shares = torch.sparse.mm(self.families, log_shares.exp().T).T
        log_likelihood = log_shares + _FAMILY_WEIGHT * (family_shares + 1e-9).log()
        binary_loss = functional.binary_cross_entropy_with_logits
        total: Tensor = (
            -(batch.labels[rows, heads] * log_likelihood).sum()
            + _TRAIT_WEIGHT * binary_loss(traits, batch.traits, batch.trait_weights, reduction="sum")
            + _TAG_WEIGHT * binary_loss(tags, batch.tags, batch.tag_weights, reduction="sum")
        )
        return total

    def _biases(self) -> Tensor:
        return _BIAS_GAIN * (self.bias + self.head_biases)


def _families(knowledge: Knowledge, ids: Sequence[str]) -> Tensor:
    """Entries by entries: 1 for the entry itself, its parents and its children. A near miss costs less."""
    columns = {cwe: column for column, cwe in enumerate(ids)}
    families = np.eye(len(ids), dtype=np.float32)
    for child in ids:
        for parent in filter(columns.__contains__, knowledge.targets(child, Relation.CHILD_OF)):
            families[columns[child], columns[parent]] = families[columns[parent], columns[child]] = 1
    return torch.from_numpy(families)
