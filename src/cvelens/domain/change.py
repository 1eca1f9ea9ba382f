"""What differs between a report and its baseline."""

from enum import StrEnum

import msgspec

from cvelens.domain.priority import Tier


class Change(StrEnum):
    """A finding is known if the baseline had it open. A result is new if any open finding of it is."""

    NEW = "new"
    KNOWN = "known"


class Changed(msgspec.Struct, frozen=True, gc=False):
    """A vulnerability, and the places where it changed."""

    id: str
    tier: Tier
    reason: str
    """Why it is, or was, in that tier."""
    assets: tuple[str, ...]
    packages: tuple[str, ...]
    findings: int


class Changes(msgspec.Struct, frozen=True, kw_only=True):
    """Each list has the most urgent vulnerability first."""

    new: list[Changed]
    newly_exploited: list[Changed]
    """The baseline had these open, and did not know them to be exploited."""
    fixed: list[Changed]
    """Open in the baseline, and gone from an asset that was scanned again."""
    ruled_out: list[Changed]
    """Open in the baseline, and now dismissed or stated not to be affected."""
    not_rescanned: list[Changed]
    """Open in the baseline, on an asset that this scan does not cover, or not in full."""
    unchanged: int
    """How many exposed vulnerabilities are neither new nor newly exploited."""
    techniques_opened: dict[str, str]
    """Names by id, of the techniques that no vulnerability of the baseline enabled."""
    techniques_closed: dict[str, str]
    """Those that only fixed or ruled out findings enabled."""
