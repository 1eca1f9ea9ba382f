"""Telling a log, a script or other stray text from a report.

The encoder reads the parts of a long text that sound most like a flaw, so it finds one in almost anything.
It also guesses at a placeholder or a bare name. The word model reads all of a text, but misses the flaw in
many a short one.
"""

from cvelens.models.arrays import Floats
from cvelens.weaknesses.careful.scorer import Scorer

# In words.
_SHORT, _LONG = 25, 150
_FEWEST_KNOWN_WORDS = 3
_NO_SIGN_OF_A_FLAW, _PLAUSIBLE, _LIKELY = 0.1, 0.4, 0.5


def discount_stray_text(scores: Floats, text: str, has_flaw_by_words: float, scorer: Scorer) -> None:
    """Lower all scores, in place, where the word model sees no flaw and the encoder's case is weak."""
    if has_flaw_by_words >= _NO_SIGN_OF_A_FLAW:
        return
    words, best = len(text.split(maxsplit=_LONG)), scores.argmax()
    is_weak = (
        words > _LONG
        or (words > _SHORT and scores[best] < _PLAUSIBLE)
        or (scores[best] < _LIKELY and scorer.words.vocabulary.count_known_words(text) < _FEWEST_KNOWN_WORDS)
    )
    if is_weak and not scorer.names.strengths([text])[0, best]:
        scores *= has_flaw_by_words
