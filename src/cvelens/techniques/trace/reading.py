"""TRACE's pretrained parts, and the texts that they read: a record's CVSS cue and its query."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from cvelens.domain.cvss import describe, parse_cvss
from cvelens.domain.vulnerability import Vulnerability
from cvelens.knowledge import Knowledge
from cvelens.techniques.trace.cache import Cache
from cvelens.techniques.trace.encoder import Encoder
from cvelens.techniques.trace.predicates import Parser
from cvelens.text.display import short_name

_CUED_METRICS = ("AV:", "PR:", "UI:")
# Short enough that the encoder still reaches the CWE and CVSS behind it.
_LONGEST_DESCRIPTION = 800


class Encoders(msgspec.Struct, frozen=True):
    """Names on the Hugging Face hub, or folders."""

    phrases: str
    """Step 1's, for phrases, cues and technique text."""
    context: str
    """Step 2's, for the query and the candidate."""


_MINI = "sentence-transformers/all-MiniLM-L6-v2"
PRESETS = {
    "small": Encoders(_MINI, _MINI),
    "paper": Encoders("basel/ATTACK-BERT", "jackaduma/SecRoBERTa"),
}


@dataclass(frozen=True)
class Reader:
    parser: Parser
    phrases: Encoder
    context: Encoder

    @classmethod
    def of(cls, encoders: Encoders, cache: Cache) -> Reader:
        loaded = {name: Encoder(name, cache) for name in (encoders.phrases, encoders.context)}
        return cls(Parser(cache), loaded[encoders.phrases], loaded[encoders.context])


def access_conditions(record: Vulnerability) -> list[str]:
    vector = parse_cvss(record.cvss) if record.cvss else None
    return [c for c in vector.conditions if c.startswith(_CUED_METRICS)] if vector else []


def cue(record: Vulnerability) -> str:
    """The attack vector, privileges and interaction in words. Empty without a vector."""
    conditions = access_conditions(record)
    return f"Exploiting the vulnerability: {', '.join(map(describe, conditions))}." if conditions else ""


def queries(records: Sequence[Vulnerability], knowledge: Knowledge) -> list[str]:
    """Step 2's text: [description; CWE; CVSS]."""

    def query(record: Vulnerability) -> str:
        weaknesses = (f"{cwe} {short_name(knowledge[cwe].name)}." for cwe in record.cwe if cwe in knowledge)
        return " ".join([record.description[:_LONGEST_DESCRIPTION], *weaknesses, cue(record)]).strip()

    return [query(record) for record in records]


def technique_text(knowledge: Knowledge, technique: str) -> str:
    return f"{knowledge[technique].name}. {knowledge.prose[technique].definition}"
