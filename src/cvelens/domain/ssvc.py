"""CISA's Stakeholder-Specific Vulnerability Categorization: its decision points and its decisions."""

from enum import StrEnum

import msgspec


class Exploitation(StrEnum):
    NONE = "none"
    POC = "poc"
    """A proof of concept is public."""
    ACTIVE = "active"


class TechnicalImpact(StrEnum):
    PARTIAL = "partial"
    TOTAL = "total"


class MissionImpact(StrEnum):
    """CISA's Mission and Well-being, which only the owner of an asset can judge."""

    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"


class SsvcDecision(StrEnum):
    TRACK = "Track"
    TRACK_CLOSELY = "Track*"
    ATTEND = "Attend"
    ACT = "Act"


class SsvcPoints(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """The decision points that CISA has published in a CVE's record."""

    exploitation: Exploitation | None = None
    automatable: bool | None = None
    technical_impact: TechnicalImpact | None = None


class Ssvc(msgspec.Struct, frozen=True, gc=False):
    """A decision, with the four points that lead to it."""

    decision: SsvcDecision
    exploitation: Exploitation
    automatable: bool
    technical_impact: TechnicalImpact
    mission: MissionImpact
    inferred: tuple[str, ...]
    """The names of the points that neither CISA nor the table of assets states."""
