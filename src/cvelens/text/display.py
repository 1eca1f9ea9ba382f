"""Making text from inputs and catalogues fit to show."""

import re
import textwrap
from functools import lru_cache
from typing import cast

from cvelens.domain.gate_result import GateResult, Match
from cvelens.domain.incomplete import Cause
from cvelens.domain.report import Flag, FlagKind, Result, Source, Technique, Weakness

MITRE_NOTICE = (
    "CWE, CAPEC, ATT&CK and D3FEND content: Copyright © The MITRE Corporation, reproduced and distributed "
    "with its permission. CWE, CAPEC, ATT&CK and D3FEND are MITRE's trademarks. Terms of use: "
    "cwe.mitre.org/about/termsofuse.html, capec.mitre.org/about/termsofuse.html, "
    "attack.mitre.org/resources/legal-and-branding/terms-of-use"
)

_MATCHES_NAMED = 5
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_COMMON_NAME = re.compile(r"\('(.+?)'\)$")
_CAUSES = {
    Cause.INVALID: "invalid: an earlier report in the input left out rows that could not be read",
    Cause.SCAN: "scan: a scan in the input was not complete",
    Cause.SBOM: "sbom: an SBOM in the input may never have been scanned",
    Cause.KEV: "kev: not checked against a current KEV",
    Cause.EPSS: "epss: the EPSS scores are out of date",
}
_FLAGS = {
    FlagKind.DISCOURAGED: "MITRE discourages mapping to {}",
    FlagKind.PROHIBITED: "MITRE prohibits mapping to {}",
    FlagKind.NOT_A_WEAKNESS: "{} is a category, a view or deprecated, not a weakness",
    FlagKind.UNKNOWN: "{} is not in the catalogue",
    FlagKind.CONTRADICTED: "the text contradicts {}",
}


def one_line(text: str) -> str:
    """Without line breaks, terminal escapes or marks that reverse the reading order."""
    if text.isprintable() and "  " not in text:
        return text.strip()
    return _CONTROLS.sub("\ufffd", " ".join(text.split()))


def encodable[Value](value: Value) -> Value:
    """Python keeps the undecodable bytes of an argument or a file's name as characters that UTF-8 lacks."""
    if isinstance(value, str) and not value.isascii():
        return cast(Value, value.encode(errors="replace").decode())
    return value


def gist(paragraph: str) -> str:
    return textwrap.shorten(paragraph, 280, placeholder=" …")


@lru_cache(maxsize=4096)
def short_name(name: str) -> str:
    """`OS Command Injection` for `Improper Neutralization of … ('OS Command Injection')`."""
    common = _COMMON_NAME.search(name)
    return common[1] if common else name


def percent(confidence: float) -> str:
    """Never 0% or 100%: no prediction is certain."""
    return "<1%" if confidence <= 0.005 else f"{min(confidence, 0.99):.0%}"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def basis(answer: Weakness | Technique) -> str:
    """`predicted 93%`, or where a fact comes from."""
    if answer.source is Source.PREDICTED:
        return f"predicted {percent(answer.confidence)}"
    return answer.source.value


def explain_flag(flag: Flag) -> str:
    problem = _FLAGS[flag.kind].format(flag.cwe)
    if flag.better is None:
        return problem
    better = flag.better
    return f"{problem}; {better.id} {short_name(better.name)} fits better ({percent(better.confidence)})"


def notes_on(result: Result) -> list[str]:
    """What a reader should know beside the answers: doubts, flags, and what the input lacked."""
    notes = [result.reason] if result.reason else []
    if broader := result.broader:
        name = f"{broader.id} {short_name(broader.name)}"
        supported = f"the text supports only the broader {name} ({percent(broader.confidence)})"
        notes.append(explain_split(result) or supported)
    return [*notes, *map(explain_flag, result.flags), *result.notes]


def explain_cause(cause: Cause) -> str:
    """What a cause in a result's `incomplete` means for it."""
    return _CAUSES.get(cause, cause)


def explain_gate(gate: GateResult) -> str | None:
    """One line on how a gate ended, unless it simply passed."""
    if gate.tripped_by:
        number = counted(len(gate.tripped_by), "vulnerability", "vulnerabilities")
        return f"failed on {gate.name}: {number}: {_first_matches(gate.tripped_by)}"
    if gate.blocked_by:
        causes = ",".join(gate.blocked_by)
        remedy = f"mend what is incomplete, or accept it with --allow-incomplete={causes}"
        return f"could not check everything for the gate {gate.name}; {remedy}"
    remarks = [f"allowed to be incomplete: {', '.join(gate.allowed)}"] if gate.allowed else []
    if gate.waived:
        remarks.append(f"{len(gate.waived):,} waived: {_first_matches(gate.waived)}")
    if gate.near_misses:
        remarks.append(f"{len(gate.near_misses):,} not ruled out: {_first_matches(gate.near_misses)}")
    return f"passed {gate.name}; {'; '.join(remarks)}" if remarks else None


def _first_matches(matches: list[Match]) -> str:
    named = ", ".join(f"{match.id} ({match.reason})" for match in matches[:_MATCHES_NAMED])
    return f"{named}, ..." if len(matches) > _MATCHES_NAMED else named


def explain_split(result: Result) -> str | None:
    if not (result.split_between and result.broader):
        return None
    return f"{' and '.join(result.split_between)} split the vote; {result.broader.id} covers both"
