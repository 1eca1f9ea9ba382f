"""From the encoder's tags on single tokens to the passages that deny a flaw."""

from collections.abc import Sequence

import numpy as np

from cvelens.models.encoder import EncodedText
from cvelens.text.negation import NegatedClause, Span

_SMOOTHING = np.array([0.25, 0.5, 0.25])
# The encoder's probability that tokens are in a denial. A clause that is worded as one needs less.
_IN_DENIAL, _IN_PLAIN_DENIAL = 0.5, 0.1
_FEWEST_TOKENS = 2


def denied_passages(encoded: EncodedText, clauses: Sequence[NegatedClause]) -> list[Span]:
    """The runs of tokens that the encoder takes for a denial. `clauses` are those found by their wording."""
    if not len(encoded.spans):
        return []
    starts, ends = encoded.spans.T
    denied = np.convolve(np.pad(encoded.in_denial, 1, "edge"), _SMOOTHING, "valid") >= _IN_DENIAL
    for clause in clauses:
        within = (clause.span[0] <= starts) & (starts < clause.span[1])
        if clause.denies and within.any():
            denied |= within & (encoded.in_denial[within].mean() >= _IN_PLAIN_DENIAL)
    edges = np.flatnonzero(np.diff(denied, prepend=False, append=False)).reshape(-1, 2)
    return [(int(starts[first]), int(ends[end - 1])) for first, end in edges if end - first >= _FEWEST_TOKENS]
