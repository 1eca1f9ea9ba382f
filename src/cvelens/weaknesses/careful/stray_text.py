"""Telling a log, a script or other stray text from a report.

The encoder reads the parts of a long text that sound most like a flaw, so it finds one in almost anything.
The word model reads all of it, but misses the flaw in many a short text.
"""

from cvelens.models.arrays import Floats
from cvelens.weaknesses.careful.names import FlawNames

# In words.
_SHORT, _LONG = 25, 150
_NO_SIGN_OF_A_FLAW, _PLAUSIBLE = 0.1, 0.4


def discount_stray_text(scores: Floats, text: str, has_flaw_by_words: float, names: FlawNames) -> None:
    """Lower all scores, in place, where the word model sees no flaw and the encoder's case is weak."""
    if has_flaw_by_words >= _NO_SIGN_OF_A_FLAW:
        return
    words, best = len(text.split(maxsplit=_LONG)), scores.argmax()
    is_weak = words > _LONG or (words > _SHORT and scores[best] < _PLAUSIBLE)
    if is_weak and not names.strengths([text])[0, best]:
        scores *= has_flaw_by_words
