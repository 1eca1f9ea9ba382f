"""Every answer that the model could write, as a prefix tree of tokens, so that decoding can stop early."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from cvelens.models.arrays import Floats

_SMOOTHING = 0.1


def answer_tokens(tokenizer: Any, opening: str) -> list[int]:
    """The tokens of an answer's opening as they follow a prompt, the same in training and in decoding."""
    tokens: list[int] = tokenizer.encode(f" {opening}", add_special_tokens=False)
    return tokens


@dataclass
class Branch:
    entries: list[int] = field(default_factory=list)
    """The columns of the entries whose answers start this way."""
    training_counts: list[int] = field(default_factory=list)
    """How often each was the answer in training."""
    children: dict[int, Branch] = field(default_factory=dict)

    @classmethod
    def build(cls, tokenizer: Any, openings: Sequence[str], training_counts: Sequence[int]) -> Branch:
        root = cls()
        for column, (opening, count) in enumerate(zip(openings, training_counts, strict=True)):
            branch = root
            for token in answer_tokens(tokenizer, opening):
                branch = branch.children.setdefault(token, cls())
                branch.entries.append(column)
                branch.training_counts.append(count)
        return root

    @property
    def is_unambiguous(self) -> bool:
        """Whether only one entry's answer starts this way.

        An entry that was not in training must be written in full, as its start may be that of other words.
        """
        return len(self.entries) == 1 and (self.training_counts[0] > 0 or not self.children)

    @cached_property
    def shares(self) -> Floats:
        """How the branch's probability is divided among its entries: by their counts in training."""
        weights = np.array(self.training_counts, np.float32) + _SMOOTHING
        shares: Floats = weights / weights.sum()
        return shares
