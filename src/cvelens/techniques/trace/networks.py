"""TRACE's two trained parts: the preservation model (section 3.2.3) and the scoring head (3.3.1)."""

import msgspec
import torch
from torch import Tensor, nn

from cvelens.techniques.trace.retrieval import FEATURES

STEP_ONE_SCALARS = len(FEATURES) + 3
"""The features, the preservation probability, its share of the pool's, and the reciprocal of its rank."""
_FUSED, _DROPOUT = 64, 0.1


def preservation_model() -> nn.Module:
    """From a candidate's features to the logit that it should stay."""
    return nn.Sequential(
        *_layer(len(FEATURES), 64), *_layer(64, 32), nn.Linear(32, 1), nn.Flatten(start_dim=-2)
    )


class HeadDesign(msgspec.Struct, frozen=True):
    frequency_penalty: float = 0.10
    text: bool = True
    evidence: bool = True
    """Table 7 turns off one of these two."""


class ScoringHead(nn.Module):
    """`contexts` are the parents' vectors, and `frequency` is how often training saw each, from 0 to 1."""

    def __init__(self, contexts: Tensor, frequency: Tensor, design: HeadDesign) -> None:
        super().__init__()
        self.design, self.frequency, self._contexts = design, frequency, contexts
        self.fusion = nn.Sequential(*_layer(4 * contexts.shape[1], 128), *_layer(128, _FUSED))
        self.scorer = nn.Sequential(*_layer(_FUSED + STEP_ONE_SCALARS + 1, 64), nn.Linear(64, 1))

    def forward(self, queries: Tensor, candidates: Tensor, scalars: Tensor) -> Tensor:
        """Records by candidates. The 23rd scalar is the cosine of the query and the candidate."""
        # Unit vectors have tiny entries, and products of those would vanish.
        width = queries.shape[1]
        c = self._contexts[candidates] * width**0.5
        q = (queries * width**0.5)[:, None].expand_as(c)
        product = q * c
        fused = self.fusion(torch.cat([q, c, (q - c).abs(), product], dim=2))
        text = torch.cat([fused, product.mean(dim=2, keepdim=True)], dim=2)
        # An ablation sets a flag to False, which zeroes that part and keeps the layers' sizes.
        inputs = torch.cat([text * self.design.text, scalars * self.design.evidence], dim=2)
        scores: Tensor = self.scorer(inputs)[..., 0]
        return scores - self.design.frequency_penalty * self.frequency[candidates]


def _layer(inputs: int, outputs: int) -> tuple[nn.Module, ...]:
    return nn.Linear(inputs, outputs), nn.ReLU(), nn.Dropout(_DROPOUT)
