"""Checking analysts' decisions before they are stored, and reading and writing them as JSONL."""

import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta

import msgspec
from msgspec.structs import replace

from cvelens.domain.decision import Action, Decision
from cvelens.domain.entry_ids import IdKind, kind_of
from cvelens.domain.errors import CvelensError, InputError
from cvelens.domain.ids import public_id
from cvelens.knowledge import Kind, Knowledge
from cvelens.knowledge.lookup import parse_id

_ANSWERS = (Kind.WEAKNESS, Kind.TECHNIQUE, Kind.SUBTECHNIQUE)
_EARLIEST, _CLOCK_SKEW = datetime(1999, 1, 1, tzinfo=UTC), timedelta(days=2)


def checked(decision: Decision, knowledge: Knowledge) -> Decision:
    """The decision with its ids in MITRE's spelling. Raises if it accepts what cannot be an answer."""
    decision = _normalised(decision)
    if accepted := decision.accepted:
        entry = knowledge.get(accepted)
        if (successor := knowledge.current(accepted)) != accepted:
            raise CvelensError(f"{accepted} was revoked; {successor} replaces it")
        if entry is None:
            raise CvelensError(f"{accepted} is not in the catalogue")
        if entry.kind not in _ANSWERS or not entry.active:
            raise CvelensError(f"{accepted} cannot be an answer: it is a category, a view or deprecated")
    return decision


def read_decisions(content: bytes, origin: str) -> Iterator[Decision]:
    """JSONL as `write_decisions` gives it. Answers need not be in today's catalogues."""
    try:
        # PowerShell saves redirected output as UTF-16.
        text = content.decode(json.detect_encoding(content))
    except UnicodeError as error:
        raise InputError(origin, "not UTF-8 or UTF-16 text") from error
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            decision = _normalised(msgspec.json.decode(line, type=Decision))
        except (msgspec.DecodeError, UnicodeError, RecursionError, CvelensError) as error:
            raise InputError(origin, f"not a decision: {error}", number) from error
        if decision.time and not _EARLIEST < decision.time < datetime.now(UTC) + _CLOCK_SKEW:
            raise InputError(origin, f"a decision cannot be dated {decision.time.date()}", number)
        yield decision


def write_decisions(decisions: Iterable[Decision]) -> bytes:
    return msgspec.json.Encoder().encode_lines(decisions)


def _normalised(decision: Decision) -> Decision:
    try:
        # msgspec checks lengths and types only when decoding, so try the round trip that storing needs.
        decision = msgspec.json.decode(msgspec.json.encode(decision), type=Decision)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise CvelensError(f"not a decision: {error}") from error
    decision.key()  # Raises if the decision does not say which vulnerability it is about.
    if (decision.action == Action.REPLACE) != (decision.replacement is not None):
        raise CvelensError("replace needs a replacement, and no other action takes one")
    if decision.undoes and decision.action != Action.UNDO:
        raise CvelensError("only an undo takes `undoes`")
    if not decision.answer and decision.action != Action.UNDO:
        raise CvelensError(f"{decision.action} needs an answer, such as CWE-79 or T1190")
    answer = decision.answer and _answer_id(decision.answer)
    replacement = None if decision.replacement is None else _answer_id(decision.replacement)
    if replacement and (replacement == answer or kind_of(replacement) is not kind_of(answer)):
        raise CvelensError(f"replace {answer} with another {kind_of(answer)}")
    name = (decision.id or "").strip()
    return replace(decision, id=public_id(name) or name or None, answer=answer, replacement=replacement)


def _answer_id(text: str) -> str:
    found = parse_id(text)
    if not found or kind_of(found) not in (IdKind.CWE, IdKind.TECHNIQUE):
        raise CvelensError(f"{text[:80]!r} is not the id of a CWE or a technique, such as CWE-79 or T1190")
    return found
