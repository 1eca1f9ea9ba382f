"""How a gate ended."""

from enum import StrEnum

import msgspec

from cvelens.domain.incomplete import Cause


class GateState(StrEnum):
    PASSED = "passed"
    TRIPPED = "tripped"
    INCOMPLETE = "incomplete"
    """Nothing tripped it, but it could not check everything."""


class Match(msgspec.Struct, frozen=True, gc=False):
    """A vulnerability, and what in it concerns the gate."""

    id: str
    reason: str


class GateResult(msgspec.Struct, frozen=True):
    gate: str
    """The condition, such as `kev` or `T1190:0.6`."""
    name: str
    state: GateState
    tripped_by: list[Match]
    near_misses: list[Match]
    """What is not ruled out, such as a prediction too unsure to trip the gate. These do not block it."""
    blocked_by: list[Cause]
    """What it could not check."""
    allowed: list[Cause]
    """What else it could not check, and `--allow-incomplete` accepted."""
    waived: list[Match] = []
    """What would have tripped it, but is in the baseline or, with `--only-fixable`, has no fix."""
