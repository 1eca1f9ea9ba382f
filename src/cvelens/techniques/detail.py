"""A chosen technique's role in the attack, and the sub-technique that stands out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvelens.domain.report import Role
from cvelens.knowledge import Knowledge, Relation
from cvelens.models.arrays import Floats, Ints, sigmoid
from cvelens.models.exact import Exact
from cvelens.techniques.observation import Observation

ROLES = tuple(Role)
_STANDS_OUT = 0.6
_EMBEDDING_WEIGHT = 2
_INITIAL_ACCESS = "TA0001"


def detail_inputs(observation: Observation) -> Floats:
    """Records by the inputs of the role and sub-technique models. The last is 1, for the bias."""
    return np.column_stack(
        [
            _EMBEDDING_WEIGHT * observation.embedding,
            observation.conditions,
            np.ones(len(observation.embedding), np.float32),
        ]
    )


def usual_role(knowledge: Knowledge, technique: str) -> Role:
    """The role to assume for a technique that no labelled CVE has."""
    gets_in = _INITIAL_ACCESS in knowledge.targets(technique, Relation.ACHIEVES)
    return Role.EXPLOITATION if gets_in else Role.SECONDARY_IMPACT


@dataclass(frozen=True)
class Detailer:
    """A logistic model for each role of each technique, and for each sub-technique with enough labels."""

    roles: Floats
    """Techniques by roles by inputs."""
    subtechniques: Sequence[str]
    parents: Ints
    """The column of each sub-technique's parent, or -1 where ATT&CK has since dropped it."""
    subtechnique_weights: Floats

    def __call__(
        self, observation: Observation, rows: Ints, columns: Ints
    ) -> tuple[Ints, dict[int, tuple[str, float]]]:
        """For pairs of a record and a technique: each one's place in ROLES, and `Detail.subtechniques`."""
        records, rows = np.unique(rows, return_inverse=True)
        inputs = detail_inputs(observation)[records]
        roles = np.einsum("ctd,cd->ct", self.roles[columns], inputs[rows]).argmax(axis=1)
        return roles, self._standing_out(inputs, rows, columns)

    def _standing_out(self, inputs: Floats, rows: Ints, columns: Ints) -> dict[int, tuple[str, float]]:
        """By the place of a record and technique in `rows` and `columns`, its likely sub-technique."""
        likely = sigmoid(self._to_subtechniques(inputs))
        records, found = np.nonzero((likely >= _STANDS_OUT) & (self.parents >= 0))
        place_of = np.full((len(inputs), len(self.roles)), -1, np.int32)
        place_of[rows, columns] = np.arange(len(rows))
        places = place_of[records, self.parents[found]]
        asked = np.flatnonzero(places >= 0)
        # In rising order, so that of two under one parent the likelier is written last.
        asked = asked[np.argsort(likely[records[asked], found[asked]], kind="stable")]
        records, found, places = records[asked], found[asked], places[asked]
        named = zip(places.tolist(), found.tolist(), likely[records, found].tolist(), strict=True)
        return {place: (self.subtechniques[sub], share) for place, sub, share in named}

    @cached_property
    def _to_subtechniques(self) -> Exact:
        return Exact(self.subtechnique_weights.T)
