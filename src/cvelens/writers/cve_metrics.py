"""A CVSS vector as an item of a CVE record's `metrics`."""

from cvelens.domain.cvss import parse_cvss
from cvelens.domain.errors import CvelensError
from cvelens.domain.vulnerability import Severity

_BASE_FIELDS = (
    "attackVector",
    "attackComplexity",
    "privilegesRequired",
    "userInteraction",
    "scope",
    "confidentialityImpact",
    "integrityImpact",
    "availabilityImpact",
)


def cvss_metric(stated: str) -> dict[str, object]:
    """For a vector of any version. One of version 3 also has its base metrics spelled out."""
    import cvss

    if (parsed := parse_cvss(stated)) is None:
        raise CvelensError(f"the report's {stated[:80]!r} is not a valid CVSS vector")
    vector = parsed.vector
    prefix, _, _ = vector.partition("/")
    version = prefix.removeprefix("CVSS:") if prefix.startswith("CVSS:") else "2.0"
    fields: dict[str, object] = {"version": version, "vectorString": vector, "baseScore": parsed.score}
    if version != "2.0":
        fields["baseSeverity"] = Severity.of_score(parsed.score).upper()
    if version.startswith("3"):
        spelled_out = cvss.CVSS3(vector).as_json()
        fields |= {name: spelled_out[name] for name in _BASE_FIELDS}
    return {
        "format": "CVSS",
        "scenarios": [{"lang": "en", "value": "GENERAL"}],
        f"cvssV{version.replace('.', '_')}": fields,
    }
