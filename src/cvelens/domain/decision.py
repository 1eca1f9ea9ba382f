"""An analyst's decisions: what each says, and the vulnerability that it is about."""

import hashlib
from datetime import datetime
from enum import StrEnum
from typing import Annotated

import msgspec
from msgspec import Meta

from cvelens.domain.errors import CvelensError
from cvelens.domain.ids import public_id
from cvelens.domain.vulnerability import Vulnerability

MAX_NOTE_CHARS = 10_000

Standing = dict[str, bool]
"""The decisions that stand on one vulnerability: for each CWE or technique, whether it is accepted."""


class Action(StrEnum):
    ACCEPT = "accept"
    REJECT = "reject"
    REPLACE = "replace"
    WITHDRAW = "withdraw"
    """Takes back the earlier decisions on the answer. They stay in the history."""
    UNDO = "undo"
    """Takes back the last decision alone, so that what stood before it stands again."""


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
    answer: Annotated[str, Meta(examples=["CWE-78", "T1190"])] = ""
    """A CWE, a technique or a sub-technique. An undo without one is of the last decision on any answer."""
    replacement: str | None = None
    note: Annotated[str, Meta(max_length=MAX_NOTE_CHARS)] = ""
    analyst: Annotated[str, Meta(max_length=200)] = ""
    time: Annotated[datetime, Meta(tz=True)] | None = None
    """Set when the decision is recorded."""
    undoes: Annotated[datetime, Meta(tz=True)] | None = None
    """The `time` of the decision that an undo takes back. It is set when the undo is recorded, so that the
    undo keeps its meaning when histories are merged."""

    @property
    def accepted(self) -> str | None:
        """The answer that this decision accepts, if any."""
        return self.answer if self.action == Action.ACCEPT else self.replacement


def subject_key(name: str | None, description: str) -> str | None:
    """The key under which decisions on a vulnerability are kept, or None if nothing identifies it.

    A public id is the key. A user's own id may get reused, so it is hashed together with the description.
    """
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
