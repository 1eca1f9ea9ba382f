"""An analyst's decisions: what each is about, and what a history of them comes to."""

import hashlib
from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from typing import Annotated

import msgspec
from msgspec import Meta

from cvelens.domain.errors import CvelensError
from cvelens.domain.ids import public_id
from cvelens.domain.vulnerability import Vulnerability

MAX_NOTE_CHARS = 10_000

Rulings = dict[str, bool]
"""For each CWE or technique that was decided on, whether it is accepted."""


class Action(StrEnum):
    ACCEPT = "accept"
    REJECT = "reject"
    REPLACE = "replace"
    WITHDRAW = "withdraw"
    """Takes back the earlier decisions on the answer. They stay in the history."""


class Subject(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A CVE or advisory by its id. Anything else by its description, and its own id if it has one."""

    id: str | None = None
    description: str = ""

    def key(self) -> str:
        if key := subject_key(self.id, self.description):
            return key
        raise CvelensError("a decision needs a CVE or advisory id, or else the description that it is about")


class Decision(Subject, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    action: Action
    answer: Annotated[str, Meta(examples=["CWE-78", "T1190"])]
    """A CWE, a technique or a sub-technique."""
    replacement: str | None = None
    note: Annotated[str, Meta(max_length=MAX_NOTE_CHARS)] = ""
    analyst: Annotated[str, Meta(max_length=200)] = ""
    time: Annotated[datetime, Meta(tz=True)] | None = None
    """Set when the decision is recorded."""


def subject_key(name: str | None, description: str) -> str | None:
    """Ids of the user's own get reused, so only a public id stands without its description."""
    name = (name or "").strip()
    if public := public_id(name):
        return public
    if not (text := " ".join(description.split())):
        return None
    return hashlib.sha256(f"{len(name)}:{name}{text}".encode(errors="replace")).hexdigest()


def subject_keys(record: Vulnerability) -> list[str]:
    """Every key under which a decision on the record may stand, the main one first."""
    names = (None if record.anonymous else record.id, *record.aliases)
    return [key for name in names if (key := subject_key(name, record.description))]


def rulings(history: Iterable[Decision]) -> Rulings:
    """What stands after these decisions, oldest first. The latest word on an answer wins."""
    standing: list[Decision] = []
    for decision in history:
        if decision.action == Action.WITHDRAW:
            standing = [old for old in standing if decision.answer not in (old.answer, old.replacement)]
        else:
            standing.append(decision)
    ruled: Rulings = {}
    for decision in standing:
        ruled[decision.answer] = decision.action == Action.ACCEPT
        if accepted := decision.answer if decision.action == Action.ACCEPT else decision.replacement:
            # A sub-technique brings its parent with it.
            ruled[accepted] = ruled[accepted.partition(".")[0]] = True
    return {
        answer: accepted and ruled.get(answer.partition(".")[0], True) for answer, accepted in ruled.items()
    }
