"""Finding, by their wording, the clauses of a text that rule a flaw out.

Most negative words in an advisory state a flaw ("does not check the length"). So a clause is a plain
denial only where it negates a flaw's name, or has one beside a phrase such as "false positive".
In the word lists, `_` joins the words of a phrase.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from cvelens.models.arrays import Ints, Keys, Mask
from cvelens.text.tokens import Tokens, tokenize

Span = tuple[int, int]

_NEGATIVE = """
    not no never neither nor none nothing nobody nope cannot isnt wasnt arent doesnt didnt cant couldnt
    rather_than instead_of as_opposed unable_to failed_to absence_of
"""
_DISMISSING = """
    immune unaffected invulnerable impossible unfounded mistaken mistakenly misclassified misreported
    misidentified misdiagnosed mislabeled mislabelled retracted retract withdraw withdrawn debunked disproved
    refuted dismissed disregard suspected suspicion resistant resists withstood unrelated_to false_positive
    false_positives false_alarm ruled_out rule_out rules_out ruling_out safe_from safe_against is_free
    free_from protected_against protected_from hardened_against secure_against red_herring looked_like
    sounds_like seemed_like smelled_like we_thought i_thought first_thought reported_as filed_as flagged_as
    triaged_as labelled_as labeled_as mistook was_wrong as_invalid is_absent excluded excludes precludes
    dispute disputes groundless alleged blamed misfiled cleared_of non_issue without_success guards_against
    wrong_label is_out looks_like wrongly_referred doubted discounted eliminated_as set_aside misattribution
    misleading in_error far_from contrary_to superseded declined found_safe predates
    is_unreachable nonexistent is_bogus is_spurious baseless fictional non_starter
"""
# In a short note, these often say that something is in order.
_REASSURING = """
    correctly adequately safe safely harmless fine intentional hardened blocked filtered sanitised sanitized
    refused rejected tested fails guess mistake sorry wrong although invalid does_have does_check in_bounds
    as_expected is_right report_says properly effective appropriate clean redacted stopped caught unlike
    already are_off is_off before_any eliminates avoids prevents defeats blocks stops thwarts foils withstands
    survives survived rejects neutralises neutralizes guarded shielded defended clear_of it_free be_free
    are_free was_free devoid zero_cross up_zero has_zero found_zero passed_all up_empty nowhere attacks_fail
    all_failed as_intended as_designed untrue myth erroneously incorrectly_labelled wrongly falsely supposed
    supposedly purported claimed resembles resembled appears_to seems_to
"""
_COPULAS = "is are was were been proved turned"
# After a flaw's name and a copula, these say that the flaw is there.
_CONFIRMING = """
    possible present exploitable exploited demonstrated confirmed reproduced reproducible reachable triggered
    triggerable achievable trivial easy blind hit real serious severe critical
"""
# These are usual there too. Any other word may dismiss the flaw.
_NEUTRAL = """
    found discovered identified detected observed seen reported disclosed caused introduced located allowed
    enabled vulnerable affected fixed patched addressed resolved executed stored reflected persistent missing
    ignored able used due in on still followed dereferenced passed returned read written accessed performed
    processed parsed expanded loaded embedded
"""
_ABSENT = """
    vulnerable affected exploitable susceptible prone impacted reproduce reproduced reproducible applicable
    apply present possible feasible found the_cause the_problem the_issue the_bug an_issue a_problem a_concern
"""
_FLAWS = """
    xss sqli csrf xsrf ssrf xxe ssti idor bola uaf lfi rfi rce redos dos oob toctou cwe injection injections
    injectable overflow overflows overrun overread over_read underflow traversal cross_site forgery after_free
    double_free of_bounds null_pointer null_deref dereference race deadlock deserialization deserialisation
    open_redirect clickjacking smuggling splitting pollution poisoning fixation hijacking confusion corruption
    bypass escalation disclosure memory_leak information_leak info_leak exposure code_execution
    command_execution denial_of missing_authorization missing_authentication brute_force mass_assignment
    by_zero format_string hard_coded hardcoded inclusion external_entity unquoted billion_laughs direct_object
    zip_slip timing_attack side_channel infinite_loop by_one
"""
# The beginnings of words. To negate one of these is to state a flaw.
_SAFEGUARDS = """
    validat saniti check escap verif enforc restrict protect encod filter limit auth encrypt implement handl
    prevent ensur requir need neutrali guard defen mitigat token nonce block stop reject fixed fixes patch
    address detect quot bound initiali releas freed frees cleared proper sufficient adequate correct including
    enough known respond lock hash permission login privileg interaction avoid only just merely doubt question
"""
_LINKS = "cause causes causing caused lead leads leading result results resulting allow allows via once due"
# A text with one of these is a formal description.
_FORMAL = "attackers allows cve before_0 through_0 to_0 version_0 versions plugin been_resolved"
# The tokenizer makes "t" a word of "isn't".
_CUE_LISTS = (
    *(f"{_NEGATIVE} t", _DISMISSING, _REASSURING, _COPULAS),
    *(_CONFIRMING + _NEUTRAL, _ABSENT, _FLAWS, _FORMAL),
)
_REACH = 6
"""How many words after a negative word a flaw's name may begin."""
_LONGEST_SUBJECT = 10
"""How many words may stand between a flaw's name and the copula that judges it."""
_LONGEST_NOTE = 70
"""In words."""
_LONGEST_CLAUSE = 150
"""In characters, on either side of a negative word."""
_SLOT_BITS = 18


def _any_of(words: str) -> str:
    return rf"\b(?:{'|'.join(words.split()).replace('_', '[ -]')})"


class _Patterns(NamedTuple):
    negation: re.Pattern[str]
    flaw: re.Pattern[str]
    dismissal: re.Pattern[str]
    negated_absence: re.Pattern[str]
    negated_flaw: re.Pattern[str]
    negated_safeguard: re.Pattern[str]
    reassurance: re.Pattern[str]
    judged_flaw: re.Pattern[str]
    confirmed_flaw: re.Pattern[str]
    clause_break: re.Pattern[str]
    sentence_break: re.Pattern[str]
    rest_of_a_list: re.Pattern[str]


@dataclass(frozen=True)
class NegatedClause:
    span: Span
    denies: bool
    """It plainly rules a flaw out. Otherwise it is a sentence that may, as "No secrets are logged" does."""


def negated_clauses(texts: Sequence[str], tokens: Tokens) -> dict[int, list[NegatedClause]]:
    """By row, for the texts that have any. The tokens show where to search, which spares most texts."""
    cues, is_note = _cues(tokens)
    places: dict[int, list[int]] = defaultdict(list)
    rows = tokens.owner[cues]
    for row, place in zip(rows.tolist(), (tokens.start[cues] - tokens.offsets[rows]).tolist(), strict=True):
        places[row].append(place)
    found = {row: _search(texts[row], places[row], is_note[row]) for row in places}
    return {row: clauses for row, clauses in found.items() if clauses}


def confirms_a_flaw(text: str) -> bool:
    """Whether a text says outright that a named flaw is there, as "XXE was demonstrated" does."""
    return _patterns().confirmed_flaw.search(text.lower()) is not None


def clause_around(text: str, place: int) -> Span:
    return _around(text, place, _patterns().clause_break)


def sentence_around(text: str, place: int) -> Span:
    return _around(text, place, _patterns().sentence_break)


def blanked(text: str, spans: Sequence[Span]) -> str:
    """With spaces in place of the spans, so that everything else keeps its place."""
    if not spans:
        return text
    characters = list(text)
    for start, end in spans:
        characters[start:end] = " " * (end - start)
    return "".join(characters)


def _cues(tokens: Tokens) -> tuple[Ints, Mask]:
    """The words that may begin a denial, and which texts are short, informal notes."""
    count, owner, listed = len(tokens.bounds) - 1, tokens.owner, _listed_terms()
    lists = listed.take(_slots(tokens.terms[:, 0])) | listed.take(_slots(tokens.terms[:, 2]))
    known = np.flatnonzero(lists)
    negative, dismissing, reassuring, copula, affirming, absent, flaw, formal = (
        known[lists[known] & (1 << bit) > 0] for bit in range(len(_CUE_LISTS))
    )

    def texts_with(words: Ints) -> Mask:
        return np.bincount(owner[words], minlength=count) > 0

    def soon_followed_by(words: Ints, reach: int) -> Mask:
        following = np.append(words, len(owner) + reach)[np.searchsorted(words, negative)]
        near: Mask = following - negative <= reach
        return near

    def judging_a_flaw(copulas: Ints) -> Ints:
        flaw_before = np.append(-np.inf, flaw)[np.searchsorted(flaw, copulas)]
        # A flaw's name can be two words long.
        is_near = copulas - flaw_before <= _LONGEST_SUBJECT + 2
        return copulas.compress(is_near & ~np.isin(copulas + 1, affirming))

    names_a_flaw = texts_with(flaw)
    is_note = ~texts_with(formal) & (np.diff(tokens.bounds) <= _LONGEST_NOTE)
    may_deny = (
        is_note[owner[negative]]
        | soon_followed_by(flaw, _REACH + 2)
        | (soon_followed_by(absent, 4) & names_a_flaw[owner[negative]])
    )
    cues = (
        negative[may_deny],
        dismissing[(names_a_flaw | is_note)[owner[dismissing]]],
        reassuring[is_note[owner[reassuring]]],
        judging_a_flaw(copula[(names_a_flaw & is_note)[owner[copula]]]),
    )
    return np.sort(np.concatenate(cues)), is_note


def _search(text: str, cues: list[int], is_note: bool) -> list[NegatedClause]:
    patterns, found, searched_to = _patterns(), list[NegatedClause](), 0
    for cue in cues:
        if cue < searched_to:
            continue
        start, end = _around(text, cue, patterns.clause_break)
        clause, searched_to = text[start:end].lower(), end
        negated = patterns.negation.search(clause) is not None
        if _denies(clause, negated):
            if clause.rstrip().endswith(",") and (rest := patterns.rest_of_a_list.match(text, end)):
                searched_to = rest.end()
            found.append(NegatedClause((start, searched_to), denies=True))
        elif _may_deny(clause, negated, is_note):
            found.append(NegatedClause(sentence_around(text, cue), denies=False))
    return found


def _denies(clause: str, negated: bool) -> bool:
    patterns = _patterns()
    if not patterns.flaw.search(clause):
        return False
    if patterns.dismissal.search(clause):
        # "XSS cannot be ruled out" and "not protected against XSS" state the flaw.
        return not negated
    if patterns.negated_absence.search(clause):
        return True
    return bool(patterns.negated_flaw.search(clause)) and not patterns.negated_safeguard.search(clause)


def _may_deny(clause: str, negated: bool, is_note: bool) -> bool:
    patterns = _patterns()
    if negated:
        says_absent = patterns.negated_absence.search(clause) is not None
        return is_note and (says_absent or not patterns.negated_safeguard.search(clause))
    doubting = (patterns.dismissal, patterns.reassurance, patterns.judged_flaw)
    return is_note and any(pattern.search(clause) for pattern in doubting)


def _around(text: str, place: int, breaks: re.Pattern[str]) -> Span:
    """From the last break before a place to the next one."""
    start, end = max(place - _LONGEST_CLAUSE, 0), min(place + _LONGEST_CLAUSE, len(text))
    for gap in breaks.finditer(text, start, end):
        if gap.end() > place:
            return start, gap.end()
        start = gap.end()
    return start, end


@cache
def _patterns() -> _Patterns:
    """Compiled on first use, since most runs need none."""
    negation = rf"(?:{_any_of(_NEGATIVE)}|n['\u2019]t)\b(?![-'\"])"
    name = rf"{_any_of(_FLAWS)}\b"
    safeguard = rf"{_any_of(_SAFEGUARDS)}(?!\w* bypass|s (?:read|write))"
    # "No CSRF" and "does not have CSRF" are short for a missing token.
    flaw = rf"(?!(?<=have )csrf|(?<=no )csrf(?! vuln| issue| here| was)|(?<=t )dereference){name}"
    # "Cannot lead to XSS" denies it, but "no check, which can lead to XSS" does not.
    gap = rf"(?:\W+\w+){{0,2}}?(?:\W+(?!{_any_of(_LINKS)}\b)\w+){{0,{_REACH - 2}}}?\W+"
    conjunction = _any_of(
        "but however although though while whereas yet because since so which instead rather"
    )
    subordinator = rf"{_any_of('when where if that via by due as after through')}\b"
    flaw_is = rf"{name}(?:\W+(?!{subordinator})\w+){{0,{_LONGEST_SUBJECT}}}?\W+{_any_of(_COPULAS)} "
    adverb = "(?:remotely |easily |trivially |successfully |also |now )?"
    # These get text in lower case, which makes their long lists of words several times faster.
    on_wording = (
        negation,
        name,
        rf"{_any_of(_DISMISSING)}\b",
        rf"(?:{negation}(?:\W+\w+){{0,2}}?|\bneither .* nor .*)\W+{_any_of(_ABSENT)}\b(?! remotely)",
        f"{negation}{gap}{flaw}",
        rf"{negation}(?! an? | missing)(?:\W+(?!{name})\w+){{0,3}}?(?:\W+{name})?\W+{safeguard}",
        rf"{_any_of(_REASSURING)}\b",
        rf"{flaw_is}(?!{adverb}{_any_of(_CONFIRMING + _NEUTRAL)}\b)",
        rf"{flaw_is}{adverb}{_any_of(_CONFIRMING)}\b(?! only| in theory| as| to be)",
    )
    on_places = (
        # The first test passes over letters quickly.
        r"(?=\W)(?:[.!?;:,)]\s+|[.,](?<=[a-z]{2}.)(?=[a-z]+ )|\n\s*|\s[-\u2013]+\s|\u2014"
        rf"|\s(?=\(|{conjunction}\b|and (?:not|no|it|the|there|is|we|that|this)\b))",
        r"[.!?]\s+|\n",
        r"(?:(?:[\w/-]+ ){0,3}[\w/-]+, +){0,8}(?:[\w/-]+ ){0,4}n?or [^.;:,\n]*",
    )
    return _Patterns(
        *map(re.compile, on_wording), *(re.compile(source, re.IGNORECASE) for source in on_places)
    )


@cache
def _listed_terms() -> Ints:
    """By the slot of a word or a pair, a bit for each list that has it."""
    kinds = np.zeros(1 << _SLOT_BITS, np.uint8)
    for bit, listed in enumerate(_CUE_LISTS):
        tokens = tokenize(listed.split())
        word, _, pair, _ = tokens.terms[tokens.bounds[:-1]].T
        kinds[_slots(np.where(pair > 0, pair, word))] |= 1 << bit
    return kinds


def _slots(keys: Keys) -> Ints:
    return (keys >> np.uint64(64 - _SLOT_BITS)).view(np.int64)
