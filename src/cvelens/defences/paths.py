"""From a vulnerability's weaknesses to its techniques, and on to what stops and detects them."""

from functools import lru_cache
from typing import NamedTuple

from cvelens.defences.credibility import credible, weight
from cvelens.domain.report import Catalogue, Result, Technique

# "Do Not Mitigate" and "Pre-compromise" are ATT&CK's ways to say that there is no mitigation.
_PLACEHOLDERS = ("M1055", "M1056")
# Update Software, Exploit Protection, and Application Isolation: these act on the flaw itself.
_DIRECT = ("M1051", "M1050", "M1048")


class Path(NamedTuple):
    technique: Technique
    weakness: str | None
    pattern: str | None
    """The CAPEC entry that joins the two. Without one, the link is predicted, curated or an analyst's."""


def paths(result: Result, catalogue: Catalogue) -> list[Path]:
    """One for each credible technique, from a weakness that CAPEC joins to it or else from the first."""
    weaknesses = [weakness.id for weakness in credible(result, result.weaknesses)]
    found = []
    for technique in credible(result, result.techniques):
        catalogued = (
            Path(technique, weakness, pattern)
            for weakness in weaknesses
            for pattern in catalogue[weakness].leads_to
            if technique.id in catalogue[pattern].leads_to
        )
        found.append(next(catalogued, Path(technique, next(iter(weaknesses), None), None)))
    return found


def remedies(technique: Technique) -> tuple[str, ...]:
    """A technique's real mitigations, in the order that breaks ties."""
    return _ordered(technique.mitigations)


@lru_cache(maxsize=1024)
def _ordered(mitigations: tuple[str, ...]) -> tuple[str, ...]:
    ordered = dict.fromkeys((*_DIRECT, *mitigations))
    return tuple(found for found in ordered if found in mitigations and found not in _PLACEHOLDERS)


def mitigations(result: Result) -> list[str]:
    """The ids of the credible techniques' mitigations, by the weight of the techniques that each hinders."""
    reach: dict[str, int] = {}
    for technique in credible(result, result.techniques):
        # Whole numbers, so that equal sums tie exactly and keep their order.
        thousandths = round(1000 * weight(technique))
        for remedy in remedies(technique):
            reach[remedy] = reach.get(remedy, 0) + thousandths
    return sorted(reach, key=reach.__getitem__, reverse=True)


def detections(result: Result) -> list[str]:
    """The ids of the credible techniques' detection strategies."""
    return [found for technique in credible(result, result.techniques) for found in technique.detections]
