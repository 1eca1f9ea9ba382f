"""Finding the flaws that a text names outright, such as "zip slip" or "prompt injection"."""

import re
from collections.abc import Mapping, Sequence
from itertools import accumulate

import msgspec
import numpy as np

from cvelens.models.arrays import Floats

_WORD = re.compile(r"[a-z0-9]+")


class FlawName(msgspec.Struct, frozen=True, array_like=True):
    words: str
    """As `words_of` gives them, joined by spaces."""
    entries: tuple[str, ...]
    """The entry that it means, then any that an analyst might also choose."""
    reliability: float
    """The share of the texts with this name whose label is one of the entries, or a close relative."""


def words_of(text: str) -> list[str]:
    """Without case, punctuation or plurals."""
    return [word.removesuffix("s") if len(word) > 4 else word for word in _WORD.findall(text.lower())]


class FlawNames:
    def __init__(self, names: Sequence[FlawName], columns: Mapping[str, int]) -> None:
        self._columns = columns
        self._by_words = {name.words: name for name in names if name.entries[0] in columns}
        self._beginnings = {
            beginning for words in self._by_words for beginning in accumulate(words.split(), "{} {}".format)
        }

    def find(self, text: str) -> list[FlawName]:
        """The names in the text. Of those that begin at one word the longest counts, and none inside it."""
        words, found, read_to = words_of(text), [], 0
        for first, phrase in enumerate(words):
            if first < read_to:
                continue
            end, longest = first + 1, None
            while phrase in self._beginnings:
                if phrase in self._by_words:
                    longest, read_to = self._by_words[phrase], end
                if end == len(words):
                    break
                phrase, end = f"{phrase} {words[end]}", end + 1
            if longest:
                found.append(longest)
        return found

    def strengths(self, texts: Sequence[str]) -> Floats:
        """Texts by entries: the reliability of the entry's best name in the text, or 0."""
        strengths = np.zeros((len(texts), len(self._columns)), np.float32)
        for row, text in enumerate(texts):
            for name in self.find(text):
                for rank, cwe in enumerate(filter(self._columns.__contains__, name.entries)):
                    cell = row, self._columns[cwe]
                    strengths[cell] = max(float(strengths[cell]), name.reliability / (rank + 1))
        return strengths
