"""The mapping from CVEs to techniques that MITRE's Center for Threat-Informed Defense (CTID) publishes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cvelens.domain.report import Role


class CuratedLabel(NamedTuple):
    technique: str
    """As CTID published it. ATT&CK may have revoked it since."""
    role: Role | None


Curated = Mapping[str, Sequence[CuratedLabel]]
"""The labels of each CVE that CTID has mapped."""
