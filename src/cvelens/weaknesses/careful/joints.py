"""Where one flaw of a text may end and another begin."""

import re
from dataclasses import dataclass

import numpy as np

from cvelens.models.arrays import logit
from cvelens.models.encoder import EncodedText
from cvelens.text.negation import Span

_MOST_JOINTS, _LONGEST_TEXT, _OPENING_WORDS = 24, 3000, 9
_JOINT = re.compile(
    r"(?i)(?P<stop>[.;!?]\s+|\n+)(?=\S)"
    r"|,?\s+(?=(?:and|plus|as well as|along with|but also)\s(?!escape |validate |saniti[sz]e ))"
    r"|\s?[,+&]\s+(?=\S)"
)
_ADDS = re.compile(r"(?i)\b(?:also|separate|second|another|additional|in addition|further|moreover|as well)")
_OPENS_A_CONSEQUENCE = re.compile(
    r"(?i)(?:and )?(?:th(?:is|at|ese|us|en|ereby)\b|which|so\b|as a result"
    r"|an? (?:\w+ ){0,3}(?:attacker|user)|attackers|with a resultant|there is a resultant|execute"
    r"|successful|exploit|impact|it (?:can|could|is possible)|aka|(?:if|when|because|due|via)\b"
    r"|(?:\w+ly |can |could |may )?(?:lead|result|caus|trigger|allow|enabl|let|mak"
    r"|subsequent|consequent))"
)
_INTRODUCES_CONSEQUENCES = re.compile(r"(?i)\b(?:lead|result|caus|trigger|allow|enabl|permit|to )[^.;]*$")
# In logits: a second flaw usually begins at a joint.
_JOINT_BONUS = 3.0
_OPENING = re.compile(
    r"(?i)(?:[\s,:;.-]*(?:\(?\d[.)]\s|(?:and|also|plus|additionally|separately|in addition|as well as)\b))*"
    r"[\s,:;.-]*"
)
_CLOSING = re.compile(r"(?i)(?:\s(?:and|also|plus|as well as|along with|but|\(?\d[.)]))*[\s,;:&+(-]*$")


@dataclass(frozen=True)
class Joint:
    place: int
    may_be_a_consequence: bool
    """What follows is worded like the effect of what came before."""


def joints(text: str) -> list[Joint]:
    """The ends of sentences, the commas and the conjunctions at the beginning of a text."""
    found = []
    for joint in list(_JOINT.finditer(text, 0, _LONGEST_TEXT))[:_MOST_JOINTS]:
        place = joint.end()
        follows = _OPENS_A_CONSEQUENCE.match(text, place) or (
            not joint["stop"] and _INTRODUCES_CONSEQUENCES.search(text, max(place - 70, 0), place)
        )
        found.append(Joint(place, bool(follows) and not _ADDS.search(text, place, place + 40)))
    return found


def opening(text: str, place: int) -> str:
    """The first few words from this place on, up to any that introduces a consequence."""
    words = " ".join(text[place:].split(maxsplit=_OPENING_WORDS)[:_OPENING_WORDS])
    return _INTRODUCES_CONSEQUENCES.sub("", words)


def cut_by_tags(text: str, encoded: EncodedText) -> int | None:
    """The place between two words at which the encoder finds a second flaw likeliest to begin."""
    starts, at_joints = encoded.spans[:, 0].tolist(), {joint.place for joint in joints(text)}
    # The tags are as low as the encoder's doubt that there is a second flaw at all, which is settled by now.
    after_first_flaw = 0.95 * encoded.after_first_flaw / encoded.after_first_flaw.max(initial=1e-6)
    # Cutting before a token gains the log-odds of every token from there on.
    gains = np.cumsum(logit(after_first_flaw)[::-1])[::-1].tolist()
    cuts = [
        (gain + _JOINT_BONUS * (start in at_joints), start)
        for gain, start in zip(gains[1:], starts[1:], strict=True)
        if text[start - 1].isspace() and text[start].isalnum()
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
