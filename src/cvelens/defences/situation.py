"""What a result says of an attack, reduced to the few things that decide which defences fit."""

from collections.abc import Callable, Iterable
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from cvelens.defences.clues import Trait, clues_in
from cvelens.defences.credibility import CREDIBLE, LIKELY, is_speculative, weight
from cvelens.defences.flaws import Flaw
from cvelens.defences.packages import package_of
from cvelens.domain.cvss import parse_cvss
from cvelens.domain.exposure import Product, WayIn
from cvelens.domain.report import TOP_TECHNIQUES, Result, Role, Source, Technique


class Gain(StrEnum):
    """What the attacker has after the exploit."""

    CODE = "code"
    WEB_SHELL = "web_shell"
    PRIVILEGES = "privileges"
    HOST = "host"
    """A way out of a container or virtual machine."""
    ACCOUNT = "account"
    DATA = "data"
    SECRETS = "secrets"
    CHANGES = "changes"
    OUTAGE = "outage"
    BOOT = "boot"
    RANSOM = "ransom"


class Situation(NamedTuple):
    way_in: WayIn | None
    technique: str | None
    """The technique for the way in."""
    product: Product | None
    flaws: tuple[Flaw, ...]
    gains: tuple[tuple[Gain, str | None], ...]
    """Each with the result's technique for it. One that follows from the flaw alone has none."""
    traits: frozenset[Trait]
    platforms: frozenset[str]


_GAINS = {
    technique: gain
    for gain, techniques in {
        Gain.CODE: "T1059 T1105 T1055 T1203",
        Gain.WEB_SHELL: "T1505",
        Gain.PRIVILEGES: "T1068 T1134 T1548",
        Gain.HOST: "T1611",
        Gain.ACCOUNT: "T1078 T1098 T1136",
        Gain.DATA: "T1005 T1213",
        Gain.SECRETS: "T1003 T1212 T1528 T1539 T1550 T1552 T1555",
        Gain.CHANGES: "T1485 T1491 T1565",
        Gain.OUTAGE: "T1489 T1498 T1499 T1529",
        Gain.BOOT: "T1542",
        Gain.RANSOM: "T1486",
    }.items()
    for technique in techniques.split()
}
_ALSO_THE_WAY_IN = {Gain.PRIVILEGES, Gain.HOST, Gain.OUTAGE}
"""The gains whose technique, such as Exploitation for Privilege Escalation, is the exploit too."""
_RUNS_CODE = {Flaw.COMMAND, Flaw.EXPRESSION, Flaw.CODE, Flaw.DESERIALISATION, Flaw.UPLOAD}
_TECHNIQUES = {
    WayIn.PUBLIC: ("T1190", "T1133"),
    WayIn.INTERNAL: ("T1210",),
    WayIn.FILE: ("T1203", "T1204", "T1566"),
    WayIn.SITE: ("T1189", "T1203"),
    WayIn.MESSAGE: ("T1203",),
    WayIn.SCRIPT: ("T1189",),
    WayIn.LINK: ("T1204",),
    WayIn.LOCAL: ("T1068", "T1611", "T1548"),
    WayIn.PLANT: ("T1574",),
    WayIn.EXPOSED: ("T1552",),
    WayIn.PASSWORD: ("T1078",),
    WayIn.GUESS: ("T1110",),
    WayIn.MIDDLE: ("T1557",),
    WayIn.SNIFF: ("T1040",),
    WayIn.SUPPLY: ("T1195",),
    WayIn.PHYSICAL: ("T1200", "T1091"),
    WayIn.BYPASS: ("T1211", "T1553"),
    WayIn.TICKET: ("T1212",),
}
# Where a technique serves several ways in, the first one listed is the commonest.
_WAYS_IN = {technique: way for way, techniques in reversed(_TECHNIQUES.items()) for technique in techniques}
# Outside the way in's own model, these techniques are mostly listed for something else.
_AMBIGUOUS = {WayIn.PLANT, WayIn.EXPOSED, WayIn.PASSWORD, WayIn.GUESS}
_IN_THE_BROWSER = {
    Flaw.XSS: WayIn.SCRIPT,
    Flaw.CSRF: WayIn.LINK,
    Flaw.REDIRECT: WayIn.LINK,
    Flaw.FRAMING: WayIn.LINK,
}
_USUAL_WAY_IN = {
    Flaw.PROMPT: WayIn.MESSAGE,
    Flaw.SEARCH_PATH: WayIn.PLANT,
    Flaw.FIXED_SECRET: WayIn.PASSWORD,
    Flaw.GUESSING: WayIn.GUESS,
    Flaw.STORED_SECRET: WayIn.EXPOSED,
    Flaw.CERTIFICATE: WayIn.MIDDLE,
    Flaw.REPLAY: WayIn.MIDDLE,
    Flaw.CLEARTEXT: WayIn.SNIFF,
    Flaw.MALICIOUS: WayIn.SUPPLY,
}
_LANGUAGE_ECOSYSTEMS = {"cargo", "composer", "gem", "golang", "maven", "npm", "nuget", "pypi"}
_CONDITION_TRAITS = {"PR:L": Trait.ACCOUNT, "PR:H": Trait.ADMIN}


def situation_of(result: Result, flaws: tuple[Flaw, ...]) -> Situation:
    """`flaws` are the kinds of the result's root causes."""
    techniques = likely_techniques(result)
    conditions = _conditions(result.cvss)
    suggested = _conditions(result.suggested_cvss.vector) if result.suggested_cvss else conditions
    way_in = _way_in(result, techniques, flaws, conditions) or next(iter(_allowed_by(suggested)), None)
    clues = clues_in(result)
    if way_in is WayIn.LOCAL and _is_remote_after_all(techniques, conditions, clues.traits):
        way_in = WayIn.INTERNAL
    return Situation(
        way_in,
        _technique_for(way_in, result) if way_in else None,
        _product(result),
        flaws,
        _gains(techniques, flaws, conditions, ransomware=result.ransomware),
        clues.traits | _privileges_needed(conditions),
        clues.platforms,
    )


def likely_techniques(result: Result) -> list[Technique]:
    """The facts and the predictions of at least 0.3, even in an unsure result: some advice is still due."""
    return [t for t in result.techniques if weight(t) >= CREDIBLE and not is_speculative(t)]


def root_causes(result: Result, flaw_of: Callable[[str], Flaw | None]) -> list[str]:
    """The CWE entries to act on: the facts and, if none of them names a kind of flaw, the best prediction.

    Where no single entry is likely, a broader one still tells the kind, as CWE-119 does of memory corruption.
    """
    if not result.weaknesses:
        return [cwe for cwe in result.cwe if cwe not in result.rejected_cwe]
    facts = [w.id for w in result.weaknesses if w.source is not Source.PREDICTED]
    likely = [w for w in result.weaknesses if w.source is Source.PREDICTED and w.confidence >= CREDIBLE]
    if any(weakness.verdict for weakness in likely):
        return facts + [weakness.id for weakness in likely if weakness.verdict]
    if any(map(flaw_of, facts)):
        return facts
    if not likely and (broader := result.broader) and broader.confidence >= LIKELY and flaw_of(broader.id):
        return [broader.id, *facts]
    return [weakness.id for weakness in likely[:1]] + facts


def _technique_for(way_in: WayIn, result: Result) -> str | None:
    """One that the result lists or, if facts have left no room for a prediction, the usual one."""
    listed = {technique.id: technique.source for technique in result.techniques}
    is_full = len(listed) >= TOP_TECHNIQUES and Source.PREDICTED not in listed.values()
    usual = _TECHNIQUES[way_in]
    return next((found for found in usual if found in listed), usual[0] if is_full else None)


def _product(result: Result) -> Product | None:
    """The model's answer. Failing that, a package of a programming language is taken for a library."""
    if result.exposure and result.exposure.product:
        return result.exposure.product
    package = package_of(result.findings[0]) if result.findings else None
    return Product.LIBRARY if package and package.ecosystem in _LANGUAGE_ECOSYSTEMS else None


def _way_in(
    result: Result, techniques: list[Technique], flaws: tuple[Flaw, ...], conditions: frozenset[str]
) -> WayIn | None:
    """An analyst's word, then the model of the way in, then what the flaw, techniques or vector imply."""
    # The first CWE of a chain says how it starts. Of separate flaws, any may be the gravest.
    if flaws and all(flaw in _IN_THE_BROWSER for flaw in (flaws if result.flaws else flaws[:1])):
        return _IN_THE_BROWSER[flaws[0]]
    predicted = result.exposure.way_in if result.exposure else None
    # The list leads with its way in whatever the confidence, and the advice must not tell of another.
    entering = [
        t for t in (*result.techniques[:1], *techniques) if t.role is Role.EXPLOITATION and t.id in _WAYS_IN
    ]
    decided = [technique.id for technique in entering if technique.source is Source.ANALYST]
    if decided and not (predicted and decided[0] in _TECHNIQUES[predicted]):
        return _WAYS_IN[decided[0]]
    if predicted:
        return predicted
    if flaws and flaws[0] in _USUAL_WAY_IN:
        return _USUAL_WAY_IN[flaws[0]]
    possible = _allowed_by(conditions)
    ways = [way for technique in entering if (way := _WAYS_IN[technique.id]) not in _AMBIGUOUS]
    return next((way for way in ways if not possible or way in possible), possible[0] if possible else None)


def _is_remote_after_all(
    techniques: list[Technique], conditions: frozenset[str], traits: frozenset[Trait]
) -> bool:
    """A network service that yields privileges, such as a print spooler, reads like a local flaw."""
    facts = {
        technique.id: technique.source for technique in techniques if technique.source is not Source.PREDICTED
    }
    if facts.get("T1068") is Source.ANALYST or Trait.GUEST in traits:
        return False
    if "T1210" in facts or ("UI:R" not in conditions and conditions & {"AV:N", "AV:A"}):
        return True
    return not conditions and Trait.REMOTE in traits and traits.isdisjoint({Trait.LOCAL, Trait.KERNEL})


def _allowed_by(conditions: frozenset[str]) -> tuple[WayIn, ...]:
    """The ways in that a vector leaves open, the likeliest first. Empty where there is no vector."""
    if "AV:P" in conditions:
        return (WayIn.PHYSICAL,)
    if "AV:L" in conditions:
        return (WayIn.FILE if "UI:R" in conditions else WayIn.LOCAL, WayIn.LOCAL, WayIn.BYPASS)
    between = (WayIn.MIDDLE, WayIn.SNIFF, WayIn.TICKET, WayIn.SUPPLY)
    if "AV:A" in conditions:
        return (WayIn.INTERNAL, *between)
    if "UI:R" in conditions:
        return (WayIn.FILE, WayIn.SITE, WayIn.BYPASS, *between)
    return (WayIn.PUBLIC, WayIn.INTERNAL, WayIn.SITE, WayIn.FILE, *between) if conditions else ()


def _gains(
    techniques: Iterable[Technique], flaws: tuple[Flaw, ...], conditions: frozenset[str], *, ransomware: bool
) -> tuple[tuple[Gain, str | None], ...]:
    gains: dict[Gain, str | None] = {}
    for technique in techniques:
        gain = _GAINS.get(technique.id)
        if gain and (technique.role is not Role.EXPLOITATION or gain in _ALSO_THE_WAY_IN):
            gains.setdefault(gain, technique.id)
    corrupts_memory = Flaw.MEMORY in flaws and "I:H" in conditions
    if corrupts_memory or Gain.WEB_SHELL in gains or _RUNS_CODE.intersection(flaws):
        gains.setdefault(Gain.CODE, None)
    if ransomware:
        gains.setdefault(Gain.RANSOM, None)
    if conditions >= {"C:N", "I:N"}:
        return ((Gain.OUTAGE, gains.get(Gain.OUTAGE)),)
    return tuple(gains.items())


@lru_cache(maxsize=4096)
def _privileges_needed(conditions: frozenset[str]) -> frozenset[Trait]:
    return frozenset(trait for condition, trait in _CONDITION_TRAITS.items() if condition in conditions)


@lru_cache(maxsize=4096)
def _conditions(vector: str | None) -> frozenset[str]:
    parsed = parse_cvss(vector) if vector else None
    return frozenset(parsed.conditions if parsed else ())
