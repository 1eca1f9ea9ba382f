"""What to do about one vulnerability: how to close it, hinder it and detect it."""

from enum import StrEnum

import msgspec


class Purpose(StrEnum):
    """What a defence is for, in order of use."""

    FIX = "fix"
    WAY_IN = "way_in"
    """It hinders the exploit."""
    IMPACT = "impact"
    """It limits what a successful exploit gains."""

    @property
    def in_words(self) -> str:
        return {"fix": "fix it", "way_in": "hinder the way in", "impact": "limit the impact"}[self]


class Defence(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    id: str
    """An ATT&CK mitigation or, for the fix of an unpublished flaw, the CWE whose advice applies."""
    name: str
    reason: str
    """Why it is listed: what it does about this flaw."""
    purpose: Purpose
    technique: str | None = None
    """The technique that it works against."""
    countermeasures: tuple[str, ...] = ()
    """D3FEND's techniques that put it into practice, best first. The Report's catalogue names them."""


class Detection(msgspec.Struct, frozen=True, gc=False):
    """One of ATT&CK's detection strategies, as it applies to a result."""

    id: str
    technique: str
    """The technique or sub-technique that it detects."""
    analytics: tuple[str, ...]
    """Those for the result's platforms. The Report's catalogue has each one's platform and log sources."""
