"""Finding the catalogue entry that someone means, from an id, a name or a typo."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from functools import cache
from pathlib import Path

from cvelens.domain.entry_ids import without_subtechnique
from cvelens.knowledge import Entry, Kind, Knowledge
from cvelens.text.display import short_name

_ID = re.compile(r"(CWE|CAPEC|DET|TA|T|M)?[\W_]*0*(\d{1,6})(?:[./](\d{1,3}))?", re.IGNORECASE)
_COUNTERMEASURE = re.compile(r"D3[\W_]*([A-Z]{2,7})", re.IGNORECASE)
_LINK = re.compile(r"https?://(cwe|capec|attack)\.mitre\.org/\S*?((?:[A-Z]+\d+/)?[A-Z]*\d+)(?:\.html|/)?")
_LAST = (Kind.DETECTION, Kind.CATEGORY, Kind.COUNTERMEASURE)
_NUMBER_ALONE = re.compile(r"[\d./]+")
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


def search(knowledge: Knowledge, text: str, kinds: Collection[Kind] = ()) -> list[Entry]:
    """What a search box offers for the text: the entry with that id and those below it, or else suggestions.

    `kinds` narrows the catalogue before the best are picked.
    """
    text = text.strip()[:_MAX_QUERY]
    # `CWE-79: Cross-site Scripting`, as it is copied from a page, is an id too.
    typed = text if parse_id(text) else re.split(r"[:\s]", text)[0].rstrip(".")
    if typed != text and _NUMBER_ALONE.fullmatch(typed):
        return suggest(knowledge, text, kinds)
    spellings = (typed, f"T{typed}") if _NUMBER_ALONE.fullmatch(typed) else (typed,)
    ids = [knowledge.current(found) for found in map(parse_id, spellings) if found]
    named = [knowledge[id] for id in ids if id in knowledge]
    below = [
        e for e in knowledge.entries if e.active and e.id not in ids and without_subtechnique(e.id) in ids
    ]
    if not named:
        return suggest(knowledge, text, kinds)
    return [entry for entry in (*named, *below) if not kinds or entry.kind in kinds]


def suggest(knowledge: Knowledge, text: str, kinds: Collection[Kind] = ()) -> list[Entry]:
    """A few active entries that a mistyped id or a part of a name may mean, the likeliest first."""
    text = text[:_MAX_QUERY]
    entries = [entry for entry in knowledge.entries if entry.active and (not kinds or entry.kind in kinds)]
    if re.search(r"\d\d", text) and len(text.split()) == 1:
        typed_id, ids = parse_id(text) or text.upper(), [entry.id for entry in entries]
        if close_ids := get_close_matches(typed_id, ids, n=_ID_SUGGESTIONS, cutoff=0.7):
            return [knowledge[entry_id] for entry_id in close_ids]
    return _matching_words(knowledge, entries, text)[:_NAME_SUGGESTIONS]


def _matching_words(knowledge: Knowledge, entries: list[Entry], text: str) -> list[Entry]:
    """The entries that have every typed word, its completion or its correction, in some name of theirs.

    First come those with a name that is just the text, then those that have the words whole, then those
    with a name that starts so, then those with the words in their short name, and then the shortest.
    """
    typed = _words(text)
    names = {entry.id: list(map(_words, _names(knowledge, entry))) for entry in entries}
    words = {entry.id: {_initials(entry)}.union(*names[entry.id]) for entry in entries}
    vocabulary = set().union(*words.values())
    wanted = [
        {known for known in vocabulary if known.startswith(word)}
        or set(get_close_matches(word, vocabulary, n=3, cutoff=0.75) if len(word) > 3 else ())
        for word in typed
    ]

    def place_of_exact_name(entry: Entry) -> int | None:
        # Joined, so that `useafterfree` and `hard coded` are names too.
        joined = ["".join(name) for name in names[entry.id]]
        return joined.index("".join(typed)) if "".join(typed) in joined else None

    def shortest_completion(entry: Entry) -> int:
        """The length of its shortest name that starts with the typed words, or their completions."""
        starting = (name for name in names[entry.id] if all(map(str.startswith, name, typed, strict=False)))
        return min((len(name) for name in starting if len(name) >= len(typed)), default=_MAX_QUERY)

    def rank(entry: Entry) -> tuple[int, ...]:
        exact, own_words = place_of_exact_name(entry), _words(short_name(entry.name))
        return (
            entry.kind in _LAST,
            2 if exact is None else min(exact, 1),
            0 if words[entry.id].issuperset(typed) else shortest_completion(entry),
            not all(spellings.intersection(own_words) for spellings in wanted),
            len(own_words),
        )

    matches = [
        entry
        for entry in entries
        if all(spellings & words[entry.id] for spellings in wanted) or place_of_exact_name(entry) is not None
    ]
    return sorted(matches, key=rank) if typed else []


def _names(knowledge: Knowledge, entry: Entry) -> list[str]:
    """All that an entry is called, with its short name first."""
    prose = knowledge.prose.get(entry.id) if entry.kind is Kind.WEAKNESS else None
    alternate_terms = [term for terms in (prose.terms if prose else ()) for term in terms.split(" / ")]
    abbreviations = re.findall(r"\(([A-Z]+)\)", entry.name)
    return [short_name(entry.name), entry.name, *abbreviations, *_terms().get(entry.id, ()), *alternate_terms]


def _initials(entry: Entry) -> str:
    """Such as `uaf` and `xss`."""
    return "".join("x" if word == "cross" else word[0] for word in _words(short_name(entry.name)))


@cache
def _terms() -> dict[str, list[str]]:
    _, *lines = Path(__file__).with_name("terms.tsv").read_text("utf-8").splitlines()
    return {id: terms.split(", ") for id, terms in (line.split("\t") for line in lines)}


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())
