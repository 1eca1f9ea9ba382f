"""What a run could not check, and why."""

from collections.abc import Iterable, Sequence
from enum import StrEnum

import msgspec

EXAMPLES = 10
"""How many rows or ids an `Incomplete` gives as examples."""
_IDS_IN_A_MESSAGE = 3


class Cause(StrEnum):
    """These are the words that `--allow-incomplete` takes."""

    INVALID = "invalid"
    """A row could not be read."""
    SCAN = "scan"
    """A scanner reported that a part of its run failed."""
    SBOM = "sbom"
    """An SBOM lists no vulnerabilities, and may never have been scanned."""
    INPUT = "input"
    """The input is no scan, but text that gives a gate nothing to go by, such as an error message."""
    UNRESOLVED = "unresolved"
    """An exposed vulnerability has no description or stated fact to map."""
    KEV = "kev"
    """CISA's KEV was missing, or older than `--max-age`."""
    EPSS = "epss"
    """The EPSS scores were older than `--max-age`, or a gate needed them and there were none."""
    SEVERITY = "severity"
    """A gate on severity met findings that nobody has rated."""
    OPTIONS = "options"
    """A saved report was made with options that left out answers which a gate needs."""


class Incomplete(msgspec.Struct, frozen=True, omit_defaults=True):
    cause: Cause
    message: str
    """One line that says what was not checked, and the next step."""
    examples: tuple[str, ...] = ()
    """The first few rows or ids concerned."""


def first_ids(ids: Sequence[str], total: int) -> str:
    """The first few of `total` ids, for a message."""
    named = ", ".join(name[:80] for name in ids[:_IDS_IN_A_MESSAGE])
    return f"{named}, ..." if total > _IDS_IN_A_MESSAGE else named


def causes_of(items: Iterable[Incomplete]) -> tuple[Cause, ...]:
    """Each cause once, in order."""
    return tuple(dict.fromkeys(item.cause for item in items))
