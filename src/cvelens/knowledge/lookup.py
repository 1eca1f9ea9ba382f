"""Finding the catalogue entry that someone means, from an id, a name or a typo."""

import re
from difflib import get_close_matches

from cvelens.knowledge import Entry, Kind, Knowledge
from cvelens.text.display import short_name

_ID = re.compile(r"(CWE|CAPEC|DET|TA|T|M)?[\W_]*0*(\d{1,6})(?:[./](\d{1,3}))?", re.IGNORECASE)
_COUNTERMEASURE = re.compile(r"D3[\W_]*([A-Z]{2,7})", re.IGNORECASE)
_LINK = re.compile(r"https?://(cwe|capec|attack)\.mitre\.org/\S*?((?:[A-Z]+\d+/)?[A-Z]*\d+)(?:\.html|/)?")
_LAST = (Kind.DETECTION, Kind.CATEGORY, Kind.COUNTERMEASURE)
_MAX_QUERY = 200
_ID_SUGGESTIONS, _NAME_SUGGESTIONS = 5, 10


def parse_id(text: str) -> str | None:
    """The id that someone typed, in its standard spelling, or None if the text is no id.

    `79`, `cwe 79` and the address of its page at MITRE all give `CWE-79`; `t1059/7` gives `T1059.007`.
    """
    text = text.strip()[:_MAX_QUERY]
    if link := _LINK.fullmatch(text):
        text = link[2] if link[1] == "attack" else link[1] + link[2]
    if countermeasure := _COUNTERMEASURE.fullmatch(text):
        return f"D3-{countermeasure[1].upper()}"
    if not (found := _ID.fullmatch(text)):
        return None
    prefix, number, subtechnique = (found[1] or "CWE").upper(), found[2], found[3]
    stem = f"{prefix}-{number}" if prefix in ("CWE", "CAPEC") else f"{prefix}{number:0>4}"
    return f"{stem}.{subtechnique:0>3}" if subtechnique else stem


def find_by_name(knowledge: Knowledge, text: str) -> list[Entry]:
    """The active entries of exactly this name, whatever the case and punctuation."""
    wanted = _words(text)
    found = [
        e for e in knowledge.entries if e.active and wanted in (_words(e.name), _words(short_name(e.name)))
    ]
    # D3FEND reuses some of ATT&CK's names, such as Multi-factor Authentication.
    return [entry for entry in found if entry.kind is not Kind.COUNTERMEASURE] or found


def suggest(knowledge: Knowledge, text: str) -> list[Entry]:
    """A few active entries that a mistyped id or a part of a name may mean, the likeliest first."""
    text = text[:_MAX_QUERY]
    entries = [entry for entry in knowledge.entries if entry.active]
    if re.search(r"\d\d", text) and len(text.split()) == 1:
        typed_id, ids = parse_id(text) or text.upper(), [entry.id for entry in entries]
        if close_ids := get_close_matches(typed_id, ids, n=_ID_SUGGESTIONS, cutoff=0.7):
            return [knowledge[entry_id] for entry_id in close_ids]
    return _matching_words(knowledge, entries, text)[:_NAME_SUGGESTIONS]


def _matching_words(knowledge: Knowledge, entries: list[Entry], text: str) -> list[Entry]:
    """The entries whose names have every typed word, its completion or its correction. Short names first."""
    words = {entry.id: set(_words(_all_names(knowledge, entry))) for entry in entries}
    vocabulary = set().union(*words.values())
    wanted = [
        {known for known in vocabulary if known.startswith(word)}
        or set(get_close_matches(word, vocabulary, n=3, cutoff=0.75))
        for word in _words(text)
    ]
    matches = [e for e in entries if wanted and all(spellings & words[e.id] for spellings in wanted)]
    matches.sort(key=lambda e: (e.kind in _LAST, len(_words(short_name(e.name)))))
    return matches


def _all_names(knowledge: Knowledge, entry: Entry) -> str:
    """The name, its synonyms and its initials, so that `uaf` and `xss` are found too."""
    initials = "".join("x" if word == "cross" else word[0] for word in _words(short_name(entry.name)))
    prose = knowledge.prose.get(entry.id) if entry.kind is Kind.WEAKNESS else None
    return " ".join((entry.name, initials, *(prose.terms if prose else ())))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())
