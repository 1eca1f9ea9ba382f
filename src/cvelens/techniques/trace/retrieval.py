"""Step 1's two branches, and the 19 features of each candidate (sections 3.2.1 and 3.2.2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Flag, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from cvelens.domain.cvss import CONDITIONS
from cvelens.domain.vulnerability import Vulnerability
from cvelens.knowledge import Knowledge
from cvelens.models.arrays import Floats, Ints, Mask, best_columns
from cvelens.techniques.facts import Bridge, indicator, stated_conditions
from cvelens.techniques.trace.index import Index
from cvelens.techniques.trace.predicates import Phrase
from cvelens.techniques.trace.reading import Reader, cue
from cvelens.text.profiles import match

_SEMANTIC_TOP, _CVSS_TOP = 96, 32
_CWE_TEXT_WEIGHT = 0.5
# Sparse cosines are small. This puts them on the scale of the other features.
_LEXICAL_SCALE = 8
_ACCESS = [CONDITIONS.index(condition) for condition in ("AV:N", "PR:N", "UI:R", "UI:N")]


class Branch(Flag):
    LEXICAL = auto()
    BRIDGE = auto()
    CVSS = auto()
    SEMANTIC = auto()
    STRUCTURAL = LEXICAL | BRIDGE | CVSS
    ALL = STRUCTURAL | SEMANTIC


class Features(NamedTuple):
    """Each is records by members, or broadcasts to that."""

    sources: Floats
    direct_lexical: Floats
    bridge: Floats
    parent_lexical: Floats
    token_overlap: Floats
    phrase_similarity: Floats
    phrase_overlap: Floats
    phrase_count: Floats
    cvss_similarity: Floats
    by_bridge: Mask
    by_direct: Mask
    by_parent: Mask
    by_phrase: Mask
    by_cvss: Mask
    by_cwe: Mask
    network: Floats
    no_privileges: Floats
    interaction: Floats
    no_interaction: Floats


FEATURES = Features._fields


@dataclass(frozen=True)
class Candidates:
    features: Floats
    """Records by members by FEATURES."""
    phrases: list[list[Phrase]]
    closest: Ints
    """Records by members: the place, among the record's phrases, of the one nearest in meaning."""

    @property
    def retrieved(self) -> Mask:
        return self.features[..., FEATURES.index("sources")] > 0


@dataclass(frozen=True, eq=False)
class Retriever:
    index: Index
    reader: Reader
    knowledge: Knowledge
    branches: Branch = Branch.ALL

    def __call__(self, records: Sequence[Vulnerability]) -> Candidates:
        index, on = self.index, self.branches
        texts = [record.description for record in records]
        stated = indicator([record.cwe for record in records], self.weakness_rows)
        stated /= np.maximum(stated.sum(axis=1, keepdims=True), 1)

        terms = index.vocabulary.read(texts if Branch.LEXICAL in on else [""] * len(texts)).matrix
        through_cwe = stated @ index.weakness_matches
        if Branch.LEXICAL not in on:
            through_cwe[:] = 0
        direct = _LEXICAL_SCALE * (match(terms, index.profiles) + _CWE_TEXT_WEIGHT * through_cwe)
        overlap = self._overlap(terms)
        parent = direct[:, index.parents[index.family]]
        bridge = self.bridge.strength(records, stated)[:, index.family]
        if Branch.BRIDGE not in on:
            bridge[:] = 0
        cvss = self._cvss([cue(record) if Branch.CVSS in on else "" for record in records])
        phrases = self.reader.parser(texts) if Branch.SEMANTIC in on else [[] for _ in texts]
        similarity, phrase_overlap, closest = self._semantic(phrases)

        by = (
            bridge > 0,
            overlap > 0,
            parent > 0,
            _among_best(similarity, _SEMANTIC_TOP),
            _among_best(cvss, _CVSS_TOP),
            through_cwe > 0,
        )
        network, no_privileges, interaction, no_interaction = stated_conditions(records).T[_ACCESS, :, None]
        features = Features(
            np.mean(by, axis=0, dtype=np.float32),
            direct,
            bridge,
            parent,
            overlap,
            similarity,
            phrase_overlap,
            np.log1p([[len(found)] for found in phrases]) / 2,
            cvss,
            *by,
            network,
            no_privileges,
            interaction,
            no_interaction,
        )
        return Candidates(
            np.stack(np.broadcast_arrays(*features), axis=2, dtype=np.float32), phrases, closest
        )

    @cached_property
    def bridge(self) -> Bridge:
        return Bridge.build(self.knowledge, self.index.weaknesses, self.index.ids)

    @cached_property
    def weakness_rows(self) -> dict[str, int]:
        return {cwe: row for row, cwe in enumerate(self.index.weaknesses)}

    def _overlap(self, terms: csr_array) -> Floats:
        """How many terms each text shares with each profile, on a logarithmic scale."""
        shared: Floats = np.log1p(match(terms.sign(), self.index.profiles.sign())) / 2
        return shared

    def _cvss(self, cues: list[str]) -> Floats:
        similarity = np.zeros((len(cues), len(self.index.members)), np.float32)
        if rows := [row for row, text in enumerate(cues) if text]:
            similarity[rows] = self.reader.phrases([cues[row] for row in rows]) @ self.index.vectors.T
        return similarity

    def _semantic(self, phrases: list[list[Phrase]]) -> tuple[Floats, Floats, Ints]:
        """For each member, the best phrase's cosine, the terms that they share, and that phrase's place."""
        shape = (len(phrases), len(self.index.members))
        similarity, overlap = np.zeros((2, *shape), np.float32)
        closest = np.zeros(shape, np.int8)
        if texts := [phrase.text for found in phrases for phrase in found]:
            cosines = self.reader.phrases(texts) @ self.index.vectors.T
            shared = self._overlap(self.index.vocabulary.read(texts).matrix)
            first, columns = 0, np.arange(shape[1])
            for row, found in enumerate(phrases):
                if found:
                    closest[row] = best = cosines[first : first + len(found)].argmax(axis=0)
                    similarity[row], overlap[row] = (
                        cosines[first + best, columns],
                        shared[first + best, columns],
                    )
                first += len(found)
        return similarity, overlap, closest


def _among_best(scores: Floats, count: int) -> Mask:
    best = np.zeros(scores.shape, bool)
    np.put_along_axis(best, best_columns(scores, count), True, axis=1)
    return best & (scores > 0)
