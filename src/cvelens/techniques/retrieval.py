"""Step 1 of the fast engine: a signal for every technique from each source of evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cvelens.domain.vulnerability import Vulnerability
from cvelens.knowledge import Knowledge, Relation
from cvelens.models.arrays import Floats, Ints, best_columns, pick
from cvelens.models.exact import Exact
from cvelens.models.sparse import Sparse, weighted_sum
from cvelens.techniques.exposure import Implied
from cvelens.techniques.facts import Bridge
from cvelens.techniques.observation import Observation
from cvelens.techniques.regression import Regression
from cvelens.text.profiles import centroids, match, profiles
from cvelens.text.vocabulary import Vocabulary

_NEIGHBOURS = 8
_NEIGHBOUR_SHARPNESS = 6
_CONDITION_WEIGHT = 0.35
_PROFILE_TERMS = 120
# Sparse cosines are small. This puts them on the scale of the other signals.
_LEXICAL_SCALE = 10
_NEW_GAIN, _NEW_FLOOR, _MOST_NEW_SCORE = 0.15, 0.1, 0.3


class Signals(NamedTuple):
    """Each is records by techniques."""

    regression: Floats
    """A ridge regression's estimate of the label, from the text, the weaknesses and the CVSS conditions."""
    sqrt_regression: Floats
    """Its square root, which spreads out the small values."""
    neighbours: Floats
    """The weighted share of the most similar labelled CVEs that have the technique."""
    lexical: Floats
    """The text's match with the technique's term profile."""
    bridge: Floats
    """The strength of the catalogues' path from CWE through CAPEC to the technique."""
    convention_frequency: Floats
    """How often the datasets that the model follows have the technique, as a logarithm."""
    overall_frequency: Floats
    """The same for all analysts' datasets together."""
    exploitation: Floats
    delivery: Floats
    impact: Floats
    """These three are what the exposure model implies."""


@dataclass(frozen=True)
class LabelledCves:
    """CVEs that analysts have labelled, for nearest-neighbour search."""

    ids: list[str]
    vectors: Floats
    labels: Floats
    """CVEs by techniques."""

    @staticmethod
    def vectors_of(observation: Observation) -> Floats:
        """The unit vectors by which records are compared: their embeddings and CVSS conditions."""
        vectors = np.hstack([observation.embedding, _CONDITION_WEIGHT * observation.conditions])
        unit: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        return unit

    def nearest(self, observation: Observation) -> tuple[Ints, Floats]:
        """Each record's neighbours, nearest first, and the weight of each one's vote."""
        similarity = self._similarity(self.vectors_of(observation))
        neighbours = best_columns(similarity, _NEIGHBOURS)
        weights = np.maximum(pick(similarity, neighbours), 0) ** _NEIGHBOUR_SHARPNESS
        return neighbours, weights * observation.described[:, None]

    @cached_property
    def _similarity(self) -> Exact:
        return Exact(self.vectors.T)


@dataclass(frozen=True)
class Retrieved:
    signals: Signals
    neighbours: Ints
    neighbour_weights: Floats


@dataclass(frozen=True)
class Retriever:
    regression: Regression
    labelled_cves: LabelledCves
    profiles: Sparse
    bridge: Bridge
    convention_frequency: Floats
    overall_frequency: Floats
    new_columns: tuple[int, ...] = ()
    """The columns of techniques that are newer than the model. They are scored by their text."""

    def __call__(
        self, records: Sequence[Vulnerability], observation: Observation, implied: Implied | None
    ) -> Retrieved:
        regression = self.regression(observation)
        lexical = match(observation.terms, self.profiles) * (
            _LEXICAL_SCALE * observation.described[:, None].astype(np.float32)
        )
        new = list(self.new_columns)
        regression[:, new] = np.clip(_NEW_GAIN * (lexical[:, new] - _NEW_FLOOR), 0, _MOST_NEW_SCORE)
        neighbours, weights = self.labelled_cves.nearest(observation)
        # The 1 keeps a few distant neighbours from counting as much as near ones.
        shares = weights / (weights.sum(axis=1, keepdims=True) + 1)
        signals = Signals(
            regression,
            np.sqrt(np.maximum(regression, 0)),
            np.vecmat(shares, self.labelled_cves.labels.take(neighbours, axis=0)),
            lexical,
            self.bridge.strength(records, observation.weaknesses),
            np.broadcast_to(self.convention_frequency, regression.shape),
            np.broadcast_to(self.overall_frequency, regression.shape),
            *(implied or [np.zeros_like(regression)] * len(Implied._fields)),
        )
        return Retrieved(signals, neighbours, weights)


def technique_profiles(vocabulary: Vocabulary, knowledge: Knowledge, ids: Sequence[str]) -> Sparse:
    """Terms by techniques, from the names, definitions and procedures of each and its sub-techniques."""
    families = [[parent, *knowledge.sources(Relation.CHILD_OF, parent)] for parent in ids]
    names = [[knowledge[member].name for member in family] for family in families]
    prose = [[knowledge.prose[member] for member in family] for family in families]
    definitions = [[text.definition for text in family] for family in prose]
    # A procedure that names a CVE is a label for that CVE, which evaluation must not see.
    procedures = [[p.text for text in family for p in text.examples if not p.cves] for family in prose]
    parts = [centroids(vocabulary, texts) for texts in (names, definitions, procedures)]
    return profiles(
        weighted_sum((0.5, parts[0]), (1, parts[1]), (1, parts[2])), _PROFILE_TERMS, len(ids) // 2
    )
