"""What follows from the history of analysts' decisions on one vulnerability."""

from collections.abc import Sequence
from itertools import compress

from cvelens.domain.decision import Action, Decision, Standing
from cvelens.domain.entry_ids import without_subtechnique
from cvelens.store.undoing import not_undone


def standing(history: Sequence[Decision]) -> Standing:
    """What stands after these decisions, given oldest first. The latest decision on an answer wins."""
    accepted: Standing = {}
    for decision in in_force(history):
        accepted[decision.answer] = decision.action == Action.ACCEPT
        if answer := decision.accepted:
            # A sub-technique brings its parent with it.
            accepted[answer] = accepted[without_subtechnique(answer)] = True
    # A rejected technique takes its sub-techniques with it.
    return {
        answer: accepted[answer] and accepted.get(without_subtechnique(answer), True) for answer in accepted
    }


def in_force(history: Sequence[Decision]) -> list[Decision]:
    """The acceptances, rejections and replacements that have been neither undone nor withdrawn."""
    left = not_undone(history)
    return list(compress(left, _not_withdrawn(left)))


def _not_withdrawn(history: Sequence[Decision]) -> list[bool]:
    """For each decision, given oldest first: whether it is no withdrawal, and no later one takes it back."""
    withdrawn: set[str | None] = set()
    kept = []
    for decision in reversed(history):
        if decision.action == Action.WITHDRAW:
            withdrawn.add(decision.answer)
        kept.append(withdrawn.isdisjoint((decision.answer, decision.replacement)))
    return kept[::-1]
