"""From the encoder's tags on single tokens to the passages that deny a flaw, or may."""

from collections import Counter
from dataclasses import replace

import numpy as np

from cvelens.models.arrays import Floats, Mask
from cvelens.models.encoder import EncodedText
from cvelens.text.negation import NegatedClause, Span, clause_around, confirms_a_flaw, sentence_around

_SMOOTHING = np.array([0.25, 0.5, 0.25])
# The encoder's probability that a token is in a denial.
_IN_DENIAL, _PERHAPS_IN_DENIAL, _NOT_IN_DENIAL = 0.5, 0.2, 0.01
_WORTH_A_DOUBT = 0.35
_FEWEST_TOKENS = 2


def unless_confirmed(encoded: EncodedText, text: str, negated: list[NegatedClause]) -> EncodedText:
    """The encoder takes "XSS is trivial" for a verdict like "XSS is unfounded". The wording overrules it."""
    is_doubted = encoded.in_denial.max(initial=encoded.no_flaw) >= _PERHAPS_IN_DENIAL
    is_one_sentence = is_doubted and sentence_around(text, 0)[1] >= len(text.rstrip())
    if is_one_sentence and not negated and confirms_a_flaw(text):
        return replace(encoded, no_flaw=0, in_denial=np.zeros_like(encoded.in_denial))
    return encoded


def worded_denials(encoded: EncodedText, negated: list[NegatedClause]) -> list[Span]:
    """The clauses that are worded as denials. In a CVE record, where few are, the encoder can overrule."""
    return [
        c.span
        for c in negated
        if c.denies and not (encoded.is_a_record and _is_plainly_no_denial(encoded, c.span))
    ]


def denied_passages(text: str, whole: EncodedText, rest: EncodedText) -> list[Span]:
    """The runs of tokens that the encoder takes for a denial, each to the end of its clause.

    `rest` is the text without the denials that its wording shows. Beside one of those the tags often
    spread to innocent words, so a token must be tagged in both readings.
    """
    if whole.in_denial.max(initial=0) < _IN_DENIAL:
        return []
    tagged_in_whole = whole.spans[_smoothed(whole) >= _IN_DENIAL, 0]
    runs = _runs(rest, (_smoothed(rest) >= _IN_DENIAL) & np.isin(rest.spans[:, 0], tagged_in_whole))
    return [(start, max(end, clause_around(text, end - 1)[1])) for start, end in runs]


def in_context(rest: EncodedText, whole: EncodedText) -> EncodedText:
    """What a denial leaves is often a fragment, so the whole text has a say in whether there is a flaw."""
    return rest if rest is whole else replace(rest, no_flaw=(rest.no_flaw * whole.no_flaw) ** 0.5)


def doubtful_passages(text: str, encoded: EncodedText, negated: list[NegatedClause]) -> list[Span]:
    """The clauses that may deny a flaw, by the encoder's tags or by their wording."""
    suspects = encoded.spans[encoded.in_denial >= _PERHAPS_IN_DENIAL, 0].tolist()
    by_clause = Counter(clause_around(text, start) for start in suspects)
    tagged = [clause for clause, tokens in by_clause.items() if tokens >= _FEWEST_TOKENS]
    if not encoded.is_a_record and encoded.in_denial.max(initial=0) >= _WORTH_A_DOUBT:
        # Outside a record, one tagged word is enough, and what it denies may be in another clause.
        tagged.append(sentence_around(text, int(encoded.spans[encoded.in_denial.argmax(), 0])))
    return tagged + [c.span for c in negated if c.denies or not _is_plainly_no_denial(encoded, c.span)]


def _is_plainly_no_denial(encoded: EncodedText, span: Span) -> bool:
    """False for a passage that the encoder did not read."""
    starts = encoded.spans[:, 0]
    tags = encoded.in_denial[(span[0] <= starts) & (starts < span[1])]
    return bool(len(tags) and tags.max() < _NOT_IN_DENIAL)


def _smoothed(encoded: EncodedText) -> Floats:
    if not len(encoded.in_denial):
        return encoded.in_denial
    return np.convolve(np.pad(encoded.in_denial, 1, "edge"), _SMOOTHING, "valid")


def _runs(encoded: EncodedText, marked: Mask) -> list[Span]:
    starts, ends = encoded.spans.T
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
    return [(int(starts[first]), int(ends[end - 1])) for first, end in edges if end - first >= _FEWEST_TOKENS]
