"""What `undo` takes back from the history of analysts' decisions."""

from collections.abc import Sequence

from cvelens.domain.decision import Action, Decision


def not_undone(history: Sequence[Decision]) -> list[Decision]:
    """The history, given oldest first, without each undo and the decision that it took back."""
    left: list[Decision] = []
    for decision in history:
        if decision.action != Action.UNDO:
            left.append(decision)
            continue
        for place in reversed(range(len(left))):
            if takes_back(decision, left[place]):
                del left[place]
                break
    return left


def takes_back(undo: Decision, earlier: Decision) -> bool:
    """Whether `earlier` fits what the undo names: its vulnerability, and any answer and time."""
    return (
        undo.undoes in (None, earlier.time)
        and undo.answer in ("", earlier.answer, earlier.replacement)
        and undo.key() == earlier.key()
    )
