"""Finding the catalogue entry that someone means, from an id, a name or a typo."""

import re
from difflib import get_close_matches

from cvelens.knowledge import Entry, Kind, Knowledge
from cvelens.text.display import short_name

_ID = re.compile(r"(CWE|CAPEC|DET|TA|T|M)?[\W_]*0*(\d{1,6})(?:[./](\d{1,3}))?", re.IGNORECASE)
_LINK = re.compile(r"https?://(cwe|capec|attack)\.mitre\.org/\S*?((?:[A-Z]+\d+/)?[A-Z]*\d+)(?:\.html|/)?")
_MAX_QUERY, _SUGGESTIONS = 200, 10


def spelled(text: str) -> str | None:
    """`CWE-79` for `79`, `cwe 79` or its page at MITRE, `T1059.007` for `t1059/7`; None for a name."""
    text = text.strip()[:_MAX_QUERY]
    if link := _LINK.fullmatch(text):
        text = link[2] if link[1] == "attack" else link[1] + link[2]
    if not (found := _ID.fullmatch(text)):
        return None
    prefix, number, narrower = (found[1] or "CWE").upper(), found[2], found[3]
    stem = f"{prefix}-{number}" if prefix in ("CWE", "CAPEC") else f"{prefix}{number:0>4}"
    return f"{stem}.{narrower:0>3}" if narrower else stem


def named(knowledge: Knowledge, text: str) -> list[Entry]:
    """The active entries of exactly this name, whatever the case and punctuation."""
    wanted = _words(text)
    return [
        e for e in knowledge.entries if e.active and wanted in (_words(e.name), _words(short_name(e.name)))
    ]


def suggest(knowledge: Knowledge, text: str) -> list[Entry]:
    text = text[:_MAX_QUERY]
    entries = [entry for entry in knowledge.entries if entry.active]
    if re.search(r"\d\d", text) and len(text.split()) == 1:
        ids = get_close_matches(
            spelled(text) or text.upper(), [e.id for e in entries], _SUGGESTIONS // 2, 0.7
        )
        if ids:
            return [knowledge[entry_id] for entry_id in ids]
    words = {entry.id: set(_words(_all_names(knowledge, entry))) for entry in entries}
    vocabulary = set().union(*words.values())
    wanted = [
        {known for known in vocabulary if known.startswith(word)}
        or set(get_close_matches(word, vocabulary, 3, 0.75))
        for word in _words(text)
    ]
    matches = [e for e in entries if wanted and all(spellings & words[e.id] for spellings in wanted)]
    matches.sort(key=lambda e: (e.kind in (Kind.DETECTION, Kind.CATEGORY), len(_words(short_name(e.name)))))
    return matches[:_SUGGESTIONS]


def _all_names(knowledge: Knowledge, entry: Entry) -> str:
    """With the initials, so that `uaf` finds Use After Free, and `xss` Cross-site Scripting."""
    initials = "".join("x" if word == "cross" else word[0] for word in _words(short_name(entry.name)))
    prose = knowledge.prose.get(entry.id) if entry.kind is Kind.WEAKNESS else None
    return " ".join((entry.name, initials, *(prose.terms if prose else ())))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())
