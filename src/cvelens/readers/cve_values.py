"""Telling a CVE id that is a value, and so names a finding, from one that is only mentioned.

Input of no known format is read as the user's own rows, a list of ids or plain text. Each of those readers
asks this module which CVEs the input holds, so that none is dropped for standing in an unexpected place.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from cvelens.domain.ids import TYPED_CVE, cves_in
from cvelens.domain.vulnerability import is_rejection
from cvelens.readers.words import is_placeholder

# A link can lack its scheme. In a line of a table, it ends where a cell with a CVE begins.
_LINK = re.compile(
    r" ?(?:https?://|www\.|(?<![\w.-])[\w.-]++(?<=\.(?:gov|org|com))/)(?:(?![,;:]CVE-)[^\s\"'<>|])+"
)
_NICKNAME = re.compile(r"\([^()]{1,40}\)")
_OTHER_ID = re.compile(r"\b[A-Z][A-Za-z]{1,15}(?:[-:][0-9A-Za-z]{1,12}){1,5}")
_CONJUNCTION = re.compile(r"\b(?:and|und|et|y)\b")
# Chinese and Japanese have no spaces, so each character counts as a word. Versions and file names do not.
_WORD = re.compile(r"[\u3040-\u9fff]|(?<![\w./@-])[^\W\d_]++(?![\w/@-]|\.\w)")
# Where one cell of a screen report or one JSON value ends, and what may end a label or a column.
_HARD_BREAK = re.compile(r"[\t\n|│┃]|\"[:,]")
_SOFT_BREAK = re.compile(r";| {2,}|(?<!CVE): | [-\u2013\u2014] |(?<=\S),(?=\S)")
_PROSE_WORD = re.compile(r"\b(?:[Tt]h(?:e|is|at)|which|der|die|das|l[ea]s?|el)\b")
_LABEL_CHARS = 60
_MOST_WORDS = 10
_REFERRING_WORD = re.compile(
    r"to|for|of|as|than|by|with|from|in|on|after|about|the|during|and|or|[Nn]ot|is|was|vs|cf|wie|zu|für|von|de|à|pour|como"
)
_REFERRING_PHRASE = re.compile(
    r"(?i)\b(?:similar|(?:un)?related|(?:un)?like|see|incomplete|regression|variant|duplicate|siehe|voir)\b"
)
# A sentence with one of these sets its own flaw beside another, or denies one.
_COMPARISON = re.compile(
    rf"{_REFERRING_PHRASE.pattern}|\b(?:differ\w*|distinct|separate|same|than|resembl\w*|compare\w*|confused"
    r"|such as|as in|as with|example|bypass\w* (?:of|for|the)|introduced|chain\w*|combin\w*|together|in part"
    r"|partial\w*|while|during|after|since|not (?:affect|appl|vulnerable|ha|contain|present)\w*)\b"
)
# The words before a CVE that make it a sentence's subject: none, a task, a bracket, or `has` and its kin.
_SUBJECT_LEAD = re.compile(
    r"(?i)^\W*(?:$|(?:security )?(?:up(?:grad|dat)e|patch|fix|bump|remediat\w+|mitigat\w+|resolve|address)\b)"
    r"|(?:[(\[]|\b(?:has|have|contains?|version with|vulnerability|found|detected|aka|to fix):? )$"
)
_SENTENCE_END = re.compile(r"[.!?](?!\s*[(\[]CVE)\s|[。\n]")
_LABELLED = re.compile(r"(?im)^[ *_-]*CVE(?:s| IDs?)?[ *_]*:(.*)$")
_VERB = re.compile(r" (?:is|was|are|were|ha[sd]|have|can|could|may|does|did|allows|lets|affects|describes)\b")
_AFFECTED_BY = re.compile(r"(?i)(?<!not )\b(?:vulnerable to|affected by)\W*$")

_OF_OTHERS = re.compile(
    r"\b(?:related|references?|referenced|x?refs|xref|see also|^see$|further reading|linked|links|mention\w*"
    r"|similar|duplicates?|previous(?:ly)?|replaces|supersed\w*|parent|pedigree|consult ?ids?"
    r"|ignor\w*|exclu\w*|suppress\w*|muted|skip(?:ped)?(?: cves?|$)|(?:allow|white) ?list\w*|waive\w*"
    r"|exceptions?|not affected|unaffected"
    r"|verwandte?|referenzen|verweise?|siehe|r[ée]f[ée]rences|liée?s|voir aussi|relacionad\w*|referencias)\b"
)
# OpenVAS and its kin call a finding's own CVEs "CVE references", and `2 ignored` only counts the others.
_NOT_OF_OTHERS = re.compile(
    r"^(?:cve|vulnerability) (?:ref|link)\w*|^reference cve$|\b(?:not|non|no|\d+) (?!affected)\w+"
)
_OF_TITLES = re.compile(
    r"(?:(?:vulnerability|finding|issue|alert) )?"
    r"(?:title|summary|synopsis|subject|name|finding|vulnerability|issue|titel|titre|betreff|schwachstelle)"
)
_OF_PROSE = re.compile(
    r"\b(?:desc\w*|details?|text|body|notes?|comments?|remarks?|solution|remediation|recommendation|mitigation|fix"
    r"|reason|justification|urls?|links?|kommentar\w*|bemerkung\w*|notiz\w*|beschreibung|commentaires?)\b"
)


class CveValue(NamedTuple):
    path: tuple[str, ...]
    """The column, or the series of members, under which it stands."""
    cves: list[str]
    alone: bool
    """The ids are the whole value or stand in a column of CVEs, and are not a part of a title."""
    holder: Mapping[str, object]
    """The row, or the object inside it, that has the value."""


def listed_cves(text: str) -> list[str]:
    """The CVEs of a text that holds only ids, with any punctuation and nicknames in brackets."""
    if not TYPED_CVE.search(text):
        return []
    text = _LINK.sub(" ", text)
    rest = _OTHER_ID.sub(" ", _NICKNAME.sub(" ", TYPED_CVE.sub(" ", text)))
    if any(map(str.isalpha, _CONJUNCTION.sub(" ", rest))):
        return []
    return cves_in(
        _NICKNAME.sub(lambda inside: "" if _REFERRING_PHRASE.search(inside[0]) else inside[0], text)
    )


def named_cves(text: str) -> list[str]:
    """The CVEs that a title, a label or a line of a table names. Those in a sentence or link are left out.

    `CVE-2021-44228 Log4Shell` and `Log4j RCE (CVE-2021-44228)` name one, and `Like CVE-2021-44228` does not.
    """
    if not TYPED_CVE.search(text) or is_rejection(text):
        return []
    named: list[str] = []
    label = ""
    for line in _HARD_BREAK.split(_LINK.sub("", text)):
        words_before, is_prose = 0, False
        for cell in _SOFT_BREAK.split(line):
            if not TYPED_CVE.search(cell):
                label = cell.strip()[-_LABEL_CHARS:] or label
            elif not (is_about_others(" ".join(label.split()[-3:])) or (words_before and _ends_open(label))):
                named += listed_cves(cell) or _named_in_cell(cell)
            words_before += len(_WORD.findall(cell))
            is_prose = is_prose or _PROSE_WORD.search(cell) is not None
            if is_prose and words_before > _MOST_WORDS:
                # Past this point, a colon or a double space is a sentence's punctuation.
                break
    return list(dict.fromkeys(named))


def subject_cves(text: str) -> list[str]:
    """The CVEs that a finding's own title or text is about, for a finding that has no other id.

    Beyond those that it names, these are the subject of its first sentence, as in `Upgrade Log4j to fix
    CVE-2021-44228` or `Lookups let attackers run code (CVE-2021-44228).`
    """
    if not TYPED_CVE.search(text):
        return []
    sentence = _SENTENCE_END.split(_LINK.sub("", text).strip(), maxsplit=1)[0]
    first = TYPED_CVE.search(sentence)
    is_subject = (
        first and _SUBJECT_LEAD.search(sentence[: first.start()]) and not _COMPARISON.search(sentence)
    )
    return named_cves(text) or (cves_in(sentence) if is_subject else [])


def labelled_cves(text: str) -> list[str]:
    """The CVEs on lines such as `CVE: CVE-2021-44228`, which are values even in the midst of prose."""
    return [cve for line in _LABELLED.findall(text) for cve in listed_cves(line)]


def _ends_open(label: str) -> bool:
    """Whether a label is the first half of a sentence, such as `an incomplete fix for`."""
    return _REFERRING_WORD.fullmatch(label.rpartition(" ")[2]) is not None and not _AFFECTED_BY.search(label)


def _named_in_cell(cell: str) -> list[str]:
    ids = list(TYPED_CVE.finditer(cell))
    before, after = cell[: ids[0].start()], cell[ids[0].end() :]
    if _WORD.search(before):
        is_sentence = len(_WORD.findall(cell)) > _MOST_WORDS or cell.rstrip().endswith((".", "。"))
        if not _AFFECTED_BY.search(before[-40:]) and (is_sentence or _refers(before)):
            return []
    elif _is_predicate(after):
        return []
    named = cves_in(ids[0][0])
    for previous, following in zip(ids, ids[1:], strict=False):  # noqa: RUF007
        between = _CONJUNCTION.sub(" ", cell[previous.end() : following.start()])
        if _refers(between) or len(_WORD.findall(between)) > 4:
            break
        named += cves_in(following[0])
    return named


def _is_predicate(after: str) -> bool:
    """Whether the words after an id make it the subject of a sentence."""
    if not re.match(r" [a-z]", after) or len(_WORD.findall(after)) <= 4:
        return False
    return bool(_VERB.match(after)) or "." in re.sub(r"\.\w", "", after)


def _refers(before: str) -> bool:
    """Whether the words before an id point to it as to something else."""
    last_word = re.search(r"(\w+) +[`*_\"'\[]*$", before[-40:])
    return bool(_REFERRING_PHRASE.search(before) or (last_word and _REFERRING_WORD.fullmatch(last_word[1])))


@lru_cache(maxsize=1024)
def is_about_others(header: str) -> bool:
    """Whether a column, member or heading lists related, referenced or ignored ids."""
    return _OF_OTHERS.search(_NOT_OF_OTHERS.sub("", _words_of(header))) is not None


@lru_cache(maxsize=1024)
def holds_prose(header: str) -> bool:
    return _OF_PROSE.search(_words_of(header)) is not None


@lru_cache(maxsize=1024)
def holds_titles(header: str) -> bool:
    return _OF_TITLES.fullmatch(_words_of(header)) is not None


@lru_cache(maxsize=1024)
def holds_cves(header: str) -> bool:
    """Whether a column or member exists to list CVEs, as `Other CVEs` does."""
    return re.search(r"(?i)cve(?:s|[ _]?ids?|[ _]?list)?$", header.strip()) is not None


def _words_of(header: str) -> str:
    """`related cves` for `relatedCVEs` or `Related_CVEs`."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", header).strip().casefold()


def cve_values(
    holder: Mapping[str, object], path: tuple[str, ...] = (), *, even_of_others: bool = False
) -> Iterator[CveValue]:
    """Every CVE that a row or JSON object holds as a value or as a member's name, at any depth."""
    for name, value in holder.items():
        if not isinstance(name, str):
            continue
        if "CVE-" in name and (cves := listed_cves(name)) and not is_placeholder(str(value)):
            yield CveValue(path or (name,), cves, True, holder)
        may_hold_cves = TYPED_CVE.search(value) if isinstance(value, str) else True
        if may_hold_cves and (even_of_others or not is_about_others(name)):
            yield from _in_value(value, (*path, name), holder, even_of_others)


def _in_value(
    value: object, path: tuple[str, ...], holder: Mapping[str, object], even_of_others: bool
) -> Iterator[CveValue]:
    if isinstance(value, str):
        if cves := listed_cves(value):
            yield CveValue(path, cves, True, holder)
        elif cves := (labelled_cves if holds_prose(path[-1]) else named_cves)(value):
            yield CveValue(path, cves, holds_cves(path[-1]), holder)
    elif isinstance(value, Mapping):
        yield from cve_values(value, path, even_of_others=even_of_others)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _in_value(item, path, holder, even_of_others)


def split_id(cell: str) -> tuple[str, list[str]]:
    """An id as it was written: the tool's or user's own part, if it has one, and the CVEs in it.

    `BDSA-1 (CVE-2021-44228)` and `acme-cve-2021-44228` have both. A nickname is no part of an id.
    """
    cves = cves_in(cell)
    if not cves:
        return cell, []
    first = cell.split()[0].strip(",;:")
    is_own = first[0].isalnum() and not first.upper().startswith(("CVE", "HTTP")) and "-" in first
    return (first.partition("(")[0] if is_own and re.search(r"\d", first) else ""), cves
