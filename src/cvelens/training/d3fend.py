"""Making the shipped table of countermeasures from D3FEND's ontology.

    python -m cvelens.training.d3fend d3fend.ttl.gz

D3FEND joins a countermeasure to a technique where both act on the same digital artifact. That gives a
technique dozens, so they are ranked here and only the first few are kept.
"""

import gzip
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec
from rdflib import OWL, RDFS, Graph, Namespace, Node

from cvelens.knowledge import Entry, Kind, Knowledge, Link, Relation
from cvelens.knowledge.d3fend import TABLE
from cvelens.knowledge.files import shipped_knowledge

KEPT = 5
_D3F = Namespace("http://d3fend.mitre.org/ontologies/d3fend.owl#")
_PAGE = "https://d3fend.mitre.org/technique/d3f:{}/"
# The others are for taking stock, laying decoys, and cleaning up afterwards.
_TACTICS = {_D3F.Harden, _D3F.Isolate, _D3F.Detect}


def countermeasure_table(turtle: bytes, attack: Knowledge) -> Knowledge:
    """The countermeasures of an ontology, linked to the techniques and mitigations of `attack`."""
    ontology = _Ontology(Graph().parse(data=turtle, format="turtle"))
    entries = [
        Entry(its_id, Kind.COUNTERMEASURE, ontology.label(node), url=_PAGE.format(_local_name(node)))
        for its_id, node in ontology.countermeasures.items()
    ]
    implements = [
        Link(countermeasure, Relation.IMPLEMENTS, mitigation)
        for mitigation in attack.ids(Kind.MITIGATION)
        for countermeasure in ontology.related_to(mitigation)
    ]
    return Knowledge({}, entries, [*implements, *_ranked_links(ontology, attack)])


def _ranked_links(ontology: _Ontology, attack: Knowledge) -> Iterator[Link]:
    """First come those that implement one of the technique's mitigations, then the most particular ones.

    A technique that D3FEND ties to no artifact gets those that implement its mitigations.
    """
    usable = {
        its_id: ontology.restricted_to(node)
        for its_id, node in ontology.countermeasures.items()
        if ontology.tactics(node) & _TACTICS
    }
    candidates = {}
    for technique in attack.ids(Kind.TECHNIQUE) + attack.ids(Kind.SUBTECHNIQUE):
        artifacts = ontology.artifacts_of(technique, attack)
        candidates[technique] = [its_id for its_id, acts_on in usable.items() if acts_on & artifacts]
    techniques_countered = Counter(its_id for found in candidates.values() for its_id in found)
    for technique, found in candidates.items():
        mitigations = attack.sources(Relation.MITIGATES, technique)
        endorsed = {its_id for mitigation in mitigations for its_id in ontology.related_to(mitigation)}
        ranked = sorted(
            found or endorsed & usable.keys(),
            key=lambda its_id: (its_id not in endorsed, techniques_countered[its_id], its_id),
        )
        yield from (Link(its_id, Relation.COUNTERS, technique) for its_id in ranked[:KEPT])


class _Ontology:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        nodes = set(graph.transitive_subjects(RDFS.subClassOf, _D3F.DefensiveTechnique))
        ids = {node: str(its_id) for node, its_id in graph.subject_objects(_D3F["d3fend-id"])}
        self._ids = {node: its_id for node, its_id in ids.items() if node in nodes}
        self.countermeasures = {self._ids[node]: node for node in sorted(self._ids, key=str)}

    def label(self, node: Node) -> str:
        return str(self._graph.value(node, RDFS.label))

    def related_to(self, mitigation: str) -> list[str]:
        related = self._graph.objects(_D3F[mitigation], _D3F.related)
        return sorted(self._ids[node] for node in related if node in self._ids)

    def restricted_to(self, node: Node) -> set[Node]:
        """The classes that the node's own relations lead to: the artifacts and tactics."""
        restrictions = self._graph.objects(node, RDFS.subClassOf)
        return {found for parent in restrictions for found in self._graph.objects(parent, OWL.someValuesFrom)}

    def tactics(self, countermeasure: Node) -> set[Node]:
        return {found for node in self._lineage(countermeasure) for found in self.restricted_to(node)}

    def artifacts_of(self, technique: str, attack: Knowledge) -> set[Node]:
        """What a technique or its sub-techniques act on, and the broader kinds of those."""
        current = [technique, *attack.sources(Relation.CHILD_OF, technique)]
        # D3FEND follows ATT&CK some releases behind.
        names = current + [old for name in current for old in attack.sources(Relation.REVOKED_BY, name)]
        own = {found for name in names for found in self.restricted_to(_D3F[name])}
        return {kind for artifact in own for kind in self._lineage(artifact)}

    def _lineage(self, node: Node) -> list[Node]:
        return [found for found in self._graph.transitive_objects(node, RDFS.subClassOf) if found]


def _local_name(node: Node) -> str:
    return str(node).removeprefix(_D3F)


if __name__ == "__main__":
    table = countermeasure_table(gzip.decompress(Path(sys.argv[1]).read_bytes()), shipped_knowledge())
    TABLE.write_bytes(msgspec.json.encode(table))
