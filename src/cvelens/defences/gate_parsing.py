"""Reading a condition of `--fail-on`. One that could never trip is refused."""

from difflib import get_close_matches

from cvelens.defences.gates import KEV, EntryGate, Gate, KevGate
from cvelens.defences.gates_on_scores import EPSS, EpssGate, SeverityGate
from cvelens.domain.errors import CvelensError
from cvelens.domain.options import Question
from cvelens.domain.vulnerability import Severity
from cvelens.knowledge import Entry, Kind, Knowledge, Relation
from cvelens.knowledge.lookup import find_by_name, parse_id
from cvelens.text.display import short_name

_CWE_KINDS = (Kind.WEAKNESS, Kind.CATEGORY, Kind.VIEW)
_ATTACK_KINDS = (Kind.TECHNIQUE, Kind.SUBTECHNIQUE, Kind.TACTIC)
_MAX_CHARACTERS = 200
# How alike two spellings must be, from 0 to 1: about one slip in five letters.
_CLOSE = 0.8
# Every entry has some confidence, so a gate at 0 would trip on anything, and its report keep them all.
_LOWEST_CONFIDENCE = 0.01
# With the words that Grype, npm, Red Hat and Microsoft have for the same levels.
_SEVERITIES = {severity.value: severity for severity in Severity} | {
    "negligible": Severity.LOW,
    "moderate": Severity.MEDIUM,
    "important": Severity.HIGH,
}


def parse_gate(text: str, knowledge: Knowledge) -> Gate:
    """`kev`, a severity, `epss:0.1`, or a technique, tactic or CWE with any confidence: `impact:80%`."""
    text = text[:_MAX_CHARACTERS]
    target, colon, confidence = map(str.strip, text.partition(":"))
    word = target.lower()
    if colon and (word == KEV or word in _SEVERITIES):
        raise CvelensError(f"--fail-on {text}: {word} is a fact, and takes no confidence")
    if word == KEV:
        return KevGate()
    if level := _SEVERITIES.get(word):
        return SeverityGate(
            level.value, level.value if level is Severity.CRITICAL else f"{level} or above", level
        )
    if word == EPSS:
        score = _fraction(confidence, f"--fail-on {text}: give a score from 0 to 1, as in epss:0.1")
        return EpssGate(f"{EPSS}:{score:g}", f"EPSS of {100 * score:g}% or more", score)
    entry = _entry(target, knowledge)
    least = _confidence(confidence, text) if colon else None
    return EntryGate(
        entry.id if least is None else f"{entry.id}:{least:g}",
        f"{entry.id} {short_name(entry.name)}" + ("" if least is None else f" at {100 * least:g}%"),
        Question.CWE if entry.kind in _CWE_KINDS else Question.ATTACK,
        _included(entry, parse_id(target), knowledge),
        least,
    )


def _included(entry: Entry, typed_id: str | None, knowledge: Knowledge) -> frozenset[str]:
    ids = [entry.id]
    if typed_id not in (None, entry.id):
        # A revoked technique's sub-techniques can have moved to other parents than its own successor.
        ids += [knowledge.current(old.id) for old in knowledge.entries if old.id.startswith(f"{typed_id}.")]
    found = set(ids)
    # Revoked ids are included, as a saved report may hold them.
    relations = (Relation.CHILD_OF, Relation.MEMBER_OF, Relation.ACHIEVES, Relation.REVOKED_BY)
    for broader in ids:
        narrower = {source for relation in relations for source in knowledge.sources(relation, broader)}
        ids += narrower - found
        found |= narrower
    return frozenset(found)


def _confidence(text: str, gate: str) -> float:
    refusal = f"--fail-on {gate}: the confidence must be from 0 to 1, as in T1190:0.6"
    return max(_fraction(text, refusal), _LOWEST_CONFIDENCE)


def _fraction(text: str, refusal: str) -> float:
    """A number from 0 to 1, written as `0.6` or `60%`."""
    try:
        # An exponent is exact where a division is not: 0.7 / 100 is less than 0.007.
        number = float(text[:-1].strip() + "e-2" if text.endswith("%") else text)
    except ValueError:
        raise CvelensError(refusal) from None
    if not 0 <= number <= 1:
        raise CvelensError(refusal)
    return number


def _entry(target: str, knowledge: Knowledge) -> Entry:
    # A bare number could be a CWE, a technique or a CVSS score.
    entry = None if target.isdigit() else knowledge.get(knowledge.current(parse_id(target) or ""))
    if entry and _can_be_gated(entry):
        return entry
    if tactics := [found for found in find_by_name(knowledge, target) if found.kind is Kind.TACTIC]:
        return tactics[0]
    hint = f"; did you mean {' or '.join(close)}?" if (close := _close_gates(target, knowledge)) else ""
    expected = "a severity, epss:SCORE, a current technique, a tactic, a CWE or kev"
    raise CvelensError(f"--fail-on {target or repr('')}: not {expected}{hint}")


def _can_be_gated(entry: Entry) -> bool:
    """Records still state deprecated CWEs, but nothing is mapped to a deprecated technique."""
    return entry.kind in _CWE_KINDS or (entry.kind in _ATTACK_KINDS and entry.active)


def _close_gates(target: str, knowledge: Knowledge) -> list[str]:
    entries = [entry for entry in knowledge.entries if entry.active and _can_be_gated(entry)]
    if target.isdigit():
        return [_label(entry) for entry in entries if entry.id in (f"CWE-{target}", f"T{target}")]
    if target.lower().startswith(EPSS):
        return ["epss:0.1"]
    if parse_id(target):
        # Ids with neighbouring numbers have nothing to do with each other.
        return []
    typed = target.lower().replace("-", " ").replace("_", " ")
    if sorted(typed) == sorted(KEV):
        return [KEV]
    spellings = {KEV: KEV} | {level.value: level.value for level in Severity}
    # Tactics come last, so that they win over a CWE category of the same name.
    for entry in sorted(entries, key=lambda entry: entry.kind is Kind.TACTIC):
        for spelling in (entry.id, short_name(entry.name)):
            spellings[spelling.lower().replace("-", " ")] = _label(entry)
    return [spellings[found] for found in get_close_matches(typed, spellings, 1, _CLOSE)]


def _label(entry: Entry) -> str:
    return f"{entry.id} ({short_name(entry.name)})"
