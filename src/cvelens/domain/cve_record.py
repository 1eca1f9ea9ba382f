"""What the public sources say about one CVE, with each labeller's weaknesses kept apart."""

import msgspec
from msgspec.structs import replace

from cvelens.domain.ssvc import SsvcPoints
from cvelens.domain.vulnerability import Vulnerability


class CveRecord(msgspec.Struct, frozen=True, gc=False):
    id: str
    description: str = ""
    cvss: str | None = None
    rejected: bool = False
    published: str | None = None
    """An ISO 8601 date."""
    modified: str | None = None
    """An ISO 8601 time in UTC, to the minute or finer, so that later times sort later."""
    cwe_nvd: tuple[str, ...] = ()
    cwe_cna: tuple[str, ...] = ()
    cwe_cisa: tuple[str, ...] = ()
    cwe_top25: tuple[str, ...] = ()
    """MITRE's re-mapping for the CWE Top 25. It is used in training, and never shown as stated."""
    capec_cna: tuple[str, ...] = ()
    kev: bool = False
    kev_added: str | None = None
    kev_due: str | None = None
    """Like `kev_added`, an ISO 8601 date."""
    ransomware: bool = False
    ssvc_points: SsvcPoints | None = None

    def vulnerability(self) -> Vulnerability:
        """The record as an input row, with the weaknesses of every labeller, NVD's first."""
        row = Vulnerability.of(
            self.id,
            self.description,
            ", ".join((*self.cwe_nvd, *self.cwe_cisa, *self.cwe_cna)),
            self.cvss,
            capec=", ".join(self.capec_cna),
            rejected=self.rejected,
            kev=self.kev,
            is_record=True,
        )
        return replace(row, kev_due=self.kev_due, ransomware=self.ransomware, ssvc_points=self.ssvc_points)
