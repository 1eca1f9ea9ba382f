"""The words that scanners and people use for severity, for a finding's state, for yes and for nothing."""

import re
from contextlib import suppress
from datetime import date
from functools import lru_cache
from unicodedata import normalize

from cvelens.domain.vulnerability import FindingState, Severity, VexAnalysis

FALSE_POSITIVE, RISK_ACCEPTED = "falsepositive", "riskaccepted"

_SEVERITY_WORDS = {
    Severity.NONE: "none info informational information log",
    Severity.LOW: "low negligible minor minimal unimportant",
    Severity.MEDIUM: "medium moderate",
    Severity.HIGH: "high important serious",
    Severity.CRITICAL: "critical urgent",
}
_STATE_WORDS = {
    FindingState.UNDER_INVESTIGATION: "underinvestigation intriage",
    FindingState.NOT_AFFECTED: "notaffected knownnotaffected unaffected notapplicable",
    FindingState.FIXED: "fixed firstfixed resolved resolvedwithpedigree remediated patched closed",
    FindingState.DISMISSED: "dismissed autodismissed ignored suppressed rejected withdrawn "
    f"{FALSE_POSITIVE} {RISK_ACCEPTED} acceptedrisk",
    FindingState.INFORMATIONAL: "informational",
}
_SEVERITIES = {word: severity for severity, words in _SEVERITY_WORDS.items() for word in words.split()}
_STATES = {word: state for state, words in _STATE_WORDS.items() for word in words.split()}
# CycloneDX has no state for an accepted risk: the flaw is exploitable, and will not be fixed.
_ACCEPTED = VexAnalysis("exploitable", response=("will_not_fix",))
_DISMISSALS = {
    FALSE_POSITIVE: VexAnalysis("false_positive"),
    RISK_ACCEPTED: _ACCEPTED,
    "acceptedrisk": _ACCEPTED,
}
# What may stand around a state without changing it: a list's number, a tick, a full stop.
_STATE_DECORATION = re.compile(r"^\d+[ .)-]+(?=\D)|[\s_.\-\u2010-\u2015\u2705\u2713\u2714\ufe0f]")
# A spreadsheet's TRUE and a person's yes, in the languages that spreadsheets are most often saved in.
_YES = re.compile(
    r"true|t|yes|y|x|1|wahr|ja|vrai|oui|verdadero|s[ií]|vero|verdadeiro|sim|waar|sant|sand|prawda|tak"
    r"|истина|да|rejected|withdrawn|\d{4}-\d\d-\d\d(?:[t ].*)?|\d\d?[./-]\d\d?[./-]\d{2,4}(?: .*)?"
)
# Dates that programs write for "never".
_ZERO_DATE = re.compile(r"000[01]-|1899-|1900-01-0|1970-01-01|9999-|00?[./-]")
_PLACEHOLDER = re.compile(
    r"[\W_]*+(?:n[/.]?[ad]|n[/.]?v|k\.? ?a|none|null|nil|na[nt]|tb[acd]|unknown|undefined|unassigned"
    r"|blank|empty|not (?:available|applicable|assigned|set)|no ?cves?|no registered hostname"
    r"|keine?|unbekannt|aucune?|inconnu|ningun[oa]|desconocido)?[\W_]*+",
    re.IGNORECASE,
)
_LONGEST_PLACEHOLDER = 30


def is_placeholder(cell: str) -> bool:
    """Whether a cell is empty, or says so with `N/A`, `-`, `TBD` or the like."""
    if not cell or len(cell) > _LONGEST_PLACEHOLDER or cell[-1].isdigit():
        return not cell
    return _PLACEHOLDER.fullmatch(cell) is not None


@lru_cache(maxsize=256)
def is_yes(cell: str) -> bool:
    """Whether a flag is set, by a known word for yes or by a date. Any other word leaves it unset."""
    word = cell.strip().casefold()
    return _YES.fullmatch(word) is not None and not _ZERO_DATE.match(word)


@lru_cache(maxsize=256)
def severity_of(word: str) -> Severity | None:
    return _SEVERITIES.get(re.sub("[^a-z]", "", normalize("NFKC", word).lower()))


def iso_date(value: object) -> str | None:
    """The date with which an ISO 8601 date or time starts. None for anything else, and for Go's year 1."""
    if isinstance(value, str) and value.startswith(("19", "20")):
        with suppress(ValueError):
            return date.fromisoformat(value[:10]).isoformat()
    return None


def number_in(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def rating(score: float | None) -> str:
    """The word for a CVSS score, or nothing where there is no score."""
    return "" if score is None else Severity.of_score(score)


@lru_cache(maxsize=256)
def state_of(word: str) -> FindingState:
    """Only a known word, standing alone, closes a finding: `not fixed` and `fixed in 2.1` leave it open."""
    return _STATES.get(_bare_state(word), FindingState.AFFECTED)


@lru_cache(maxsize=256)
def dismissal_of(word: str) -> VexAnalysis | None:
    """Whether a dismissed finding is a false positive or an accepted risk, where its state says so."""
    return _DISMISSALS.get(_bare_state(word))


def _bare_state(word: str) -> str:
    return _STATE_DECORATION.sub("", normalize("NFKC", word).strip().casefold())
