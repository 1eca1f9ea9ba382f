"""From a text to the tokens that the sentence encoder reads.

The encoder's time grows with every token, so version numbers, hashes and the tails of long identifiers
are left out, and of a long text only the sentences that say most about a flaw are kept.
"""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from cvelens.models.arrays import Floats, Ints

if TYPE_CHECKING:
    from tokenizers import Tokenizer

MAX_CHARACTERS = 30_000
_PIECES_PER_WORD = 3
_LONGEST_SENTENCE = 36
_OPENING_BONUS = 1.3
_NOISE = re.compile(
    r"""
    \bCVE-\d+-\d+
    | \b(?!169\.254\.|127\.0\.0\.1)(?<![\d.]\.)v?\d+(?:\.\w[\w-]*)+   # a version, but no telling address
    | \b(?:0x)?(?=[a-f]*\d)[\da-f]{7,}\b | \b0x[\da-f]+ | (?<!CWE-)\b\d{4,}\b
    | https?://
    | (?<=\w)[-./](?=\w) | (?<!\.)/
    | [_"`*()\[\]|\#\u2010-\u2018\u201c\u201d] | (?<!\w)' | '(?!\w) | ([-=+~^])\1{2,}
    """,
    re.IGNORECASE | re.VERBOSE,
)
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|\n\s*|(?<=[a-z]{2}\.)(?=[A-Z][a-z]+ )")


@dataclass(frozen=True)
class TokenizedText:
    ids: Ints
    spans: Ints
    """For each token, where it starts and ends in the text."""


def without_noise(text: str) -> str:
    """The text with spaces in place of what says nothing of a flaw. Every other character keeps its place."""
    # Lone surrogates, which the tokenizer refuses, become question marks.
    text = text[:MAX_CHARACTERS].encode("utf-8", "replace").decode().replace("\u2019", "'")
    return _NOISE.sub(lambda noise: " " * len(noise[0]), text)


@dataclass(frozen=True)
class EncoderInput:
    tokenizer: Tokenizer
    salience: Floats
    """For each token of the vocabulary, how much it says about which flaw is meant."""

    def read(self, text: str, max_tokens: int) -> TokenizedText:
        """At most `max_tokens` tokens in the text's order, without the marks of start and end."""
        encoding = self.tokenizer.encode(without_noise(text), add_special_tokens=False)
        ids = np.array(encoding.ids, np.int64)
        spans = np.array(encoding.offsets, np.int64).reshape(-1, 2)
        words = np.array(encoding.word_ids, np.int64)
        piece_of_word = np.arange(len(ids)) - np.searchsorted(words, words)
        # A list of versions leaves a row of commas behind.
        repeated = (ids == np.roll(ids, 1)) & (ids == self.tokenizer.token_to_id(","))
        kept = np.flatnonzero((piece_of_word < _PIECES_PER_WORD) & ~repeated)
        if len(kept) > max_tokens:
            kept = kept[self._most_salient(text, ids[kept], spans[kept, 0], max_tokens)]
        return TokenizedText(ids[kept], spans[kept])

    def framed(self, text: TokenizedText) -> Ints:
        """The ids between the marks of start and end, as the encoder takes them."""
        start, end = map(self.tokenizer.token_to_id, ("[CLS]", "[SEP]"))
        return np.array([start, *text.ids.tolist(), end], np.int64)

    def _most_salient(self, text: str, ids: Ints, starts: Ints, max_tokens: int) -> Ints:
        """The places of the tokens of the most salient sentences that fit."""
        breaks = [found.end() for found in _SENTENCE_BREAK.finditer(text, 0, MAX_CHARACTERS)]
        bounds = sorted({0, *np.searchsorted(starts, breaks).tolist(), len(ids)})
        sentences = [
            part
            for first, end in pairwise(bounds)
            for part in np.array_split(np.arange(first, end), -(-(end - first) // _LONGEST_SENTENCE))
        ]
        scores = np.array([self._salience_of(ids[sentence]) for sentence in sentences])
        scores[0] *= _OPENING_BONUS
        chosen, seen, room = [], set(), max_tokens
        for sentence in (sentences[place] for place in np.argsort(-scores, kind="stable")):
            wording = ids[sentence].tobytes()
            if len(sentence) <= room and wording not in seen:
                chosen.append(sentence)
                seen.add(wording)
                room -= len(sentence)
        return np.sort(np.concatenate(chosen)) if chosen else np.arange(max_tokens)

    def _salience_of(self, sentence: Ints) -> float:
        distinct = self.salience[list(set(sentence.tolist()))]
        return float(distinct @ distinct / np.sqrt(len(sentence) + 8))
