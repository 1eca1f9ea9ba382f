"""What `undo` takes back from the history of analysts' decisions."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import product

from cvelens.domain.decision import Action, Decision

type _Aim = tuple[str, str, datetime | None]
"""What an undo names: a vulnerability's key, an answer or "" for any, and a time or None for the latest."""


def not_undone(history: Sequence[Decision]) -> list[Decision]:
    """The history, given oldest first, without each undo and the decision that it took back."""
    if all(decision.action != Action.UNDO for decision in history):
        return list(history)
    left: dict[int, Decision] = {}
    places = defaultdict[_Aim, list[int]](list)
    for place, decision in enumerate(history):
        if decision.action == Action.UNDO:
            fitting = places[decision.key(), decision.answer, decision.undoes]
            while fitting and fitting[-1] not in left:
                fitting.pop()
            if fitting:
                del left[fitting.pop()]
        else:
            left[place] = decision
            answers = {"", decision.answer, decision.replacement or ""}
            for aim in product([decision.key()], answers, {None, decision.time}):
                places[aim].append(place)
    return list(left.values())
