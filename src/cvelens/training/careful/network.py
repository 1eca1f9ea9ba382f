"""The sentence encoder in torch: a transformer, and the outputs on top of it."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cvelens.domain.cvss import CVSS_VALUES
from cvelens.models.encoder import COSINE_SCALE
from cvelens.training.careful.dataset import Dataset
from cvelens.training.careful.example import Head

# The biases start from the labels' frequencies and must move far, so their values are scaled up.
_BIAS_GAIN = 4.0
_FREQUENCY_SHARE = 0.6


class Outputs(NamedTuple):
    vectors: Tensor
    """Each text's unit vector, to compare with the entries'."""
    traits: Tensor
    tags: Tensor
    cvss: Tensor
    """Like `traits` and `tags`, logits."""


class EncoderNetwork(nn.Module):
    def __init__(self, transformer: Any, dataset: Dataset) -> None:
        super().__init__()
        width, entries = transformer.config.hidden_size, len(dataset.definitions)
        self.transformer = transformer
        # The weakness, the traits and the severity each attend to tokens of their own.
        self.attention = nn.Parameter(torch.zeros(3, width))
        self.traits, self.tags = nn.Linear(width, 3), nn.Linear(width, 2)
        self.cvss = nn.Linear(width, sum(map(len, CVSS_VALUES.values())))
        self.definitions = nn.Buffer(torch.zeros(entries, width))
        self.lineage = nn.Buffer(torch.from_numpy(dataset.lineage), persistent=False)
        self.own = nn.Parameter(torch.zeros(entries, width))
        self.inherited = nn.Parameter(torch.zeros(entries, width))
        self.bias = nn.Parameter(torch.zeros(entries))
        self.head_turns = nn.Parameter(torch.zeros(len(Head), width, width))
        self.head_biases = nn.Parameter(torch.zeros(len(Head), entries))

    @property
    def word_vectors(self) -> Tensor:
        weight: Tensor = self.transformer.embeddings.word_embeddings.weight
        return weight

    def forward(self, tokens: Tensor) -> Outputs:
        padding = torch.where(tokens > 0, 0.0, -1e4)
        return self.read(functional.embedding(tokens, self.word_vectors), padding)

    def read(self, words: Tensor, padding: Tensor | None = None) -> Outputs:
        """From texts by tokens by word vectors. `padding` is added to the tokens' attention scores."""
        hidden = self.transformer.embeddings(inputs_embeds=words)
        for layer in self.transformer.encoder.layer:
            hidden = layer(hidden, None if padding is None else padding[:, None, None, :])
        importance = self.attention @ hidden.transpose(1, 2)
        shares = (importance if padding is None else importance + padding[:, None]).softmax(dim=2)
        weakness, traits, severity = (shares @ hidden).unbind(dim=1)
        vectors = functional.normalize(weakness, dim=1)
        return Outputs(vectors, self.traits(traits), self.tags(hidden), self.cvss(severity))

    def output_layers(self) -> tuple[Tensor, Tensor]:
        """For each head, the entries' vectors and their biases.

        An entry's vector is its encoded definition, plus what its ancestors and its own CVEs add.
        """
        entries = self.definitions + self.lineage @ self.inherited + self.own
        entries = COSINE_SCALE * functional.normalize(entries, dim=1)
        return entries + entries @ self.head_turns, _BIAS_GAIN * (self.bias + self.head_biases)

    def entry_logits(self, vectors: Tensor) -> Tensor:
        """Texts by heads by entries."""
        entries, biases = self.output_layers()
        return torch.einsum("tw,hew->the", vectors, entries) + biases

    @torch.no_grad()
    def start_from(self, dataset: Dataset) -> None:
        """Place each entry at its encoded definition, and give each head its labels' frequencies."""
        definitions = self.encoded_definitions(dataset)
        self.definitions.copy_(functional.normalize(definitions - definitions.mean(dim=0), dim=1))
        cells, weights = map(torch.from_numpy, (dataset.texts.label_cells, dataset.texts.label_weights))
        counts = torch.bincount(cells.ravel().long(), weights.ravel().float(), self.head_biases.numel())
        log_counts = (counts.reshape(self.head_biases.shape) + 1).log()
        self.head_biases.copy_(
            _FREQUENCY_SHARE * (log_counts - log_counts.mean(dim=1, keepdim=True)) / _BIAS_GAIN
        )

    @torch.no_grad()
    def encoded_definitions(self, dataset: Dataset) -> Tensor:
        tokens = torch.from_numpy(dataset.definitions).long()
        return torch.cat([self.eval()(part).vectors for part in torch.split(tokens, 64)])
