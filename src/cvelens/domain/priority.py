"""How urgent an exposed vulnerability is, and why."""

from enum import StrEnum

import msgspec

from cvelens.domain.asset import Criticality
from cvelens.domain.ssvc import Ssvc


class Tier(StrEnum):
    """Most urgent first. A vulnerability is in the first tier that fits it."""

    EXPLOITED = "exploited"
    """CISA knows that it is exploited."""
    LIKELY = "likely"
    """EPSS gives it a chance of at least 10% of being exploited within 30 days."""
    CRITICAL = "critical"
    HIGH = "high"
    MEDIUM = "medium"
    UNRATED = "unrated"
    """No severity is stated, and none could be predicted."""
    LOW = "low"


class Priority(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    tier: Tier
    reasons: tuple[str, ...]
    """In words. The first says why it is in its tier, and the others give its place within the tier."""
    ssvc: Ssvc
    internet_facing: bool = False
    """It is open on an asset that faces the internet."""
    criticality: Criticality | None = None
    """That of the most critical asset on which it is open."""
