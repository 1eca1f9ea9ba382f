"""What TRACE keeps of MITRE's text: term weights and vectors, for techniques and sub-techniques alike."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from cvelens.models.arrays import Floats, Ints
from cvelens.text.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class Index:
    members: list[str]
    """Techniques and sub-techniques, sorted, so that each parent is followed by its own."""
    vocabulary: Vocabulary
    profiles: csr_array
    """Terms by members."""
    weaknesses: list[str]
    weakness_matches: Floats
    """Weaknesses by members: how well the text of one matches the profile of the other."""
    vectors: Floats
    """Of each member's text, by Step 1's encoder."""
    contexts: Floats
    """Of each parent's text, by Step 2's."""

    @cached_property
    def parents(self) -> Ints:
        """The places of the parents in `members`."""
        return np.flatnonzero(["." not in member for member in self.members])

    @cached_property
    def ids(self) -> list[str]:
        return [self.members[place] for place in self.parents]

    @cached_property
    def family(self) -> Ints:
        """Each member's column in `ids`."""
        return np.searchsorted(self.parents, np.arange(len(self.members)), side="right") - 1

    def fold(self, scores: Floats) -> tuple[Floats, Ints]:
        """From members to parents: each family's best score, and the member that has it."""
        best = np.maximum.reduceat(scores, self.parents, axis=1)
        places = np.where(scores == best[:, self.family], np.arange(len(self.members)), len(self.members))
        return best, np.minimum.reduceat(places, self.parents, axis=1)
