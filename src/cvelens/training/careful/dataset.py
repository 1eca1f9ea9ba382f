"""The encoder's training texts as arrays, and the minibatches that are drawn from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from cvelens.models.arrays import Floats

UNKNOWN = -1
"""In `traits`, `tags` and `cvss`."""
_TEXTS_SORTED_TOGETHER = 50_000


@dataclass(frozen=True)
class Texts[Array]:
    """A row for each text. Rows of tokens are padded with 0."""

    tokens: Array
    tags: Array
    """Texts by tokens by: is in a denial, comes after the first flaw's passage."""
    traits: Array
    """Texts by: describes no flaw, describes several, reads like a CVE record."""
    label_cells: Array
    """Each right answer, as its place in a matrix of heads by entries."""
    label_weights: Array
    cvss: Array
    """For each base metric, the place of its value among all metrics' values."""


@dataclass(frozen=True)
class Dataset:
    texts: Texts[NDArray[Any]]
    frequencies: Floats
    """How often to draw each text, beside the others."""
    definitions: NDArray[np.int16]
    """The tokens of each entry's name and definition."""
    lineage: Floats
    """Entries by entries: the weight of each ancestor in an entry's vector."""
    families: Floats
    """Entries by entries: 1 for the entry itself, its parents and its children."""
    mask_token: int

    def draw(self, count: int, step_tokens: int, seed: int) -> list[NDArray[np.intp]]:
        """The rows of each step. They are of about one length, so that little time goes to padding."""
        random = np.random.default_rng(seed)
        expected = self.frequencies * count / float(self.frequencies.sum())
        # Rounding at random repeats a text only where it is due more than once.
        times = np.floor(expected + random.random(len(expected))).astype(int)
        rows = random.permutation(np.repeat(np.arange(len(times)), times))
        lengths, steps = (self.texts.tokens > 0).sum(axis=1), []
        for part in np.array_split(rows, -(-len(rows) // _TEXTS_SORTED_TOGETHER)):
            part = part[np.argsort(lengths[part], kind="stable")]
            step_of_row = np.cumsum(lengths[part]) // step_tokens
            groups = np.split(part, np.flatnonzero(np.diff(step_of_row)) + 1)
            steps += [groups[place] for place in random.permutation(len(groups))]
        return steps

    def minibatch(self, rows: NDArray[np.intp]) -> Texts[Tensor]:
        """Of rows in order of length."""
        texts = self.texts
        longest = np.count_nonzero(texts.tokens[rows[-1]])
        return Texts(
            torch.from_numpy(texts.tokens[rows, :longest]).long(),
            torch.from_numpy(texts.tags[rows, :longest]).float(),
            torch.from_numpy(texts.traits[rows]).float(),
            torch.from_numpy(texts.label_cells[rows]).long(),
            torch.from_numpy(texts.label_weights[rows]).float(),
            torch.from_numpy(texts.cvss[rows]).long(),
        )
