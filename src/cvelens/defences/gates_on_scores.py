"""The gates on what others have scored: severity and EPSS."""

from dataclasses import dataclass

from cvelens.defences.credibility import LIKELY
from cvelens.defences.gates import Gate, unknown_advisory
from cvelens.domain.cvss import parse_cvss
from cvelens.domain.ids import is_cve
from cvelens.domain.incomplete import Cause
from cvelens.domain.report import Result, Settings, Status
from cvelens.domain.suggested_cvss import SuggestedCvss
from cvelens.domain.vulnerability import Finding, Severity

EPSS = "epss"
_RANKS = {severity: rank for rank, severity in enumerate(Severity)}


@dataclass(frozen=True)
class SeverityGate(Gate):
    """Trips on a finding of this severity or above. A suggested vector is no rating, and trips nothing."""

    level: Severity

    def breach(self, result: Result) -> str | None:
        worst = max(filter(None, _ratings(result)), key=_RANKS.__getitem__, default=None)
        return worst.value if worst and self._reached_by(worst) else None

    def near_miss(self, result: Result) -> str | None:
        if all(_ratings(result)):
            return None
        suggested = result.suggested_cvss
        return f"not rated, predicted {suggested.severity}" if suggested else "not rated"

    def blind_spot(self, result: Result, settings: Settings | None) -> Cause | None:
        """An unrated finding blocks the gate if its text suggests the level, or if it has no text.

        It also does if nothing on its asset is rated, which only the whole report shows: see `unrated`.
        """
        if all(_ratings(result)):
            return None
        suggested = result.suggested_cvss
        is_suspect = suggested is not None and self._is_likely_reached(suggested)
        return Cause.SEVERITY if is_suspect or result.status is Status.UNRESOLVED else None

    def _is_likely_reached(self, suggested: SuggestedCvss) -> bool:
        """An unsure guess at the level itself is as likely to be one below it."""
        if suggested.severity is self.level:
            return suggested.severity_confidence >= LIKELY
        return self._reached_by(suggested.severity)

    def _reached_by(self, severity: Severity) -> bool:
        return _RANKS[severity] >= _RANKS[self.level]


def unrated(result: Result) -> list[Finding]:
    """The findings that have no severity, not even by a stated CVSS vector."""
    return [] if _stated_severity(result) else [f for f in result.findings if not f.severity]


def _ratings(result: Result) -> list[Severity | None]:
    """For each finding, the scanner's rating, since it knows the platform; otherwise the stated vector's."""
    stated = _stated_severity(result)
    return [finding.severity or stated for finding in result.findings]


def _stated_severity(result: Result) -> Severity | None:
    vector = parse_cvss(result.cvss) if result.cvss else None
    return Severity.of_score(vector.score) if vector else None


@dataclass(frozen=True)
class EpssGate(Gate):
    """Trips on an EPSS score of `least` or more."""

    least: float

    blocked_by = Gate.blocked_by | {Cause.EPSS}

    def breach(self, result: Result) -> str | None:
        if result.epss is None or result.epss < self.least:
            return None
        return f"EPSS {100 * result.epss:g}%"

    def near_miss(self, result: Result) -> str | None:
        if result.epss is not None:
            return None
        return "no EPSS score yet" if is_cve(result.id) else "no CVE id"

    def blind_spot(self, result: Result, settings: Settings | None) -> Cause | None:
        return unknown_advisory(result) if result.epss is None else None
