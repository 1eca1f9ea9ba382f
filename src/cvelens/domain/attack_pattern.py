"""A CAPEC attack pattern, which a CVE record lists under `impacts`."""

import msgspec


class AttackPattern(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    id: str
    name: str
    confidence: float
    """The probability that a CNA would choose it or a variant of it, given the weakness. 1 if stated."""
    predicted_for: str | None = None
    """The weakness that it was predicted for. None where the record states the pattern."""
