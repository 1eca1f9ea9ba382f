"""Pairs as batches of tokens, with the weight of each token in the loss."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import torch
from torch.nn.utils.rnn import pad_sequence

from cvelens.knowledge import Knowledge
from cvelens.training.v2w.pairs import balanced
from cvelens.training.v2w.recipe import V2wRecipe
from cvelens.weaknesses.v2w.answer_tree import answer_tokens

_SORTED_TOGETHER = 64


@dataclass(frozen=True)
class Example:
    cwe: str
    tokens: list[int]
    weights: list[float]
    """Zero on the prompt: only the answer is learned."""


def tokenized(
    rows: pl.DataFrame, knowledge: Knowledge, tokenizer: Any, recipe: V2wRecipe, seed: int
) -> list[Example]:
    """The pairs as tokens, as many as the recipe's budget allows."""
    wording, examples, spent = recipe.wording, [], 0
    seen: Counter[str] = Counter()
    rows = balanced(rows, seed) if recipe.tokens else rows
    for description, cwe in rows.select("description", "cwe").iter_rows():
        tokens = tokenizer.encode(wording.prompt(wording.input(description, knowledge[cwe].name)))
        opening, rest = wording.answer(knowledge, cwe)
        answer = answer_tokens(tokenizer, opening)
        weights = [0.0] * len(tokens) + [1.0] * len(answer)
        seen[cwe] += 1
        # The definition follows in a share `recipe.defined` of each entry's answers, evenly spaced.
        if not rest or int(seen[cwe] * recipe.defined) > int((seen[cwe] - 1) * recipe.defined):
            ending = [*tokenizer.encode(rest, add_special_tokens=False), tokenizer.eos_token_id]
            answer += ending
            weights += [recipe.definition_weight if rest else 1.0] * len(ending)
        examples.append(Example(cwe, tokens + answer, weights))
        spent += len(weights)
        if recipe.tokens and spent >= recipe.tokens:
            break
    return examples


def batches(examples: list[Example], size: int, seed: int) -> list[dict[str, torch.Tensor]]:
    """Batches of examples of similar length, to save padding. A batch's weights sum to 1 on average."""
    shuffled = [examples[place] for place in np.random.default_rng(seed).permutation(len(examples))]
    groups = []
    for start in range(0, len(shuffled), size * _SORTED_TOGETHER):
        alike = sorted(shuffled[start : start + size * _SORTED_TOGETHER], key=lambda one: len(one.tokens))
        groups += [alike[first : first + size] for first in range(0, len(alike), size)]
    scale = len(groups) / sum(sum(example.weights) for example in examples)
    return [
        {
            "input_ids": pad_sequence([torch.tensor(one.tokens) for one in group], batch_first=True),
            "weights": pad_sequence([torch.tensor(one.weights) for one in group], batch_first=True) * scale,
        }
        for group in groups
    ]
