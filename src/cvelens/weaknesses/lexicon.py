"""What the CWE catalogue says of each entry, in the vocabulary's terms."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from cvelens.knowledge import Knowledge
from cvelens.models.arrays import Floats
from cvelens.models.sparse import SparseRows, weighted_sum
from cvelens.text.profiles import centroids, profiles
from cvelens.text.vocabulary import Vocabulary

_PROFILE_TERMS, _COMMONEST_TERM = 70, 80


def weakness_profiles(
    vocabulary: Vocabulary, knowledge: Knowledge, ids: Sequence[str], examples: Mapping[str, Sequence[str]]
) -> SparseRows:
    """Terms by entries, and an empty column for text that describes no vulnerability.

    They come from each entry's name, definition and `examples`, so rare entries need no labelled CVE.
    """
    names = vocabulary.read([title(knowledge, cwe) for cwe in ids]).terms
    usage = centroids(vocabulary, [examples.get(cwe, ()) for cwe in ids])
    entries = weighted_sum((1, names), (1, definitions(vocabulary, knowledge, ids)), (1, usage))
    return replace(profiles(entries, _PROFILE_TERMS, _COMMONEST_TERM), width=len(ids) + 1)


def title(knowledge: Knowledge, cwe: str) -> str:
    """An entry's id, name and alternative names, as one text."""
    return ". ".join([f"{cwe} {knowledge[cwe].name}", *knowledge.prose[cwe].terms])


def definitions(vocabulary: Vocabulary, knowledge: Knowledge, ids: Sequence[str]) -> SparseRows:
    """Entries by terms: the title and definition of each."""
    return vocabulary.read([f"{title(knowledge, c)}. {knowledge.prose[c].definition}" for c in ids]).terms


def lineage(knowledge: Knowledge, ids: Sequence[str], known: Sequence[str]) -> Floats:
    """`ids` by `known`: the weight of each ancestor in an entry's vector."""
    column = {cwe: place for place, cwe in enumerate(known)}
    weights = np.zeros((len(ids), len(known)), np.float32)
    for row, cwe in enumerate(ids):
        ancestors = [column[ancestor] for ancestor in knowledge.ancestors(cwe) if ancestor in column]
        weights[row, ancestors] = max(len(ancestors), 1) ** -0.5
    return weights
