"""A bare title often has too little to go on, so it needs more than other text to be `sure`."""

import re

from cvelens.models.arrays import Floats
from cvelens.weaknesses.careful.names import FlawNames
from cvelens.weaknesses.denials import doubt

_MOST_WORDS = 16
# Below this, the first answer for a published title that does not name it is right less than half the time.
_SURE_OF_A_TITLE = 0.8
_COMMIT_SUBJECT = re.compile(
    r"(?i)(?:[\w/.()-]+: )*(?:add|always|avoid|bind|block|bound|cap|check|clamp|clear|close|compare|disable"
    r"|disallow|do not|don't|drop|enable|encode|enforce|ensure|escape|fix|free|guard|handle|hash|hold"
    r"|initiali[sz]e|limit|make|mask|never|only|pass|pin|prevent|protect|quote|redact|refuse|reject|remove"
    r"|replace|require|restrict|rotate|saniti[sz]e|set|stop|strip|switch|turn|use|validate|verify|zero) "
)


def doubt_a_title(scores: Floats, text: str, names: FlawNames) -> None:
    """Lower, in place, the first answer for a title that neither names it nor leaves little doubt."""
    best = scores.argmax()
    if scores[best] < _SURE_OF_A_TITLE and _is_a_title(text) and not names.strengths([text])[0, best]:
        doubt(scores)


def _is_a_title(text: str) -> bool:
    """Short, and not the subject of a commit, whose cure tells the flaw."""
    is_short = len(text.split(maxsplit=_MOST_WORDS)) <= _MOST_WORDS
    return is_short and not _COMMIT_SUBJECT.match(text.lstrip())
