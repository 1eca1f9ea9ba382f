"""Step 1 of the fast engine: a signal for every technique from each source of evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np
from scipy.sparse import csr_array

from cvelens.domain.vulnerability import Vulnerability
from cvelens.knowledge import Knowledge, Relation
from cvelens.models.arrays import Floats, Ints, best_columns, pick
from cvelens.models.exact import Exact
from cvelens.techniques.facts import Bridge
from cvelens.techniques.observation import Observation
from cvelens.text.profiles import centroids, match, profiles
from cvelens.text.vocabulary import Vocabulary

_NEIGHBOURS = 8
_NEIGHBOUR_SHARPNESS = 6
_CONDITION_WEIGHT = 0.35
_PROFILE_TERMS = 120
_UNLEARNED_GAIN, _UNLEARNED_FLOOR, _MOST_UNLEARNED_VOTES = 0.15, 0.1, 0.3


class Signals(NamedTuple):
    """Each is records by techniques."""

    votes: Floats
    """What labelled CVEs teach about this text, these weaknesses and these conditions."""
    faint_votes: Floats
    neighbours: Floats
    lexical: Floats
    bridge: Floats
    habit: Floats
    """How often the convention's analysts choose the technique, as a logarithm."""
    familiarity: Floats
    """How often any analyst does."""


class Votes(msgspec.Struct, frozen=True, dict=True):
    """A linear map from the dense parts of an observation to every technique."""

    meaning: Floats
    weaknesses: Floats
    conditions: Floats
    bias: Floats

    def __call__(self, meaning: Floats, weaknesses: Floats, conditions: Floats) -> Floats:
        by_meaning, by_weaknesses, by_conditions = self._products
        return (
            by_meaning(meaning) + by_weaknesses(np.sqrt(weaknesses)) + by_conditions(conditions) + self.bias
        )

    @cached_property
    def _products(self) -> list[Exact]:
        return list(map(Exact, (self.meaning, self.weaknesses, self.conditions)))


@dataclass(frozen=True)
class Precedents:
    """Analyst-labelled CVEs, to be found by likeness."""

    ids: list[str]
    places: Floats
    labels: Floats

    @staticmethod
    def place(seen: Observation) -> Floats:
        places = np.hstack([seen.meaning, _CONDITION_WEIGHT * seen.conditions])
        unit: Floats = places / np.linalg.norm(places, axis=1, keepdims=True)
        return unit

    def nearest(self, seen: Observation) -> tuple[Ints, Floats]:
        """Each record's neighbours, nearest first, and the weight of each one's vote."""
        likeness = self._likeness(self.place(seen))
        neighbours = best_columns(likeness, _NEIGHBOURS)
        weights = np.maximum(pick(likeness, neighbours), 0) ** _NEIGHBOUR_SHARPNESS
        return neighbours, weights * seen.described[:, None]

    @cached_property
    def _likeness(self) -> Exact:
        return Exact(self.places.T)


@dataclass(frozen=True)
class Retrieved:
    signals: Signals
    neighbours: Ints
    neighbour_weights: Floats


@dataclass(frozen=True)
class Retriever:
    term_weights: Floats
    """Terms by techniques, for the terms that several labelled CVEs share."""
    with_text: Votes
    without_text: Votes
    precedents: Precedents
    profiles: csr_array
    bridge: Bridge
    habit: Floats
    familiarity: Floats
    terms: Ints
    """The vocabulary's column for each row of `term_weights`."""
    unlearned: tuple[int, ...] = ()
    """The columns of techniques that are newer than the model. Their text must vote for them."""

    def __call__(self, records: Sequence[Vulnerability], seen: Observation) -> Retrieved:
        votes = self.with_text(seen.meaning, seen.weaknesses, seen.conditions)
        votes += self._term_votes(seen.terms)
        if (bare := ~seen.described).any():
            votes[bare] = self.without_text(seen.meaning[bare], seen.weaknesses[bare], seen.conditions[bare])
        lexical = match(seen.terms, self.profiles) * (10 * seen.described[:, None].astype(np.float32))
        new = list(self.unlearned)
        votes[:, new] = np.clip(
            _UNLEARNED_GAIN * (lexical[:, new] - _UNLEARNED_FLOOR), 0, _MOST_UNLEARNED_VOTES
        )
        neighbours, weights = self.precedents.nearest(seen)
        shares = weights / (weights.sum(axis=1, keepdims=True) + 1)
        bounds = np.arange(len(shares) + 1) * shares.shape[1]
        ballots = csr_array(
            (shares.ravel(), neighbours.ravel(), bounds), (len(shares), len(self.precedents.ids))
        )
        signals = Signals(
            votes,
            np.sqrt(np.maximum(votes, 0)),
            ballots @ self.precedents.labels,
            lexical,
            self.bridge.strength(records, seen.weaknesses),
            np.broadcast_to(self.habit, votes.shape),
            np.broadcast_to(self.familiarity, votes.shape),
        )
        return Retrieved(signals, neighbours, weights)

    @cached_property
    def term_table(self) -> Floats:
        """`term_weights` below a row of zeros, which every other term shares."""
        return np.pad(self.term_weights, [(1, 0), (0, 0)])

    @cached_property
    def term_rows(self) -> Ints:
        """For each term of the vocabulary, its row in `term_table`."""
        rows = np.zeros(self.profiles.shape[0], np.int32)
        rows[self.terms] = np.arange(len(self.terms)) + 1
        return rows

    def _term_votes(self, texts: csr_array) -> Floats:
        known = csr_array(
            (texts.data.copy(), self.term_rows.take(texts.indices), texts.indptr.copy()),
            (texts.shape[0], len(self.term_table)),
        )
        known.data *= known.indices > 0
        known.eliminate_zeros()
        votes: Floats = known @ self.term_table
        return votes


def technique_profiles(vocabulary: Vocabulary, knowledge: Knowledge, ids: Sequence[str]) -> csr_array:
    """Terms by techniques, from the names, definitions and procedures of each and its sub-techniques."""
    families = [[parent, *knowledge.sources(Relation.CHILD_OF, parent)] for parent in ids]
    names = [[knowledge[member].name for member in family] for family in families]
    prose = [[knowledge.prose[member] for member in family] for family in families]
    definitions = [[text.definition for text in family] for family in prose]
    # A procedure that names a CVE is a label for that CVE, which evaluation must not see.
    procedures = [[p.text for text in family for p in text.examples if not p.cves] for family in prose]
    parts = [centroids(vocabulary, texts) for texts in (names, definitions, procedures)]
    return profiles(csr_array(0.5 * parts[0] + parts[1] + parts[2]), _PROFILE_TERMS, len(ids) // 2)
