"""Whether a vulnerability is exposed, and how much it matters."""

from cvelens.domain.cvss import parse_cvss
from cvelens.domain.report import Result, Status
from cvelens.domain.vulnerability import Severity

SEVERITY_WEIGHTS = {
    Severity.CRITICAL: 1.0,
    Severity.HIGH: 0.75,
    Severity.MEDIUM: 0.5,
    Severity.LOW: 0.25,
    Severity.NONE: 0.1,
}
KEV_THREAT = 5.0
"""How many times an exploited vulnerability outweighs one that is not likely to be."""


def is_vulnerability(result: Result) -> bool:
    return result.status not in (Status.REJECTED, Status.INVALID)


def is_exposed(result: Result) -> bool:
    """Whether any finding is still open. A vulnerability without findings counts as exposed."""
    return is_vulnerability(result) and (not result.findings or any(f.exposed for f in result.findings))


def exposed_assets(result: Result) -> set[str]:
    return {finding.asset for finding in result.findings if finding.asset and finding.exposed}


def severity(result: Result) -> Severity | None:
    """The scanner's worst rating, since it knows the platform; otherwise the CVSS base score's."""
    exposed = [finding for finding in result.findings if finding.exposed]
    if rated := [finding.severity for finding in exposed or result.findings if finding.severity]:
        return max(rated, key=SEVERITY_WEIGHTS.__getitem__)
    if result.cvss and (vector := parse_cvss(result.cvss)):
        return Severity.of_score(vector.score)
    return None


def risk(result: Result) -> float:
    """Severity times threat times assets; 0 where nothing is exposed."""
    if not is_exposed(result):
        return 0.0
    threat = 1 + (KEV_THREAT - 1) * (1.0 if result.kev else result.epss or 0.0)
    suggested = result.suggested_cvss.severity if result.suggested_cvss else Severity.MEDIUM
    return SEVERITY_WEIGHTS[severity(result) or suggested] * threat * (len(exposed_assets(result)) or 1)
