"""Examples as tensors, in groups of about one length, so that little time goes to padding."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from cvelens.models.arrays import Ints, Mask
from cvelens.models.encoder_input import EncoderInput, TokenizedText
from cvelens.text.negation import Span
from cvelens.training.careful.example import Example
from cvelens.training.careful.network import HEADS, Minibatch

# Some records do describe several flaws, though none is marked so.
_UNMARKED_WEIGHT = 0.25
_MOST_TEXTS = 32


@dataclass(frozen=True)
class Lesson:
    example: Example
    tokens: TokenizedText


def group_by_length(
    lessons: Sequence[Lesson], tokens: int, random: np.random.Generator
) -> list[list[Lesson]]:
    """Groups of about `tokens` tokens, in random order."""
    lengths = np.array([len(lesson.tokens.ids) + 2 for lesson in lessons])
    groups: list[list[Lesson]] = [[]]
    for row in np.lexsort((random.random(len(lessons)), lengths)):
        if len(groups[-1]) >= min(tokens / lengths[row], _MOST_TEXTS):
            groups.append([])
        groups[-1].append(lessons[row])
    return [groups[place] for place in random.permutation(len(groups))]


def minibatch(lessons: Sequence[Lesson], reader: EncoderInput, columns: dict[str, int]) -> Minibatch:
    count, length = len(lessons), max(len(lesson.tokens.ids) for lesson in lessons) + 2
    tokens, mask = np.zeros((count, length), np.int64), np.zeros((count, length), bool)
    labels = np.zeros((count, len(HEADS), len(columns)), np.float32)
    traits, trait_weights = np.zeros((2, count, 3), np.float32)
    tags, tag_weights = np.zeros((2, count, length, 2), np.float32)
    for row, lesson in enumerate(lessons):
        example, starts = lesson.example, lesson.tokens.spans[:, 0]
        words = slice(1, len(starts) + 1)
        tokens[row, : len(starts) + 2], mask[row, : len(starts) + 2] = reader.framed(lesson.tokens), True
        for head, shares in example.labels.items():
            labels[row, HEADS.index(head), [columns[cwe] for cwe in shares]] = list(shares.values())
        several = len(example.flaws) > 1
        traits[row] = (not example.labels, several, example.from_record)
        trait_weights[row] = (1, _UNMARKED_WEIGHT if example.from_record else 1, 0.3)
        per_token = 1 / np.sqrt(max(len(starts), 1) * 8)
        tags[row, words, 0], tag_weights[row, words, 0] = _within(starts, example.denials), per_token
        tag_weights[row, words, 1] = per_token * trait_weights[row, 1]
        if several:
            later, first = starts >= example.flaws[1][0], starts < example.flaws[0][1]
            tags[row, words, 1], tag_weights[row, words, 1] = later, per_token * (later | first)
    return Minibatch(*map(torch.from_numpy, (tokens, mask, labels, traits, trait_weights, tags, tag_weights)))


def _within(places: Ints, spans: Sequence[Span]) -> Mask:
    inside = np.zeros(len(places), bool)
    for start, end in spans:
        inside |= (start <= places) & (places < end)
    return inside
