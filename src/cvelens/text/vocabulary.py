"""The terms that a model knows, and texts as weighted bags of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cvelens.models.arrays import Floats, Ints, Keys, Mask
from cvelens.models.sparse import SparseRows, as_scipy
from cvelens.text.tokens import TERM_REACH, WORD, Tokens, tokenize

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SLOT_BITS = 21
_UNKNOWN_WORD_WEIGHT = 2.0


@dataclass(frozen=True)
class Bags:
    """A batch of texts, read once for every model that shares the vocabulary."""

    texts: Sequence[str]
    tokens: Tokens
    known: Mask
    """Which of the flattened `tokens.terms` the vocabulary has. Each is an occurrence."""
    looked_up: Ints
    """For each of the flattened terms, its column in the vocabulary. Meaningless where it is not `known`."""
    terms: SparseRows
    """Texts by terms: the weight of each term present, times the text's scale."""
    scale: Floats
    """For each text, 1 over the length of its vector of weights."""
    weights: Floats
    """For each term of the vocabulary."""

    @property
    def matrix(self) -> csr_array:
        """`terms` for training and the papers' engines, which have SciPy."""
        return as_scipy(self.terms)

    @cached_property
    def found(self) -> Ints:
        """The place of each occurrence in the flattened `tokens.terms`."""
        return np.flatnonzero(self.known)

    @cached_property
    def columns(self) -> Ints:
        """The term of each occurrence."""
        return self.looked_up.take(self.found)


class Vocabulary:
    """A hash table from a term's key to its column. A key's slot is its highest bits."""

    def __init__(self, keys: Keys, weights: Floats) -> None:
        self.keys = keys
        self.weights = weights.astype(np.float32)
        self._columns = np.zeros(1 << _SLOT_BITS, np.int32)
        self._columns[_slots(keys)] = np.arange(len(keys))

    def __len__(self) -> int:
        return len(self.keys)

    @staticmethod
    def without_clashes(keys: Keys) -> Ints:
        """Each term needs a slot to itself. Of those that share one, the earliest in `keys` stays."""
        return np.sort(np.unique(_slots(keys), return_index=True)[1])

    def look_up(self, terms: Keys) -> tuple[Ints, Mask]:
        """A column for each term, and whether the vocabulary has the term, without which that is any."""
        columns = self._columns.take(_slots(terms)).astype(np.intp)
        return columns, self.keys.take(columns) == terms

    def count_known_words(self, text: str) -> int:
        _, known = self.look_up(tokenize([text]).terms[:, WORD])
        return int(known.sum())

    def read(self, texts: Sequence[str], tokens: Tokens | None = None) -> Bags:
        """`tokens` are those of the texts, where the caller has them already."""
        tokens = tokens or tokenize(texts)
        looked_up, known = self.look_up(tokens.terms.ravel())

        # A term counts once in a text. With the text in an integer's high bits and the term in its low
        # ones, a single sort brings the repeats together. This is the hottest path of a prediction.
        bits = len(self).bit_length()
        dtype: type[np.integer[Any]] = np.int32 if len(texts) << bits < 1 << 31 else np.int64
        cells = np.repeat(tokens.owner.astype(dtype) << bits, len(TERM_REACH))
        cells = np.add(cells, looked_up, out=cells, casting="unsafe").compress(known)
        cells.sort()
        cells = cells.compress(np.diff(cells, prepend=dtype(-1)) != 0)
        firsts: Ints = np.arange(len(texts) + 1, dtype=dtype) << bits
        bounds = cells.searchsorted(firsts).astype(np.int32)
        present = (cells & ((1 << bits) - 1)).astype(np.int32, copy=False)
        values = self.weights.take(present)

        # Unknown words count towards the length, so that one familiar word does not speak for a whole text.
        unknown = np.bincount(tokens.owner[~known[:: len(TERM_REACH)]], minlength=len(texts))
        squares = np.add.reduceat(np.append(values * values, np.float32(0)), bounds)[:-1]
        lengths = np.sqrt(squares * (np.diff(bounds) > 0) + unknown * _UNKNOWN_WORD_WEIGHT**2)
        scale = (1 / np.maximum(lengths, 1)).astype(np.float32)
        values *= np.repeat(scale, np.diff(bounds))
        terms = SparseRows(values, present, bounds, len(self))
        return Bags(texts, tokens, known, looked_up, terms, scale, self.weights)


def _slots(keys: Keys) -> Ints:
    return (keys >> np.uint64(64 - _SLOT_BITS)).view(np.int64)
