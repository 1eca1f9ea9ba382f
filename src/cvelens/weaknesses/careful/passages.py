"""From the encoder's tags on single tokens to passages: those that deny a flaw, and those of each flaw."""

import re
from collections.abc import Sequence

import numpy as np

from cvelens.models.arrays import logit
from cvelens.models.encoder import EncodedText
from cvelens.text.negation import NegatedClause, Span

_SMOOTHING = np.array([0.25, 0.5, 0.25])
# A clause that is worded as a denial needs less from the encoder.
_PLAIN_DENIAL_SHARE = 0.2
_FEWEST_TOKENS = 2
# In logits: a second flaw usually begins after punctuation or a conjunction.
_BREAK_BONUS = 3.0
_BREAK = re.compile(r"(?:[.,;:!?&+/\n]|\b(?:and|plus|also|as well as))\W*$", re.IGNORECASE)
_OPENING = re.compile(
    r"(?:\W*?(?:\(?\d[.)]\s|\b(?:and|also|plus|additionally|separately|in addition|second(?:ly)?)\b))*"
    r"[\s,:;.-]*",
    re.IGNORECASE,
)
_CLOSING = re.compile(r"(?:\s(?:and|also|plus|as well as|but|\(?\d[.)]))*[\s,;:&+(-]*$", re.IGNORECASE)


def denied_passages(encoded: EncodedText, clauses: Sequence[NegatedClause], threshold: float) -> list[Span]:
    """The runs of tokens that the encoder takes for a denial. `clauses` are those found by their wording."""
    if not len(encoded.spans):
        return []
    starts, ends = encoded.spans.T
    denied = np.convolve(np.pad(encoded.in_denial, 1, "edge"), _SMOOTHING, "valid") >= threshold
    for clause in clauses:
        within = (clause.span[0] <= starts) & (starts < clause.span[1])
        if clause.denies and within.any():
            denied |= within & (encoded.in_denial[within].mean() >= threshold * _PLAIN_DENIAL_SHARE)
    edges = np.flatnonzero(np.diff(denied, prepend=False, append=False)).reshape(-1, 2)
    return [(int(starts[first]), int(ends[end - 1])) for first, end in edges if end - first >= _FEWEST_TOKENS]


def end_of_first_flaw(text: str, encoded: EncodedText) -> int | None:
    """The likeliest place between two words for the second flaw to begin. None if there is no such place."""
    starts = encoded.spans[:, 0].tolist()
    # Cutting before a token gains the log-odds of every token from there on.
    gains = np.cumsum(logit(encoded.after_first_flaw)[::-1])[::-1].tolist()
    cuts = [
        (gain + _BREAK_BONUS * bool(_BREAK.search(text, max(start - 16, 0), start)), start)
        for gain, start in zip(gains[1:], starts[1:], strict=True)
        if not text[start - 1].isalnum() and text[start].isalnum()
    ]
    return max(cuts)[1] if cuts else None


def trimmed(text: str, span: Span) -> Span:
    """The passage without the conjunctions, numbering and spaces around it."""
    start, end = span
    if opening := _OPENING.match(text, start, end):
        start = opening.end()
    end = start + len(text[start:end].rstrip())
    if closing := _CLOSING.search(text, max(start, end - 24), end):
        end = closing.start()
    return (start, end) if start < end else span
