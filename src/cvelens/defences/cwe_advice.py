"""Choosing a sentence to quote from a CWE entry, which lists up to twenty mitigations in no order."""

import re
from collections.abc import Sequence

_VERBS = (
    "add apply assign avoid call catch check choose compartmentalize configure create define design disable "
    "do don't enable encode encrypt enforce ensure escape follow force generate handle hard-code identify "
    "implement include initialize invalidate isolate limit make minimize never perform process prohibit "
    "protect provide quote reduce refactor refuse reject remove replace require restrict run select set "
    "specify store turn use utilize validate verify write"
)
_COMMAND = re.compile(
    # As in "Where possible, always use ...".
    rf"(?:(?:if|when|where|whenever|before|for|to) [^,]{{1,200}}, )?(?:(?:always|only|\w+ly) )?"
    rf"(?:{'|'.join(_VERBS.split())}) ",
    re.IGNORECASE,
)
_OBLIGATION = re.compile(r" (?:should|must) ")
_LEANS_ON_ANOTHER = re.compile(
    r"^(?:This|Such|It|They|Also|However|Finally|Then|Therefore|Otherwise|For example)\b|\b[Tt]hese\b"
)
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")
_CITATION = re.compile(r" ?\[REF-\d+\]")
_STEM = re.compile(r"\b[a-z]{5}")


def best_sentence(mitigations: Sequence[str], like: str) -> str | None:
    """Of the sentences that stand alone and say what to do, the first of those most `like` ours."""
    sentences = [
        sentence
        for paragraph in mitigations
        for sentence in _SENTENCE_END.split(_CITATION.sub("", paragraph))
        if not _LEANS_ON_ANOTHER.search(sentence)
    ]
    usable = list(filter(_COMMAND.match, sentences)) or list(filter(_OBLIGATION.search, sentences))
    wanted = _stems(like)
    return max(usable, key=lambda sentence: len(wanted & _stems(sentence)), default=None)


def _stems(text: str) -> set[str]:
    return set(_STEM.findall(text.lower()))
