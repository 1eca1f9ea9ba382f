"""Putting each exposed vulnerability in a tier, and ordering those within one."""

from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from cvelens.defences import ssvc
from cvelens.defences.risk import SEVERITY_WEIGHTS, exposed_assets, is_exposed, severity
from cvelens.domain.asset import Asset, Criticality
from cvelens.domain.cvss import Cvss, describe, parse_cvss
from cvelens.domain.priority import Priority, Tier
from cvelens.domain.report import Result
from cvelens.domain.ssvc import Exploitation, SsvcPoints
from cvelens.domain.vulnerability import Severity
from cvelens.text.display import counted, percent

LIKELY_EPSS = 0.1
_TIER_BY_SEVERITY = {
    Severity.CRITICAL: Tier.CRITICAL,
    Severity.HIGH: Tier.HIGH,
    Severity.MEDIUM: Tier.MEDIUM,
    Severity.LOW: Tier.LOW,
    Severity.NONE: Tier.LOW,
    None: Tier.UNRATED,
}
_TIER_RANKS = {tier: -place for place, tier in enumerate(Tier)}
_CRITICALITY_RANKS = {None: 1} | {criticality: rank for rank, criticality in enumerate(Criticality)}
_IMPORTANT = (Criticality.HIGH, Criticality.CRITICAL)
# How far each of a vector's conditions keeps an attacker away.
_OBSTACLES = {"AV:A": 3, "AV:L": 6, "AV:P": 9, "PR:L": 1, "PR:H": 2, "UI:R": 1}


class Reach(NamedTuple):
    """The assets on which something is open."""

    assets: int = 0
    internet_facing: int = 0
    criticality: Criticality | None = None
    """The highest. An asset without one counts as medium."""

    @classmethod
    def of(cls, assets: Collection[Asset]) -> Reach:
        highest = max(assets, key=_importance).criticality if assets else None
        return cls(len(assets), sum(bool(asset.internet_facing) for asset in assets), highest)

    @property
    def is_alarming(self) -> bool:
        return bool(self.internet_facing) or self.criticality in _IMPORTANT

    def in_words(self) -> str:
        words = f"on {counted(self.assets, 'asset')}"
        if self.internet_facing:
            words += ", " if self.assets == 1 else f", {self.internet_facing:,} "
            words += "facing the internet"
        if self.criticality in _IMPORTANT:
            level = "business-critical" if self.criticality is Criticality.CRITICAL else "of high criticality"
            words += f", {level}" if self.assets == 1 else f", at least one {level}"
        return words


class Urgency(NamedTuple):
    """A key for sorting, where greater is more urgent. Each field only settles ties in those above it."""

    tier: int
    internet_facing: bool
    criticality: int
    ransomware: bool
    severity: float
    ease: int
    assets: int
    epss: float

    def within(self, reach: Reach) -> Urgency:
        """The same vulnerability's urgency on some of its assets."""
        criticality = _CRITICALITY_RANKS[reach.criticality]
        return self._replace(
            internet_facing=bool(reach.internet_facing), criticality=criticality, assets=reach.assets
        )


class _Facts(NamedTuple):
    """All that a priority depends on. Many results share theirs."""

    tier: Tier
    kev: bool
    kev_due: str | None
    ransomware: bool
    ssvc_points: SsvcPoints | None
    epss: str | None
    severity: Severity | None
    vector: str | None
    is_vector_stated: bool
    is_scanner_rated: bool
    reach: Reach


def prioritised(result: Result, assets: Mapping[str, Asset] | None = None) -> Result:
    """The result with its `priority`, or without one if it is not exposed. `assets` are by name."""
    if not is_exposed(result):
        return replace(result, priority=None) if result.priority else result
    rating = severity_or_suggested(result)
    its_assets = [assets[name] for name in exposed_assets(result)] if assets else None
    facts = _Facts(
        _tier(result, rating),
        result.kev,
        result.kev_due,
        result.ransomware,
        result.ssvc_points,
        None if result.epss is None else percent(result.epss),
        rating,
        _vector(result),
        bool(result.cvss),
        any(finding.severity and finding.exposed for finding in result.findings),
        Reach.of(its_assets) if its_assets else Reach(len(exposed_assets(result))),
    )
    return replace(result, priority=_priority(facts))


def urgency(result: Result) -> Urgency:
    """Where an exposed result stands among all. Without its `priority`, nothing is known of its assets."""
    rating, priority, vector = severity_or_suggested(result), result.priority, _vector(result)
    return Urgency(
        _TIER_RANKS[_tier(result, rating)],
        bool(priority and priority.internet_facing),
        _CRITICALITY_RANKS[priority.criticality if priority else None],
        result.ransomware,
        SEVERITY_WEIGHTS[rating or Severity.MEDIUM],
        _ease(vector),
        len(exposed_assets(result)),
        result.epss or 0.0,
    )


def tier_of(result: Result) -> Tier:
    return _tier(result, severity_or_suggested(result))


def first_reason(result: Result) -> str:
    """Why an exposed result is in its tier."""
    priority = result.priority or prioritised(result).priority
    return priority.reasons[0] if priority else ""


def severity_or_suggested(result: Result) -> Severity | None:
    return severity(result) or (result.suggested_cvss.severity if result.suggested_cvss else None)


def by_exposure(asset: Asset) -> tuple[bool, int, str]:
    """A key that sorts first the assets that face the internet, and then the most critical."""
    return not asset.internet_facing, -_CRITICALITY_RANKS[asset.criticality], asset.name


def _importance(asset: Asset) -> tuple[int, bool]:
    return _CRITICALITY_RANKS[asset.criticality], asset.criticality is not None


def _vector(result: Result) -> str | None:
    return result.cvss or (result.suggested_cvss.vector if result.suggested_cvss else None)


def _tier(result: Result, rating: Severity | None) -> Tier:
    if result.kev or (result.ssvc_points and result.ssvc_points.exploitation is Exploitation.ACTIVE):
        return Tier.EXPLOITED
    return Tier.LIKELY if (result.epss or 0.0) >= LIKELY_EPSS else _TIER_BY_SEVERITY[rating]


@lru_cache(maxsize=4096)
def _ease(vector: str | None) -> int:
    cvss = parse_cvss(vector) if vector else None
    return -sum(_OBSTACLES.get(condition, 0) for condition in cvss.conditions) if cvss else -1


@lru_cache(maxsize=16384)
def _priority(facts: _Facts) -> Priority:
    cvss, reach = parse_cvss(facts.vector) if facts.vector else None, facts.reach
    decision = ssvc.decide(
        facts.ssvc_points, kev=facts.kev, cvss=cvss, severity=facts.severity, criticality=reach.criticality
    )
    reasons = tuple(_reasons(facts, cvss))
    return Priority(facts.tier, reasons, decision, bool(reach.internet_facing), reach.criticality)


def _reasons(facts: _Facts, cvss: Cvss | None) -> Iterator[str]:
    if facts.kev:
        yield f"known to be exploited (KEV{f', due {facts.kev_due}' if facts.kev_due else ''})"
    elif facts.tier is Tier.EXPLOITED:
        yield "known to be exploited (CISA's SSVC)"
    elif facts.tier is Tier.LIKELY:
        yield f"likely to be exploited (EPSS {facts.epss})"
    if facts.ransomware:
        yield "used in ransomware campaigns"
    yield _severity_in_words(facts, cvss)
    if cvss:
        yield _way_in_words(cvss) + ("" if facts.is_vector_stated else " (predicted)")
    if facts.reach.assets:
        yield facts.reach.in_words()


def _severity_in_words(facts: _Facts, cvss: Cvss | None) -> str:
    if facts.severity is None:
        return "no severity is known"
    rating = "no impact" if facts.severity is Severity.NONE else f"{facts.severity} severity"
    if facts.is_scanner_rated or cvss is None:
        return rating
    return f"{rating} ({'' if facts.is_vector_stated else 'predicted '}CVSS {cvss.score})"


def _way_in_words(cvss: Cvss) -> str:
    """Such as `reachable over the network, needs user interaction`."""
    met = [condition for condition in cvss.conditions if condition == "AV:N" or condition in _OBSTACLES]
    if met == ["AV:N"]:
        return "reachable over the network without privileges"
    return ", ".join(map(describe, met))
