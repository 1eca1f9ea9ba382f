"""From each term's effect on an answer to the phrases that drove it."""

from functools import cache
from itertools import repeat

import numpy as np
from scipy.sparse import csc_array

from cvelens.domain.arrays import Floats, Ints, Keys
from cvelens.domain.report import Evidence, EvidenceKind
from cvelens.text.tokens import TERM_REACH, tokenize
from cvelens.text.vocabulary import Bags

_WINDOW = 4
_PHRASES = 2
# Shares of the best window's effect that an outer word, and a later phrase, must have to be cited.
_OUTER_WORD_SHARE = 0.12
_LATER_PHRASE_SHARE = 0.4
_PLACE_BITS = 32
_PLACE_MASK = (1 << _PLACE_BITS) - 1


def cite(bags: Bags, effects: Floats, least: Floats) -> list[tuple[Evidence, ...]]:
    """For each text and answer in turn, up to two phrases that add at least `least` to it.

    `effects` is occurrences by answers, and `least` is texts by answers.
    """
    tokens, answers = bags.tokens, effects.shape[1]
    cited: list[tuple[Evidence, ...]] = [()] * (len(bags.texts) * answers)
    worded = np.flatnonzero(np.diff(tokens.bounds))
    if not len(worded):
        return cited
    # A gap after each text, in which no window starts, keeps windows from reaching into the next.
    place = np.arange(len(tokens.owner)) + tokens.owner * _WINDOW
    words = _by_word(bags, effects, place)
    sums = sum((words[:, step : step - _WINDOW] for step in range(1, _WINDOW)), words[:, :-_WINDOW])
    sums *= np.bincount(place, minlength=sums.shape[1]) > 0
    keys = np.zeros(words.shape[1], np.uint64)
    keys[place] = tokens.terms[:, 0]
    meaningful = ~np.isin(keys, _function_words())
    meaningful[place] &= tokens.end - tokens.start > 1

    # Positive floats order as their bits do, so one maximum finds the best window and its place.
    ranked = sums.view(np.int32).astype(np.int64)
    ranked <<= _PLACE_BITS
    ranked += _PLACE_MASK - np.arange(sums.shape[1])
    floor = least[worded].T.astype(np.float32)
    for _ in range(_PHRASES):
        best = np.maximum.reduceat(ranked, place[tokens.bounds[worded]], axis=1)
        total = (best >> _PLACE_BITS).astype(np.int32).view(np.float32)
        rank, at = np.nonzero(total >= floor)
        text, window = worded[at], (~best[rank, at] & _PLACE_MASK)[:, None] + np.arange(_WINDOW)
        strong = (words[rank[:, None], window] >= _OUTER_WORD_SHARE * total[rank, at, None]) & meaningful[
            window
        ]
        first = window[:, 0] - text * _WINDOW
        ends = (first + strong.argmax(axis=1), first + _WINDOW - 1 - strong[:, ::-1].argmax(axis=1))
        said = strong.any(axis=1)
        _quote(cited, bags, text[said] * answers + rank[said], ends[0][said], ends[1][said])
        floor = np.maximum(floor, _LATER_PHRASE_SHARE * total)
        overlapping = window[:, :1] + np.arange(1 - _WINDOW, _WINDOW)
        ranked[rank[:, None], overlapping.clip(0, ranked.shape[1] - 1)] = 0
    return cited


def _by_word(bags: Bags, effects: Floats, place: Ints) -> Floats:
    """Answers by places. A pair's effect is split between its two words."""
    word, kind = np.divmod(bags.found.astype(np.int32), len(TERM_REACH))
    halves = bags.weights.take(bags.columns) * bags.scale.take(bags.owners) / 2
    ends = np.empty((len(word), 2), np.int32)
    ends[:, 0] = place.take(word)
    ends[:, 1] = ends[:, 0] + np.take(TERM_REACH, kind)
    bounds = np.arange(0, ends.size + 1, 2, dtype=np.int32)
    spread = csc_array((np.repeat(halves, 2), ends.ravel(), bounds), (place[-1] + 2 * _WINDOW, len(word)))
    return np.ascontiguousarray((spread @ effects).T)


def _quote(cited: list[tuple[Evidence, ...]], bags: Bags, slots: Ints, first: Ints, last: Ints) -> None:
    """Add the words from `first` to `last` to each slot, unless it has that phrase already."""
    tokens, texts = bags.tokens, bags.texts
    rows = tokens.owner[first]
    starts, ends = (
        (edge - tokens.offsets[rows]).tolist() for edge in (tokens.start[first], tokens.end[last])
    )
    phrases = [texts[row][start:end] for row, start, end in zip(rows.tolist(), starts, ends, strict=True)]
    quotes = map(Evidence, repeat(EvidenceKind.PHRASE), phrases, zip(starts, ends, strict=True))
    for slot, quote in zip(slots.tolist(), quotes, strict=True):
        earlier = cited[slot]
        if not earlier:
            cited[slot] = (quote,)
        elif len(earlier[0].text) != len(quote.text) or earlier[0].text.lower() != quote.text.lower():
            cited[slot] = (*earlier, quote)


@cache
def _function_words() -> Keys:
    """No phrase starts or ends with one of these."""
    words = (
        "a an and are as at be by can could for from has in is it its may of on or so that the this to via"
    )
    return tokenize([f"{words} was when which who with 0"]).terms[:, 0]
