"""A bare title often has too little to go on, so it needs more than other text to be `sure`."""

from cvelens.models.arrays import Floats
from cvelens.weaknesses.careful.names import FlawNames
from cvelens.weaknesses.denials import doubt

_MOST_WORDS = 16
# Below this, the first answer for a published title that does not name it is right less than half the time.
_SURE_OF_A_TITLE = 0.75


def doubt_a_title(scores: Floats, text: str, names: FlawNames) -> None:
    """Lower, in place, the first answer for a title that neither names it nor leaves little doubt."""
    best, is_short = scores.argmax(), len(text.split(maxsplit=_MOST_WORDS)) <= _MOST_WORDS
    if is_short and scores[best] < _SURE_OF_A_TITLE and not names.strengths([text])[0, best]:
        doubt(scores)
