"""CISA's SSVC decision, from the points that CISA has published and from estimates of the others."""

from cvelens.domain.asset import Criticality
from cvelens.domain.cvss import Cvss
from cvelens.domain.ssvc import Exploitation, MissionImpact, Ssvc, SsvcDecision, SsvcPoints, TechnicalImpact
from cvelens.domain.vulnerability import Severity

# CISA's decision table, version 2.0.3. By exploitation, automatable and technical impact: the decisions for
# a low, a medium and a high impact on the mission.
_DECISIONS = {
    ("none", False, "partial"): ("Track", "Track", "Track"),
    ("none", False, "total"): ("Track", "Track", "Track*"),
    ("none", True, "partial"): ("Track", "Track", "Attend"),
    ("none", True, "total"): ("Track", "Track", "Attend"),
    ("poc", False, "partial"): ("Track", "Track", "Track*"),
    ("poc", False, "total"): ("Track", "Track*", "Attend"),
    ("poc", True, "partial"): ("Track", "Track", "Attend"),
    ("poc", True, "total"): ("Track", "Track*", "Attend"),
    ("active", False, "partial"): ("Track", "Track", "Attend"),
    ("active", False, "total"): ("Track", "Attend", "Act"),
    ("active", True, "partial"): ("Attend", "Attend", "Act"),
    ("active", True, "total"): ("Attend", "Act", "Act"),
}
_MISSION_IMPACTS = {
    Criticality.LOW: MissionImpact.LOW,
    Criticality.MEDIUM: MissionImpact.MEDIUM,
    Criticality.HIGH: MissionImpact.HIGH,
    Criticality.CRITICAL: MissionImpact.HIGH,
}


def decide(
    published: SsvcPoints | None,
    *,
    kev: bool,
    cvss: Cvss | None,
    severity: Severity | None,
    criticality: Criticality | None,
) -> Ssvc:
    """The decision for one vulnerability on its most critical asset.

    KEV overrules a published exploitation, since CISA's records keep the value of the day of analysis.
    """
    published = published or SsvcPoints()
    stated = {
        "exploitation": Exploitation.ACTIVE if kev else published.exploitation,
        "automatable": published.automatable,
        "technical_impact": published.technical_impact,
        "mission": criticality,
    }
    exploitation = Exploitation.ACTIVE if kev else published.exploitation or Exploitation.NONE
    automatable = _seems_automatable(cvss) if published.automatable is None else published.automatable
    impact = published.technical_impact or _likely_impact(cvss, severity)
    mission = _MISSION_IMPACTS[criticality or Criticality.MEDIUM]
    decision = _DECISIONS[exploitation, automatable, impact][list(MissionImpact).index(mission)]
    inferred = tuple(name for name, value in stated.items() if value is None)
    return Ssvc(SsvcDecision(decision), exploitation, automatable, impact, mission, inferred)


def _seems_automatable(cvss: Cvss | None) -> bool:
    """Yes, unless the vector names an obstacle: to assume none is the safer mistake."""
    if cvss is None:
        return True
    obstacles = {"AV:A", "AV:L", "AV:P", "PR:L", "PR:H", "UI:R"}
    return obstacles.isdisjoint(cvss.conditions) and "/AC:H" not in cvss.vector


def _likely_impact(cvss: Cvss | None, severity: Severity | None) -> TechnicalImpact:
    """By the table with which CERT/CC derives it from CVSS or, without a vector, by the severity."""
    if cvss is None:
        is_total = severity in (Severity.CRITICAL, Severity.HIGH, None)
    else:
        is_total = any(
            needed <= set(cvss.conditions)
            for needed in ({"C:H", "I:H"}, {"PR:N", "C:H", "I:L"}, {"PR:N", "C:L", "I:H"})
        )
    return TechnicalImpact.TOTAL if is_total else TechnicalImpact.PARTIAL
