"""Predicate-argument phrases from spaCy's dependency parse, in place of AllenNLP's role labeller."""

import threading
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from cvelens.domain.errors import ModelError
from cvelens.techniques.trace.cache import Cache

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Doc, Span, Token

SPACY_MODEL = "en_core_web_sm"
_LONGEST_TEXT, _MOST_PHRASES, _MOST_WORDS = 2000, 12, 14
_SUBJECTS = ("nsubj", "nsubjpass")
_ARGUMENTS = ("dobj", "dative", "attr", "oprd", "prep", "agent", "prt", "acomp")
_CLAUSES = ("relcl", "acl", "advcl", "ccomp", "xcomp")


class Phrase(NamedTuple):
    text: str
    """Who does what to what."""
    start: int
    end: int
    """Where the predicate and the arguments next to it stand in the description."""


class Parser:
    def __init__(self, cache: Cache) -> None:
        self._cache, self._lock = cache, threading.Lock()

    def __call__(self, texts: Sequence[str]) -> list[list[Phrase]]:
        packed = self._cache.values(
            f"{SPACY_MODEL}, rules 1", [t[:_LONGEST_TEXT] for t in texts], self._parse
        )
        return [msgspec.json.decode(phrases, type=list[Phrase]) for phrases in packed]

    def _parse(self, texts: list[str]) -> list[bytes]:
        with self._lock:
            documents = self._language.pipe(texts, batch_size=64)
            return [msgspec.json.encode(list(islice(_phrases(doc), _MOST_PHRASES))) for doc in documents]

    @cached_property
    def _language(self) -> Language:
        import spacy

        try:
            return spacy.load(SPACY_MODEL, exclude=["ner", "lemmatizer"])
        except OSError as error:
            raise ModelError(
                f"the trace engine needs spaCy's English model: run python -m spacy download {SPACY_MODEL}"
            ) from error


def _phrases(document: Doc) -> Iterator[Phrase]:
    for sentence in document.sents:
        found = [phrase for word in sentence if word.pos_ == "VERB" and (phrase := _around(word))]
        # Advisories often have no verb: "SQL injection in the login form".
        if not found and sum(word.is_alpha for word in sentence) > 1:
            found = [_phrase("", sentence[:_MOST_WORDS])]
        yield from found


def _around(verb: Token) -> Phrase | None:
    arguments = [child for child in verb.rights if child.dep_ in _ARGUMENTS]
    # In "allows attackers to read files", the parser makes the attackers the subject of the inner clause.
    arguments += [s for c in verb.rights if c.dep_ == "ccomp" for s in c.lefts if s.dep_ in _SUBJECTS]
    if not arguments:
        return None
    end = min(max(argument.right_edge.i for argument in arguments) + 1, verb.i + _MOST_WORDS)
    end = min((w.left_edge.i for w in verb.doc[verb.i + 2 : end] if _starts_clause(w, verb)), default=end)
    while end > verb.i + 1 and (verb.doc[end - 1].is_punct or verb.doc[end - 1].is_stop):
        end -= 1
    actor, start = _actor(verb), verb.i
    if actor is not None and verb.i - 2 <= actor.end <= verb.i:
        start, actor = actor.start, None
    return _phrase(actor.text if actor else "", verb.doc[start:end]) if end > verb.i + 1 else None


def _starts_clause(word: Token, verb: Token) -> bool:
    return word.dep_ in _CLAUSES and word.pos_ == "VERB" and word.head != verb


def _actor(verb: Token) -> Span | None:
    """The subject with its modifiers: the verb's own, else that of the verb which governs it."""
    for governor in (verb, *verb.ancestors):
        for word in governor.lefts:
            if word.dep_ in _SUBJECTS and word.pos_ != "PRON":
                return verb.doc[max(word.left_edge.i, word.i - 4) : word.i + 1]
    return None


def _phrase(actor: str, span: Span) -> Phrase:
    return Phrase(" ".join(f"{actor} {span.text}".split()), span.start_char, span.end_char)
