"""A chosen technique's role in the attack, and the sub-technique that stands out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvelens.domain.report import Role
from cvelens.knowledge import Knowledge, Relation
from cvelens.models.arrays import Floats, Ints, sigmoid
from cvelens.models.exact import Exact
from cvelens.techniques.engine import Detail
from cvelens.techniques.observation import Observation

ROLES = tuple(Role)
_STANDS_OUT = 0.6
_INITIAL_ACCESS = "TA0001"


def situation(seen: Observation) -> Floats:
    """The inputs of the role and sub-technique models, ending in a constant."""
    return np.column_stack([2 * seen.meaning, seen.conditions, np.ones(len(seen.meaning), np.float32)])


def usual_role(knowledge: Knowledge, technique: str) -> Role:
    """For a technique that no labelled CVE shows."""
    gets_in = _INITIAL_ACCESS in knowledge.targets(technique, Relation.ACHIEVES)
    return Role.EXPLOITATION if gets_in else Role.SECONDARY_IMPACT


@dataclass(frozen=True)
class Detailer:
    roles: Floats
    """Techniques by roles by inputs."""
    subtechniques: Sequence[str]
    parents: Ints
    subtechnique_weights: Floats

    def __call__(self, seen: Observation, chosen: Ints) -> Detail:
        inputs = situation(seen)
        roles = np.einsum("rctd,rd->rct", self.roles[chosen], inputs).argmax(axis=2)
        likely = sigmoid(self._to_subtechniques(inputs))
        rows, columns = np.nonzero(likely >= _STANDS_OUT)
        found, rank = np.nonzero(chosen[rows] == self.parents[columns, None])
        rows, columns = rows[found], columns[found]
        places, shares = rows * chosen.shape[1] + rank, likely[rows, columns]
        # In rising order, so that of two under one parent the likelier is written last.
        named = sorted(zip(shares.tolist(), places.tolist(), columns.tolist(), strict=True))
        return Detail(
            [ROLES[role] for role in roles.ravel().tolist()],
            {place: (self.subtechniques[column], share) for share, place, column in named},
        )

    @cached_property
    def _to_subtechniques(self) -> Exact:
        return Exact(self.subtechnique_weights.T)
