"""Words and terms of a whole batch at once, as 64-bit keys.

Nothing here makes a Python object for a word, which is where tokenizers spend their time. Models store
these keys, so a change to them needs a new model format.
"""

import string
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cvelens.models.arrays import Ints, Keys

WORD, STEM, PAIR, STEMS_APART = range(4)
"""The kinds of term. The last is a pair of stems with one word between them."""
TERM_REACH = (0, 0, 1, 2)
"""How many words each kind of term reaches past its first."""

_FOLD = bytes(
    ord(char.lower()) if char in string.ascii_letters else ord("0") if char in string.digits else 0
    for char in map(chr, range(256))
)
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
_LETTER_BITS = np.uint64(0x4040404040404040)
_NUMBER = np.uint64(ord("0"))
_CWE = np.uint64(int.from_bytes(b"cwe", "little"))
_STEM_LETTERS = 5
_STEM_MARK = np.uint64(1 << 60)


@dataclass(frozen=True)
class Tokens:
    """The words of all texts, end to end."""

    owner: Ints
    """The text that each word is in."""
    bounds: Ints
    """Text i has the words from bounds[i] up to bounds[i + 1]."""
    start: Ints
    end: Ints
    """Places in the texts laid end to end, where text i begins at offsets[i]."""
    offsets: Ints
    terms: Keys
    """Words by the kinds in TERM_REACH: the term that starts at each word, or 0."""


def tokenize(texts: Sequence[str]) -> Tokens:
    """Words are runs of ASCII letters and digits, without case. Any run of numbers is one word."""
    raw = joined(texts)
    folded = raw.translate(_FOLD)
    offsets = np.cumsum([0, *map(len, texts)]) + np.arange(1, len(texts) + 2)
    inside = np.frombuffer(folded, np.uint8) != 0
    edges = np.flatnonzero(inside[1:] != inside[:-1]) + 1
    start, end = edges[0::2], edges[1::2]

    # A word's head is its first eight bytes. Folded letters have bit 0x40 set, and digits do not.
    head = _eight_bytes(folded, start) & _FIRST_BYTES.take(end - start, mode="clip")
    number = (head & _LETTER_BITS) == 0
    first_in_text = np.zeros(len(start) + 1, bool)
    first_in_text[np.searchsorted(start, offsets)] = True
    kept = np.flatnonzero(first_in_text[:-1] | ~(number & np.roll(number, 1)))
    start, end, head, number = start[kept], end[kept], head[kept], number[kept]
    bounds = np.searchsorted(start, offsets)
    owner = np.repeat(np.arange(len(texts), dtype=np.int32), np.diff(bounds))
    length = end - start

    head[number] = _NUMBER
    # The digits of `CWE-79` do matter.
    cited = np.flatnonzero((head[:-1] == _CWE) & number[1:] & (owner[:-1] == owner[1:])) + 1
    head[cited] = _eight_bytes(raw, start[cited]) & _FIRST_BYTES.take(length[cited], mode="clip")

    # A word's key is the hash of its head and, if it is longer, of its last eight bytes.
    long = np.flatnonzero((length > 8) & ~number)
    words = _mix(head)
    words[long] = _mix(words[long] + _eight_bytes(folded, end[long] - 8))
    stems = _mix((head & _FIRST_BYTES[_STEM_LETTERS]) + _STEM_MARK)
    terms = np.zeros((len(words), len(TERM_REACH)), np.uint64)
    terms[:, WORD] = words
    terms[:, STEM] = stems * (length >= _STEM_LETTERS)
    terms[:-1, PAIR] = _mix(words[:-1] * np.uint64(31) + words[1:]) * (owner[:-1] == owner[1:])
    terms[:-2, STEMS_APART] = _mix(stems[:-2] * np.uint64(41) + stems[2:]) * (owner[:-2] == owner[2:])
    return Tokens(owner, bounds, start, end, offsets, terms)


def joined(texts: Sequence[str]) -> bytes:
    """The texts between spaces, at one byte a character, so that a place in one is a place in the other."""
    return b" ".join([b"", *[text.encode("ascii", "replace") for text in texts], b" " * 8])


def _eight_bytes(buffer: bytes, places: Ints) -> Keys:
    """The eight bytes from each place on, as one integer."""
    windows: Keys = np.ndarray(len(buffer) - 7, "<u8", buffer, strides=(1,))
    return windows[places]


def _mix(keys: Keys) -> Keys:
    """A multiplicative hash."""
    mixed = keys * np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> np.uint64(32)
    return mixed
