"""Which CWE entries are ways of naming one flaw, and which have a common parent."""

from functools import cache

from cvelens.knowledge import Knowledge, Relation


class Relatives:
    def __init__(self, knowledge: Knowledge) -> None:
        self._knowledge = knowledge
        self.lineage = cache(self._lineage)

    def _lineage(self, cwe: str) -> frozenset[str]:
        """The entry and all its ancestors."""
        return frozenset([cwe, *self._knowledge.ancestors(cwe)])

    def related(self, one: str, other: str) -> bool:
        """Whether they are the same, or one is a more general form of the other."""
        return one in self.lineage(other) or other in self.lineage(one)

    def common_parents(self, one: str, other: str) -> list[str]:
        """The parents of both, or the one that is the other's parent; those fit to map to come first.

        Pillars say too little to count.
        """
        knowledge = self._knowledge
        first, second = ([cwe, *knowledge.targets(cwe, Relation.CHILD_OF)] for cwe in (one, other))
        common = [cwe for cwe in first if cwe in second and knowledge[cwe].abstraction != "Pillar"]
        return sorted(common, key=lambda cwe: not (knowledge[cwe].usage or "").startswith("Allowed"))
