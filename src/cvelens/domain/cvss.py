"""CVSS vectors of every version, reduced to the conditions that they share."""

import re
from functools import lru_cache

import msgspec

METRICS: dict[str, dict[str, str]] = {
    "AV": {
        "N": "reachable over the network",
        "A": "reachable from an adjacent network",
        "L": "needs local access",
        "P": "needs physical access",
    },
    "PR": {"N": "needs no privileges", "L": "needs a user's privileges", "H": "needs high privileges"},
    "UI": {"N": "needs no user interaction", "R": "needs user interaction"},
    "C": {"N": "no loss of confidentiality", "L": "some data exposed", "H": "all data exposed"},
    "I": {"N": "no loss of integrity", "L": "some data can be changed", "H": "any data can be changed"},
    "A": {"N": "no loss of availability", "L": "service degraded", "H": "service denied"},
}
CONDITIONS = tuple(f"{metric}:{value}" for metric, values in METRICS.items() for value in values)
CVSS_VALUES = {
    "AV": "NALP",
    "AC": "LH",
    "PR": "NLH",
    "UI": "NR",
    "S": "UC",
    "C": "NLH",
    "I": "NLH",
    "A": "NLH",
}
"""Each metric of a version 3 base vector, with the letters of its values."""

_VECTOR = re.compile(r"(?:CVSS:([234](?:\.\d)?)/)?((?:[A-Z]{1,3}:[A-Z]+/)+[A-Z]{1,3}:[A-Z]+)")
_V2_METRICS = {"Au": "PR"}
_V2_VALUES = {"PR:S": "PR:L", "PR:M": "PR:H"} | {
    f"{impact}:{old}": f"{impact}:{new}" for impact in "CIA" for old, new in ("PL", "CH")
}
_V4_METRICS = {"VC": "C", "VI": "I", "VA": "A"}
_V4_VALUES = {"UI:P": "UI:R", "UI:A": "UI:R"}


class Cvss(msgspec.Struct, frozen=True):
    vector: str
    score: float
    """The base score."""
    conditions: tuple[str, ...]
    """Members of CONDITIONS, in version 3's terms. Version 2 says nothing of user interaction."""


@lru_cache(maxsize=16384)
def parse_cvss(text: str) -> Cvss | None:
    """Read a vector with or without its prefix, brackets or temporal metrics; None if it is broken."""
    import cvss

    found = _VECTOR.search(re.sub(r"\s*([/:])\s*", r"\1", text[:500].upper()))
    if found is None:
        return None
    version, body = found.groups()
    try:
        if "/VC:" in f"/{body}":
            parsed = cvss.CVSS4("CVSS:4.0/" + re.sub(r"\bU:(\w\w+)", lambda u: f"U:{u[1].title()}", body))
            names, values = _V4_METRICS, _V4_VALUES
        elif "/AU:" in f"/{body}":
            parsed = cvss.CVSS2(body.replace("AU:", "Au:"))
            names, values = _V2_METRICS, _V2_VALUES
        else:
            parsed = cvss.CVSS3(f"CVSS:{'3.0' if version in ('3', '3.0') else '3.1'}/{body}")
            names, values = {}, {}
    except cvss.CVSSError:
        return None
    stated = (f"{names.get(metric, metric)}:{value}" for metric, value in parsed.metrics.items())
    conditions = {values.get(condition, condition) for condition in stated}
    return Cvss(
        parsed.clean_vector(),
        float(parsed.base_score),
        tuple(condition for condition in CONDITIONS if condition in conditions),
    )


def describe(condition: str) -> str:
    metric, _, value = condition.partition(":")
    return METRICS[metric][value]
