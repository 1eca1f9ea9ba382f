"""What a generator gives, and the generator that asks an OpenAI-compatible endpoint."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from cvelens.llm import Endpoint, Reply
from cvelens.models.arrays import Floats

MOST_TOKENS = 128
_UNKNOWN_PROBABILITY = 0.5


@dataclass
class Generation:
    """What the language model wrote for one description."""

    text: str = ""
    probability: float = 1
    """Of its first line, which identifies the entry."""
    entry: int | None = None
    """The only entry that the text could become, where writing stopped for that reason."""
    alternatives: Floats | float = 0
    """For each entry, the probability of the tokens that led towards it and were not chosen."""


class Generator(Protocol):
    def __call__(self, inputs: Sequence[str]) -> list[Generation]: ...


@dataclass(frozen=True)
class RemoteGenerator:
    endpoint: Endpoint
    instruction: str

    def __call__(self, inputs: Sequence[str]) -> list[Generation]:
        replies = self.endpoint.ask(
            self.instruction, inputs, temperature=0, max_tokens=MOST_TOKENS, logprobs=True
        )
        return [Generation(reply.text.strip(), _probability(reply)) for reply in replies]


def _probability(reply: Reply) -> float:
    if not reply.tokens:
        return _UNKNOWN_PROBABILITY
    line, total = "", 0.0
    for token in reply.tokens:
        line, total = (line + token.token).lstrip(), total + min(token.logprob, 0)
        if "\n" in line:
            break
    return math.exp(total)
