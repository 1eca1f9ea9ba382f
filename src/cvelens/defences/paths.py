"""From a vulnerability's weaknesses to its techniques, and on to what stops and detects them."""

from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import NamedTuple

from cvelens.defences.credibility import credible
from cvelens.domain.entry_ids import IdKind, kind_of
from cvelens.domain.report import Catalogue, Result, Technique

# "Do Not Mitigate" and "Pre-compromise" are ATT&CK's ways to say that there is no mitigation.
_PLACEHOLDERS = ("M1055", "M1056")
_COUNTERMEASURES = 3


class Path(NamedTuple):
    technique: Technique
    weakness: str | None
    pattern: str | None
    """The CAPEC entry that joins the two. Without one, the link is predicted, curated or an analyst's."""


def paths(result: Result, catalogue: Catalogue) -> list[Path]:
    """One for each credible technique, from a weakness that CAPEC joins to it or else from the first.

    Where a text describes several flaws, nothing else tells which of them a technique belongs to.
    """
    weaknesses = [weakness.id for weakness in credible(result, result.weaknesses)]
    first = weaknesses[0] if weaknesses and not result.flaws else None
    found = []
    for technique in credible(result, result.techniques):
        catalogued = (
            Path(technique, weakness, pattern)
            for weakness in weaknesses
            for pattern in catalogue[weakness].leads_to
            if technique.id in catalogue[pattern].leads_to
        )
        found.append(next(catalogued, Path(technique, first, None)))
    return found


def remedies(technique: Technique) -> list[str]:
    """All that ATT&CK lists as mitigating a technique, whatever the flaw."""
    return [mitigation for mitigation in technique.mitigations if mitigation not in _PLACEHOLDERS]


def countermeasures(result: Result, technique: Technique) -> list[str]:
    """D3FEND's countermeasures on the path to this technique: the best of each defence comes first."""
    ranked = zip_longest(*(d.countermeasures for d in result.defences if d.technique == technique.id))
    return list(dict.fromkeys(filter(None, chain.from_iterable(ranked))))[:_COUNTERMEASURES]


def advice_entries(result: Result) -> Iterator[str]:
    """The ids in the result's defences and detections, which its report's catalogue must name."""
    for defence in result.defences:
        yield from (defence.id, *defence.countermeasures)
    for detection in result.detections:
        yield from (detection.id, *detection.analytics)


def mitigations(result: Result) -> list[str]:
    """The ids of the ATT&CK mitigations among the result's defences, in order of use."""
    return [defence.id for defence in result.defences if kind_of(defence.id) is IdKind.MITIGATION]
