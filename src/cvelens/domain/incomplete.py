"""What a run could not check, and why."""

from collections.abc import Iterable
from enum import StrEnum

import msgspec


class Cause(StrEnum):
    """These are the words that `--allow-incomplete` takes."""

    INVALID = "invalid"
    """A row could not be read."""
    SCAN = "scan"
    """A scanner reported that a part of its run failed."""
    SBOM = "sbom"
    """An SBOM lists no vulnerabilities, and may never have been scanned."""
    INPUT = "input"
    """The input is text that reads as neither a vulnerability nor a scan, such as an error message."""
    UNRESOLVED = "unresolved"
    """An exposed vulnerability has no description or stated fact to map."""
    KEV = "kev"
    """CISA's KEV was missing, or older than `--max-age`."""
    EPSS = "epss"
    """The EPSS scores were older than `--max-age`."""
    OPTIONS = "options"
    """A saved report was made with options that left out answers which a gate needs."""


class Incomplete(msgspec.Struct, frozen=True, omit_defaults=True):
    cause: Cause
    message: str
    """One line that says what was not checked, and the next step."""
    examples: tuple[str, ...] = ()
    """The first few rows or ids concerned."""


def causes_of(items: Iterable[Incomplete]) -> tuple[Cause, ...]:
    """Each cause once, in order."""
    return tuple(dict.fromkeys(item.cause for item in items))
