"""The English words that tell where a clause about a flaw starts and ends.

A list holds words, and pairs of words joined by a hyphen. Case does not matter.
"""

from enum import IntFlag, auto
from functools import cache

import numpy as np

from cvelens.models.arrays import Ints
from cvelens.text.tokens import PAIR, WORD, Tokens, tokenize
from cvelens.text.vocabulary import Vocabulary


class Cue(IntFlag):
    NEVER_FIRST = auto()
    NEVER_LAST = auto()
    """A quote does not start, or end, with such a word."""
    STARTS_CLAUSE = auto()
    MAY_START_CLAUSE = auto()
    """It starts a clause unless that would leave only a few words on either side."""
    JOINT = auto()
    """A clause that is too long to quote can be cut here."""
    LOCATES = auto()
    """What follows is often the name of a product."""
    ARTICLE = auto()
    """It can stand between that word and the name."""
    PLATFORM = auto()
    """It names a product so widespread that the catalogue uses the name too."""
    PRODUCT = auto()
    """It belongs with the name of a product."""
    CODE = auto()
    """A word next to it names a part of the code, whatever its case."""
    FLAW = auto()
    """It names a flaw."""
    ENDS_FLAW = auto()
    """The words before it often belong to the flaw's name, as in `Search Order Hijacking`."""
    FAULT = auto()
    """It says that something is wrong or absent."""
    QUALIFIER = auto()
    """It often stands in the name of a flaw, so a capital does not make it a product's."""
    IMPACT = auto()
    """Its clause tells what an attacker gains more often than what is wrong."""
    LEAD_IN = auto()
    """It introduces a flaw or a version, and no quote holds it."""
    BOILERPLATE = auto()
    """Its whole clause says nothing of the flaw."""


_EDGE = Cue.NEVER_FIRST | Cue.NEVER_LAST
_LISTS = {
    _EDGE: """
        a an the this that these those some any its their there they we i also only both either other and or
        but so as at by for from in into of on onto to via with within through under over about before after
        since until up than such e g ie eg etc then thus therefore however additionally when where which who
        whose while if because due whereby is are was were be been being has have had contain contains
        contained containing exist exists existed found discovered identified multiple several various
        potential potentially possible possibly including earlier prior later below above s all used using
        specifically currently aka noticed observed
        """,
    Cue.NEVER_FIRST: "vulnerability vulnerabilities issue issues flaw flaws bug it them",
    Cue.NEVER_LAST: """
        can could may might will would should must do does did not no without allow allows allowed allowing
        lead leads leading result results resulting cause causes causing let lets certain specific
        """,
    Cue.STARTS_CLAUSE: """
        which because due-to whereby but although however could-allow may-allow might-allow can-allow
        would-allow resulting-in leading-to thereby aka related-to
        """,
    Cue.MAY_START_CLAUSE: """
        where when while if allow allows allowed allowing lets that-could that-can that-may that-allows
        that-allowed and-could and-can and-may so could-lead can-lead may-lead could-result can-result
        may-result caused-by
        """,
    Cue.JOINT: "and or that via by with to in on from for through using before after",
    Cue.LOCATES: "in",
    Cue.ARTICLE: "the some",
    Cue.PLATFORM: "windows microsoft linux android ios macos intel amd wordpress apache hyper-v",
    Cue.PRODUCT: """
        plugin plugins theme software firmware product products device devices library package gem crate app
        application series edition project router routers kernel module extension npm component
        """,
    Cue.CODE: "function functions method parameter parameters argument field variable class endpoint header",
    Cue.QUALIFIER: """
        stored reflected persistent blind dom based remote local arbitrary unauthenticated authenticated
        unauthorized unauthorised heap stack buffer integer memory null pointer code command execution
        privilege privileges escalation elevation information sensitive authentication authorization access
        denial dos rce crash read write upload deletion takeover
        """,
    Cue.FAULT: """
        not no never without lack lacks lacking lacked fail fails failed failing failure missing absent
        improper improperly incorrect incorrectly insufficient insufficiently inadequate inadequately
        incomplete insecure insecurely unsafe unsafely weak wrong invalid broken mishandles mishandled
        unchecked unvalidated unsanitized unsanitised unescaped unfiltered unverified untrusted unprotected
        unrestricted uncontrolled unbounded unlimited uninitialized uninitialised unencrypted unquoted
        unsigned uncaught unhandled excessive inefficient predictable hardcoded hard-coded cleartext
        plaintext
        """,
    Cue.FLAW | Cue.ENDS_FLAW: """
        injection injections traversal overflow overflows overrun overread over-read underflow dereference
        deref leak leaks leaked leakage recursion forgery fixation smuggling splitting pollution confusion
        deserialization deserialisation redirect redirection inclusion corruption bypass exposure disclosure
        exhaustion spoofing hijacking enumeration misconfiguration scripting poisoning
        """,
    Cue.FLAW: """
        out-of use-after double-free race deadlock infinite backdoor symlink symlinks clickjacking
        xss csrf xsrf ssrf
        sqli xxe idor lfi rfi ssti redos uaf oob toctou crlf npd
        """,
    Cue.IMPACT: "attacker attackers adversary allow allows allowed allowing",
    Cue.LEAD_IN: """
        vulnerable-to susceptible-to prone-to subject-to affected-by impacted-by suffers-from suffer-from
        was-found was-discovered was-identified was-detected was-reported were-found were-discovered
        been-found been-discovered been-identified been-detected been-reported is-present version versions
        prior-to cve ghsa zdi results-from stems-from exists-within there-is there-are been-fixed
        been-patched been-resolved unknown-impact unspecified-vectors unknown-vectors
        """,
    Cue.BOILERPLATE: """
        been-disclosed following-vulnerability been-assigned been-calculated been-declared been-rated
        been-classified been-published been-released classified-as issue-affects is-affected are-affected
        affected-is this-affects vulnerability-affects unknown-function unknown-part unknown-code
        unknown-processing unknown-functionality unspecified-vulnerability cvss severity highest-threat
        this-advisory workaround workarounds advised-to recommended-to should-upgrade more-information
        vendor-was identifier-of associated-identifier vdb publicly-available attack-may attack-can
        the-attack signed-off reported-by cherry-picked android-id coverity any-way thanks be-mitigated
        """,
}


def cues_of(tokens: Tokens) -> tuple[Ints, Ints]:
    """For each token, the cues of the word itself, and those of the pair that it starts."""
    table, cues = _table()
    (words, is_word), (pairs, is_pair) = (table.look_up(tokens.terms[:, kind]) for kind in (WORD, PAIR))
    return cues.take(words) * is_word, cues.take(pairs) * is_pair


@cache
def _table() -> tuple[Vocabulary, Ints]:
    """The listed terms, and the cues of each."""
    cues: dict[str, int] = {}
    for cue, listed in _LISTS.items():
        for term in listed.split():
            cues[term] = cues.get(term, 0) | cue
    tokens = tokenize(list(cues))
    keys = tokens.terms[tokens.bounds[:-1], [PAIR if "-" in term else WORD for term in cues]]
    return Vocabulary(keys, np.ones(len(keys))), np.array(list(cues.values()), np.int32)
