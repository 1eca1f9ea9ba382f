"""Greedy decoding in this process: in batches, and only as far as each answer needs."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from cvelens.models.arrays import Floats
from cvelens.weaknesses.v2w.answer_tree import Branch
from cvelens.weaknesses.v2w.generation import MOST_TOKENS, Generation
from cvelens.weaknesses.v2w.prompts import Wording

_BATCH = 32
_NEGLIGIBLE = 1e-6


@dataclass
class _Draft:
    """One answer while it is being generated. It ends up as a `Generation`."""

    branch: Branch | None
    """Where the text so far stands in the tree of answers. None once it has left the tree."""
    alternatives: Floats
    probability: float = 1
    tokens: list[int] = field(default_factory=list)
    first_line: bool = True

    def extend(self, token: int, piece: str, probabilities: Floats) -> None:
        if self.branch:
            for other, child in self.branch.children.items():
                if other != token and probabilities[other] > _NEGLIGIBLE:
                    self.alternatives[child.entries] += self.probability * probabilities[other] * child.shares
            self.branch = self.branch.children.get(token)
        if self.first_line:
            self.probability *= float(probabilities[token])
            self.first_line = "\n" not in piece
        self.tokens.append(token)

    @property
    def entry(self) -> int | None:
        return self.branch.entries[0] if self.branch and self.branch.is_unambiguous else None


@dataclass(frozen=True)
class LocalGenerator:
    """Without a `tree` it writes every answer to its end, as the paper does."""

    model: Any
    tokenizer: Any
    wording: Wording
    tree: Branch | None
    entries: int
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __call__(self, inputs: Sequence[str]) -> list[Generation]:
        drafts = [_Draft(self.tree, np.zeros(self.entries, np.float32)) for _ in inputs]
        with self._lock, torch.inference_mode():
            prompts = [self.tokenizer.encode(self.wording.prompt(input)) for input in inputs]
            order = sorted(range(len(prompts)), key=lambda row: len(prompts[row]))
            for start in range(0, len(order), _BATCH):
                rows = order[start : start + _BATCH]
                self._write([prompts[row] for row in rows], [drafts[row] for row in rows])
            texts = [self.tokenizer.decode(draft.tokens, skip_special_tokens=True) for draft in drafts]
        return [
            Generation(text.strip(), draft.probability, draft.entry, draft.alternatives)
            for text, draft in zip(texts, drafts, strict=True)
        ]

    def _write(self, prompts: list[list[int]], drafts: list[_Draft]) -> None:
        rows = [torch.tensor(prompt, device=self.model.device) for prompt in prompts]
        tokens = pad_sequence(rows, batch_first=True, padding_side="left")
        mask = pad_sequence(list(map(torch.ones_like, rows)), batch_first=True, padding_side="left")
        cache = None
        for _ in range(MOST_TOKENS):
            step = self.model(
                input_ids=tokens,
                attention_mask=mask,
                position_ids=(mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :],
                cache=cache,
                use_cache=True,
                logits_to_keep=1,
            )
            probabilities, cache = step.logits[:, -1].float().softmax(1).cpu().numpy(), step.cache
            unfinished = []
            for row, (draft, token) in enumerate(zip(drafts, probabilities.argmax(1).tolist(), strict=True)):
                draft.extend(token, self.tokenizer.decode([token]), probabilities[row])
                if draft.entry is None and token != self.tokenizer.eos_token_id:
                    unfinished.append(row)
            if not unfinished:
                return
            if len(unfinished) < len(drafts):
                cache.batch_select_indices(mask.new_tensor(unfinished))
                drafts, mask = [drafts[row] for row in unfinished], mask[unfinished]
            tokens = mask.new_tensor([draft.tokens[-1:] for draft in drafts])
            mask = torch.cat([mask, torch.ones_like(tokens)], dim=1)
