"""Lexical evidence from the CWE catalogue, which needs no labelled CVE and so carries the rare entries."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack

from cvelens.domain.arrays import Floats, Ints
from cvelens.knowledge import Knowledge
from cvelens.text.profiles import centroids, match, profiles
from cvelens.text.vocabulary import Vocabulary

_PROFILE_TERMS = 70
_COMMONEST_TERM, _COMMONEST_NAME_TERM = 80, 12
_NAME_FLOOR = 0.25


@dataclass(frozen=True)
class Lexicon:
    profiles: csr_array
    """Terms by entries: a text's product with this is its cosine with each entry."""
    names: csr_array
    """Terms by entries: each term's share of the entry's name."""

    @classmethod
    def build(
        cls,
        vocabulary: Vocabulary,
        knowledge: Knowledge,
        ids: Sequence[str],
        examples: Mapping[str, Sequence[str]],
    ) -> "Lexicon":
        names = vocabulary.read([title(knowledge, cwe) for cwe in ids]).matrix
        usage = centroids(vocabulary, [examples.get(cwe, ()) for cwe in ids])
        entries = csr_array(names + definitions(vocabulary, knowledge, ids) + usage)
        # Words such as `improper` are in too many names to tell any apart, and would slow the product.
        telling = np.bincount(names.indices, minlength=len(vocabulary)) <= _COMMONEST_NAME_TERM
        shares = csr_array(names.power(3) @ diags_array(telling.astype(np.float32)))
        whole = np.maximum(shares.sum(axis=1), 1e-9)
        shares = csr_array(diags_array(1 / whole) @ shares @ diags_array(1 / vocabulary.weights))
        return cls(profiles(entries, _PROFILE_TERMS, _COMMONEST_TERM), shares.T.tocsr().astype(np.float32))

    def match(self, texts: csr_array, scale: Floats) -> "Matches":
        count = self.names.shape[1]
        both = match(texts, self._side_by_side)
        rows, entries = np.divmod(np.flatnonzero(both[:, count:] > _NAME_FLOOR * scale[:, None]), count)
        excess = both[rows, count + entries] / scale[rows] - _NAME_FLOOR
        return Matches(both[:, :count], rows, entries, excess * (1 + excess))

    @cached_property
    def _side_by_side(self) -> csr_array:
        return csr_array(hstack([self.profiles, self.names]))


class Matches(NamedTuple):
    cosines: Floats
    """Texts by entries."""
    texts: Ints
    entries: Ints
    strength: Floats
    """For each of those pairs, in which the text holds much of the entry's name."""


def title(knowledge: Knowledge, cwe: str) -> str:
    return ". ".join([f"{cwe} {knowledge[cwe].name}", *knowledge.prose[cwe].terms])


def definitions(vocabulary: Vocabulary, knowledge: Knowledge, ids: Sequence[str]) -> csr_array:
    """Entries by terms."""
    return vocabulary.read([f"{title(knowledge, c)}. {knowledge.prose[c].definition}" for c in ids]).matrix


def lineage(knowledge: Knowledge, ids: Sequence[str], known: Sequence[str]) -> Floats:
    """`ids` by `known`: the weight of each ancestor in an entry's vector."""
    column = {cwe: place for place, cwe in enumerate(known)}
    weights = np.zeros((len(ids), len(known)), np.float32)
    for row, cwe in enumerate(ids):
        ancestors = [column[ancestor] for ancestor in knowledge.ancestors(cwe) if ancestor in column]
        weights[row, ancestors] = max(len(ancestors), 1) ** -0.5
    return weights
