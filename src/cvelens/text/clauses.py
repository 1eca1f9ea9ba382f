"""Cutting texts into clauses short enough to quote, and trimming product names from their ends."""

import numpy as np

from cvelens.models.arrays import Ints, Mask, first_of_runs
from cvelens.text.cues import Cue
from cvelens.text.words import Words

_MOST_WORDS, _MOST_CHARACTERS = 25, 300
# An optional break needs this many words on both sides.
_LEAST_PART = 4
# A clause that is too long is cut at the first joint in each further block of this many words.
_BLOCK = 14


class Clauses:
    """The clauses of all the texts, end to end. `name` marks the words that name a product."""

    def __init__(self, words: Words, name: Mask) -> None:
        starts = _clause_starts(words, name)
        self._words, bounds = words, _bounds(starts)
        self.of_word = starts.cumsum(dtype=np.int32) - 1
        counts = np.diff(np.searchsorted(bounds, words.bounds))
        self.owner = np.repeat(np.arange(len(counts)), counts)
        """The text that each clause is in."""

        first, last = _trimmed(words, name, bounds)
        self.spans = words.start.take(first, mode="clip"), words.end.take(last)
        """Where the part to quote starts and ends, in the texts laid end to end."""
        self.lengths = np.maximum(last - first + 1, 0)
        """How many words that part has."""
        quotable = (self.lengths > 1) | ((self.lengths == 1) & words.have(Cue.FLAW).take(last))
        quotable &= ~self.have(Cue.BOILERPLATE) & (self.spans[1] - self.spans[0] <= _MOST_CHARACTERS)
        self.quotable: Mask = quotable
        # Counting each start up and each end down leaves 1 at the words between them.
        edges = np.zeros(len(words) + 1, np.int8)
        edges[first[quotable]] = 1
        edges[last[quotable] + 1] -= 1
        self.quoted: Mask = edges[:-1].cumsum(dtype=np.int8) > 0
        """Which words a quote of their clause would hold."""

    def __len__(self) -> int:
        return len(self.owner)

    def have(self, cue: Cue) -> Mask:
        """Which clauses hold a word with any of these cues."""
        found = np.zeros(len(self), bool)
        found[self.of_word[self._words.have(cue)]] = True
        return found


def _clause_starts(words: Words, name: Mask) -> Mask:
    """Which words start a clause. A version, link or lead-in is a clause of its own, and never quoted."""
    apart = words.is_version | words.is_link | words.have(Cue.LEAD_IN)
    starts = words.starts_sentence | words.have(Cue.STARTS_CLAUSE) | apart | words.preceding(apart)
    starts |= words.have(Cue.LOCATES) & words.following(
        name | (words.have(Cue.ARTICLE) & words.following(name))
    )

    optional = (words.have(Cue.MAY_START_CLAUSE) | words.preceding(words.ends_in_comma)) & ~starts
    # Of `which could lead` or `could allow`, only the first word starts the clause.
    optional &= ~words.preceding(words.have(Cue.MAY_START_CLAUSE | Cue.STARTS_CLAUSE))
    candidates = _bounds(starts | optional)
    long_enough = candidates[1:] - candidates[:-1] >= _LEAST_PART
    starts[candidates[1:-1][long_enough[:-1] & long_enough[1:]]] = True
    _cut_long_clauses(starts, words.have(Cue.JOINT))
    return starts


def _trimmed(words: Words, name: Mask, bounds: Ints) -> tuple[Ints, Ints]:
    """The first and last word to quote of each clause. Where there is none, the first is past the last."""
    unfit = (
        name
        | words.is_version
        | words.is_link
        | words.have(Cue.LEAD_IN)
        | ((words.token_counts == 0) & ~words.is_code)
    )
    firsts = _bounds(~(unfit | words.have(Cue.NEVER_FIRST)))
    lasts = np.append(-1, np.flatnonzero(~(unfit | words.have(Cue.NEVER_LAST))))
    return firsts[np.searchsorted(firsts, bounds[:-1])], lasts[np.searchsorted(lasts, bounds[1:]) - 1]


def _cut_long_clauses(starts: Mask, is_joint: Mask) -> None:
    """Add starts until no clause has more than _MOST_WORDS: at joints if possible, and else anywhere."""
    words, places = _in_long_clauses(starts)
    if not len(words):
        return
    joints = is_joint[words] & (places >= _BLOCK)
    starts[words[joints][first_of_runs((words - places % _BLOCK)[joints])]] = True
    words, places = _in_long_clauses(starts)
    starts[words[places % _MOST_WORDS == 0]] = True


def _in_long_clauses(starts: Mask) -> tuple[Ints, Ints]:
    """The words of the clauses that are too long, and the place of each in its clause."""
    bounds = _bounds(starts)
    lengths = bounds[1:] - bounds[:-1]
    firsts, lengths = bounds[:-1][lengths > _MOST_WORDS], lengths[lengths > _MOST_WORDS]
    places = np.arange(lengths.sum()) - (lengths.cumsum() - lengths).repeat(lengths)
    return firsts.repeat(lengths) + places, places


def _bounds(mask: Mask) -> Ints:
    """The places at which the mask is true, and then its length."""
    return np.flatnonzero(np.append(mask, True))
