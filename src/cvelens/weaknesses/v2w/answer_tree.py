"""Every answer that the model could write, as a tree of tokens. It tells when only one is left."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from cvelens.models.arrays import Floats

_UNTAUGHT = 0.1


def answer_tokens(tokenizer: Any, opening: str) -> list[int]:
    """As they follow a prompt, in training and in decoding."""
    tokens: list[int] = tokenizer.encode(f" {opening}", add_special_tokens=False)
    return tokens


@dataclass
class Branch:
    entries: list[int] = field(default_factory=list)
    """The columns of the entries whose answers start this way."""
    taught: list[int] = field(default_factory=list)
    """How often each was the answer in training."""
    onward: dict[int, "Branch"] = field(default_factory=dict)

    @classmethod
    def grow(cls, tokenizer: Any, openings: Sequence[str], taught: Sequence[int]) -> "Branch":
        root = cls()
        for column, (opening, count) in enumerate(zip(openings, taught, strict=True)):
            branch = root
            for token in answer_tokens(tokenizer, opening):
                branch = branch.onward.setdefault(token, cls())
                branch.entries.append(column)
                branch.taught.append(count)
        return root

    @property
    def settled(self) -> bool:
        """An answer that was never taught must be written out: its start may be that of other words."""
        return len(self.entries) == 1 and (self.taught[0] > 0 or not self.onward)

    @cached_property
    def shares(self) -> Floats:
        weights = np.array(self.taught, np.float32) + _UNTAUGHT
        shares: Floats = weights / weights.sum()
        return shares
