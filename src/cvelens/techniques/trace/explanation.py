"""TRACE's evidence for a technique: the retrieval paths that found it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cvelens.domain.cvss import describe
from cvelens.domain.report import Evidence, EvidenceKind
from cvelens.domain.vulnerability import Vulnerability
from cvelens.models.arrays import Floats, Ints, pick
from cvelens.techniques.trace.predicates import Phrase
from cvelens.techniques.trace.reading import access_conditions
from cvelens.techniques.trace.retrieval import FEATURES, Candidates, Retriever
from cvelens.techniques.trace.steps import Pool
from cvelens.text.display import short_name

_CITED = [FEATURES.index(name) for name in ("by_phrase", "phrase_overlap", "by_cvss")]
# Most weaknesses share some word with most techniques. About one pair in fifty reaches this.
_LEAST_WEAKNESS_MATCH = 0.06


class Support(NamedTuple):
    """One record's evidence. The arrays have a row for each parent, about its best member."""

    phrases: list[Phrase]
    closest: Ints
    paths: Floats


def supports(candidates: Candidates, pool: Pool) -> list[Support]:
    paths = np.take_along_axis(candidates.features[..., _CITED], pool.members[..., None], axis=1)
    return list(map(Support, candidates.phrases, pick(candidates.closest, pool.members), paths, strict=True))


def cite(retriever: Retriever, record: Vulnerability, support: Support, column: int) -> Iterator[Evidence]:
    index, knowledge = retriever.index, retriever.knowledge
    by_phrase, shares_terms, by_cvss = support.paths[column]
    if by_phrase or shares_terms:
        _, start, end = support.phrases[support.closest[column]]
        yield Evidence(EvidenceKind.PHRASE, record.description[start:end], (start, end))
    for condition in access_conditions(record) if by_cvss else ():
        yield Evidence(EvidenceKind.CVSS, f"{describe(condition)} ({condition})")
    for cwe in filter(retriever.weakness_rows.__contains__, record.cwe):
        matches = index.weakness_matches[retriever.weakness_rows[cwe], index.family == column]
        if matches.max() >= _LEAST_WEAKNESS_MATCH:
            yield Evidence(EvidenceKind.WEAKNESS, f"{cwe} {short_name(knowledge[cwe].name)} (stated)")
    for origin in (*record.capec, *record.cwe):
        if path := retriever.bridge.evidence(knowledge, origin, index.ids[column]):
            yield path
            break
