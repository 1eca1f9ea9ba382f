"""From each term's effect on an answer to the phrases that drove it."""

from functools import cache

import numpy as np
from scipy.sparse import csc_array

from cvelens.domain.report import Evidence, EvidenceKind
from cvelens.models.arrays import Floats, Ints, Keys
from cvelens.text.tokens import TERM_REACH, tokenize
from cvelens.text.vocabulary import Bags

Cited = list[tuple[Evidence, ...]]

_WINDOW = 4
# Shares of the best window's effect that an outer word, and a later phrase, must have to be cited.
_OUTER_WORD_SHARE = 0.12
_LATER_PHRASE_SHARE = 0.4
_PLACE_BITS = 32
_PLACE_MASK = (1 << _PLACE_BITS) - 1


class Phrases:
    """A batch's words laid out once, for both questions to quote from."""

    def __init__(self, bags: Bags) -> None:
        self._bags, tokens = bags, bags.tokens
        self._worded = np.flatnonzero(np.diff(tokens.bounds))
        # A gap after each text, in which no window starts, keeps windows from reaching into the next.
        place = np.arange(len(tokens.owner), dtype=np.int32) + tokens.owner * _WINDOW
        size = len(place) + (len(bags.texts) + 1) * _WINDOW
        self._firsts = place[tokens.bounds[self._worded]]
        self._starts_window = np.zeros(size - _WINDOW, np.float32)
        self._starts_window[place] = 1
        self._meaningful = np.ones(size, bool)
        self._meaningful[place] = ~np.isin(tokens.terms[:, 0], _function_words()) & (
            tokens.end - tokens.start > 1
        )
        self._to_words = _spread(bags, place, size)

    def cite(self, effects: Floats, least: Floats) -> Cited:
        """For each text and answer in turn, up to two phrases that add at least `least` to it.

        `effects` is occurrences by answers, and `least` is texts by answers.
        """
        worded, answers = self._worded, effects.shape[1]
        cited: Cited = [()] * (len(self._bags.texts) * answers)
        if not len(worded):
            return cited
        words = np.ascontiguousarray((self._to_words @ effects).T)
        sums = sum((words[:, step : step - _WINDOW] for step in range(1, _WINDOW)), words[:, :-_WINDOW])
        sums *= self._starts_window

        # Positive floats order as their bits do, so one maximum finds the best window and its place.
        ranked = sums.view(np.int32).astype(np.int64)
        ranked <<= _PLACE_BITS
        ranked += _PLACE_MASK - np.arange(sums.shape[1])
        floor = least[worded].T.astype(np.float32)
        for _ in ("best", "next best"):
            best = np.maximum.reduceat(ranked, self._firsts, axis=1)
            total = (best >> _PLACE_BITS).astype(np.int32).view(np.float32)
            rank, at = np.nonzero(total >= floor)
            text, window = worded[at], (~best[rank, at] & _PLACE_MASK)[:, None] + np.arange(_WINDOW)
            strong = words[rank[:, None], window] >= _OUTER_WORD_SHARE * total[rank, at, None]
            strong &= self._meaningful[window]
            first, said = window[:, 0] - text * _WINDOW, strong.any(axis=1)
            ends = (first + strong.argmax(axis=1), first + _WINDOW - 1 - strong[:, ::-1].argmax(axis=1))
            self._quote(cited, text[said] * answers + rank[said], ends[0][said], ends[1][said])
            floor = np.maximum(floor, _LATER_PHRASE_SHARE * total)
            overlapping = window[:, :1] + np.arange(1 - _WINDOW, _WINDOW)
            ranked[rank[:, None], overlapping.clip(0, ranked.shape[1] - 1)] = 0
        return cited

    def _quote(self, cited: Cited, slots: Ints, first: Ints, last: Ints) -> None:
        """Add the words from `first` to `last` to each slot, unless it has that phrase already."""
        tokens, texts, phrase = self._bags.tokens, self._bags.texts, EvidenceKind.PHRASE
        rows = tokens.owner[first]
        starts, ends = (
            (edge - tokens.offsets[rows]).tolist() for edge in (tokens.start[first], tokens.end[last])
        )
        for slot, row, start, end in zip(slots.tolist(), rows.tolist(), starts, ends, strict=True):
            quote, earlier = texts[row][start:end], cited[slot]
            if not earlier:
                cited[slot] = (Evidence(phrase, quote, (start, end)),)
            elif len(earlier[0].text) != len(quote) or earlier[0].text.lower() != quote.lower():
                cited[slot] = (earlier[0], Evidence(phrase, quote, (start, end)))


def _spread(bags: Bags, place: Ints, size: int) -> csc_array:
    """Places by occurrences. A pair's effect is split between its two words."""
    word, kind = np.divmod(bags.found.astype(np.int32), len(TERM_REACH))
    halves = bags.weights.take(bags.columns) * bags.scale.take(bags.owners) / 2
    ends = np.empty((len(word), 2), np.int32)
    ends[:, 0] = place.take(word)
    ends[:, 1] = ends[:, 0] + np.take(TERM_REACH, kind)
    bounds = np.arange(0, ends.size + 1, 2, dtype=np.int32)
    return csc_array((np.repeat(halves, 2), ends.ravel(), bounds), (size, len(word)))


@cache
def _function_words() -> Keys:
    """No phrase starts or ends with one of these."""
    words = (
        "a an and are as at be by can could for from has in is it its may of on or so that the this to via"
    )
    return tokenize([f"{words} was when which who with 0"]).terms[:, 0]
