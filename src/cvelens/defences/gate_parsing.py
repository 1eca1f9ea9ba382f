"""Reading a condition of `--fail-on`. One that could never trip is refused."""

from difflib import get_close_matches

from cvelens.defences.gates import KEV, EntryGate, Gate, KevGate
from cvelens.domain.errors import CvelensError
from cvelens.domain.options import Question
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


def parse_gate(text: str, knowledge: Knowledge) -> Gate:
    """`kev`, or a technique, tactic or CWE with an optional confidence: `T1190:0.6`, `impact:80%`."""
    text = text[:_MAX_CHARACTERS]
    target, colon, confidence = map(str.strip, text.partition(":"))
    if target.lower() == KEV:
        if colon:
            raise CvelensError(f"--fail-on {text}: {KEV} is a fact, and takes no confidence")
        return KevGate()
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
    try:
        least = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        least = -1
    if not 0 <= least <= 1:
        raise CvelensError(f"--fail-on {gate}: the confidence must be from 0 to 1, as in T1190:0.6")
    return max(least, _LOWEST_CONFIDENCE)


def _entry(target: str, knowledge: Knowledge) -> Entry:
    # A bare number could be a CWE, a technique or a CVSS score.
    entry = None if target.isdigit() else knowledge.get(knowledge.current(parse_id(target) or ""))
    if entry and _can_be_gated(entry):
        return entry
    if tactics := [found for found in find_by_name(knowledge, target) if found.kind is Kind.TACTIC]:
        return tactics[0]
    hint = f"; did you mean {' or '.join(close)}?" if (close := _close_gates(target, knowledge)) else ""
    raise CvelensError(
        f"--fail-on {target or repr('')}: not a current technique, a tactic, a CWE or kev{hint}"
    )


def _can_be_gated(entry: Entry) -> bool:
    """Records still state deprecated CWEs, but nothing is mapped to a deprecated technique."""
    return entry.kind in _CWE_KINDS or (entry.kind in _ATTACK_KINDS and entry.active)


def _close_gates(target: str, knowledge: Knowledge) -> list[str]:
    entries = [entry for entry in knowledge.entries if entry.active and _can_be_gated(entry)]
    if target.isdigit():
        return [_label(entry) for entry in entries if entry.id in (f"CWE-{target}", f"T{target}")]
    if parse_id(target):
        # Ids with neighbouring numbers have nothing to do with each other.
        return []
    typed = target.lower().replace("-", " ").replace("_", " ")
    if sorted(typed) == sorted(KEV):
        return [KEV]
    spellings = {KEV: KEV}
    # Tactics come last, so that they win over a CWE category of the same name.
    for entry in sorted(entries, key=lambda entry: entry.kind is Kind.TACTIC):
        for spelling in (entry.id, short_name(entry.name)):
            spellings[spelling.lower().replace("-", " ")] = _label(entry)
    return [spellings[found] for found in get_close_matches(typed, spellings, 1, _CLOSE)]


def _label(entry: Entry) -> str:
    return f"{entry.id} ({short_name(entry.name)})"
