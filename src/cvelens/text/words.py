"""A batch's texts as a reader sees them: words between spaces, with their case and punctuation.

The model's tokens are runs of letters and digits, so `use-after-free` is one word and three tokens.
"""

import string
from collections.abc import Sequence

import numpy as np

from cvelens.models.arrays import Ints, Mask, first_of_runs
from cvelens.text.cues import Cue, cues_of
from cvelens.text.tokens import Tokens, joined

# Cues that hold for a word if any of its tokens has them. The rest need a word of one token.
_IN_ANY_TOKEN = Cue.FLAW | Cue.FAULT | Cue.PLATFORM | Cue.LEAD_IN | Cue.BOILERPLATE
_LONG_SPACE = 4


def _one_of(characters: str) -> Mask:
    """A table from each byte to whether it is one of these."""
    return np.isin(np.arange(256), list(characters.encode()))


_UPPER, _LOWER, _DIGIT = map(_one_of, (string.ascii_uppercase, string.ascii_lowercase, string.digits))
# Every character outside ASCII is read as a question mark.
_STOP, _SEPARATOR, _CLOSING = map(_one_of, (".!;:", "-*#|>=?", ")\"'*"))


class Words:
    """Each array has an item for each word of all the texts, end to end."""

    def __init__(self, texts: Sequence[str], tokens: Tokens) -> None:
        self._bytes = np.frombuffer(joined(texts), np.uint8)
        token_cues, pair_cues = cues_of(tokens)
        self.start, self.end = self._spans(tokens, token_cues)
        """Places in the texts laid end to end, as in `Tokens`."""
        self.bounds = np.searchsorted(self.start, tokens.offsets)
        """Text i has the words from bounds[i] up to bounds[i + 1]."""
        self.of_token = self.start.searchsorted(tokens.start, side="right") - 1
        self.token_counts = np.bincount(self.of_token, minlength=len(self))
        self._cues = self._gather_cues(token_cues, pair_cues)

        first_tokens = np.flatnonzero(first_of_runs(self.of_token))
        initials = tokens.start[first_tokens]
        self.capitalised = self.marked(self.of_token[first_tokens[_UPPER.take(self._bytes.take(initials))]])
        third_is_capital = _UPPER.take(self._bytes.take(self.start + 2)) & (self.end - self.start > 2)
        self.is_acronym = self.capitalised & third_is_capital
        self._last = self._bytes.take(self.end - 1)
        self.ends_in_comma = self._last == ord(",")
        self.is_code = self._holding("_/\\=") | self.marked(self._at(self._find("()")))
        self.is_version = self._versions()
        self.is_link = self.marked(self._at(self._find("://")))
        self.starts_sentence = self._sentence_starts()

    def __len__(self) -> int:
        return len(self.start)

    def have(self, cue: Cue) -> Mask:
        """Which words have any of these cues."""
        found: Mask = (self._cues & cue.value) != 0
        return found

    def marked(self, words: Ints) -> Mask:
        """A mask that is true at these words."""
        mask = np.zeros(len(self), bool)
        mask[words] = True
        return mask

    def preceding(self, mask: Mask) -> Mask:
        """For each word, the mask's value at the word before it in its sentence."""
        shifted: Mask = ~self.starts_sentence
        shifted[1:] &= mask[:-1]
        return shifted

    def following(self, mask: Mask) -> Mask:
        """For each word, the mask's value at the word after it in its sentence."""
        shifted = np.zeros_like(mask)
        shifted[:-1] = mask[1:] & ~self.starts_sentence[1:]
        return shifted

    def _spans(self, tokens: Tokens, token_cues: Ints) -> tuple[Ints, Ints]:
        """Words are split at white space, and where a sentence follows a full stop without any."""
        inside = self._bytes > ord(" ")
        edges = np.flatnonzero(inside[1:] != inside[:-1]) + 1
        openers = tokens.start[(token_cues & (Cue.NEVER_FIRST | Cue.LEAD_IN).value) != 0]
        openers = openers[(self._bytes[openers - 1] == ord(".")) & _UPPER[self._bytes[openers]]]
        if len(openers):
            edges = np.insert(edges, np.searchsorted(edges, openers).repeat(2), openers.repeat(2))
        return edges[0::2].copy(), edges[1::2].copy()

    def _gather_cues(self, token_cues: Ints, pair_cues: Ints) -> Ints:
        cues = np.zeros(len(self), np.int32)
        cues[self.of_token] = token_cues
        cues *= self.token_counts == 1
        token_cues = token_cues & _IN_ANY_TOKEN.value | pair_cues
        # A pair starts a clause at its first token only. Its other cues hold for both.
        token_cues[1:] |= pair_cues[:-1] & _IN_ANY_TOKEN.value
        some = np.flatnonzero(token_cues != 0)
        np.bitwise_or.at(cues, self.of_token[some], token_cues[some])
        return cues

    def _versions(self) -> Mask:
        """Words such as `2.4.1`, `v3.x` and `9.8`."""
        dots = self._find(".")
        after = self._bytes[dots + 1]
        dots = dots[_DIGIT[self._bytes[dots - 1]] & (_DIGIT[after] | (after == ord("x")))]
        return self.marked(self._at(dots))

    def _sentence_starts(self) -> Mask:
        """After a full stop or the like, a dash or bullet, an empty line, or a long run of spaces."""
        last, lengths = self._last, self.end - self.start
        ends = _STOP.take(last) | (_SEPARATOR.take(last) & (self.token_counts == 0))
        short = np.flatnonzero(ends & (lengths >= len("e.g.")) & (lengths <= len("(e.g.")) & ~self.is_version)
        ends[short[self._bytes[self.end[short] - len(".g.")] == ord(".")]] = False
        ends[:-1] |= self.start[1:] - self.end[:-1] >= _LONG_SPACE
        ends[self._at(self._find("\n\n"))] = True
        # These end a sentence only before a capital: a line may just be wrapped.
        may_end = (last == ord("?")) | (_CLOSING.take(last) & _STOP.take(self._bytes.take(self.end - 2)))
        starts: Mask = self.capitalised & (self._bytes.take(self.start - 1) == ord("\n"))
        starts[1:] |= ends[:-1] | (may_end[:-1] & self.capitalised[1:])
        starts[self.bounds[self.bounds < len(self)]] = True
        return starts

    def _at(self, places: Ints) -> Ints:
        """The word that each place is in, or follows. Places before the first word are left out."""
        words = np.searchsorted(self.start, places, side="right") - 1
        return words[words >= 0]

    def _find(self, sought: str) -> Ints:
        """The places at which these characters stand."""
        places = np.flatnonzero(self._bytes == ord(sought[0]))
        for step, character in enumerate(sought[1:], 1):
            places = places[self._bytes[places + step] == ord(character)]
        return places

    def _holding(self, characters: str) -> Mask:
        found = np.logical_or.reduce([self._bytes == ord(character) for character in characters])
        return self.marked(self._at(np.flatnonzero(found)))
