"""A CVSS vector predicted from a description, for a vulnerability that nobody has scored."""

import msgspec

from cvelens.domain.vulnerability import Severity


class SuggestedCvss(msgspec.Struct, frozen=True, gc=False):
    """Always a prediction. A result has one only where no vector is stated."""

    vector: str
    """A CVSS 3.1 base vector."""
    score: float
    """The vector's base score."""
    severity: Severity
    """The score's rating."""
    confidence: dict[str, float]
    """By metric, from `AV` to `A`: the probability that an analyst would choose the same value."""
    severity_confidence: float
    """The probability that an analyst's vector would have the same rating."""
