"""The part of MITRE's catalogues that a report carries with it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from cvelens.domain.report import Catalogue, Reference, ReportedUse
from cvelens.knowledge import Kind, Knowledge, Prose, Relation

_NO_PROSE = Prose("")


class References:
    """Each entry is looked up once, and then shared by every report that mentions it."""

    def __init__(self, knowledge: Knowledge, *, with_prose: bool) -> None:
        self._knowledge, self._with_prose = knowledge, with_prose
        self._tactics = {tactic: Reference(knowledge[tactic].name) for tactic in knowledge.ids(Kind.TACTIC)}
        self._paths: dict[str, Catalogue] = {}

    def behind(self, answers: Iterable[str]) -> Catalogue:
        """Every tactic, these answers, and their attack patterns, mitigations and detections."""
        catalogue = self._tactics.copy()
        for answer in sorted(answers):
            if answer not in self._paths:
                self._paths[answer] = dict(self._path_from(answer))
            catalogue |= self._paths[answer]
        return catalogue

    def reported_uses(self, vulnerability: str) -> tuple[ReportedUse, ...]:
        """The groups and software whose procedures in ATT&CK name this CVE."""
        if self._with_prose and vulnerability.startswith("CVE-"):
            return self._reported_uses.get(vulnerability, ())
        return ()

    def _path_from(self, answer: str) -> Iterator[tuple[str, Reference]]:
        knowledge = self._knowledge
        patterns = [p for p in knowledge.targets(answer, Relation.EXPLOITED_BY) if knowledge[p].active]
        yield answer, self._described(answer, *patterns, *knowledge.targets(answer, Relation.ACHIEVES))
        for pattern in patterns:
            parents = map(knowledge.parent_technique, knowledge.targets(pattern, Relation.MAPS_TO))
            yield pattern, Reference(knowledge[pattern].name, tuple(sorted(set(filter(None, parents)))))
        if knowledge[answer].kind is Kind.TECHNIQUE:
            for relation in (Relation.MITIGATES, Relation.DETECTS):
                yield from ((found, self._described(found)) for found in knowledge.sources(relation, answer))

    def _described(self, entry_id: str, *leads_to: str) -> Reference:
        entry = self._knowledge[entry_id]
        prose = self._knowledge.prose.get(entry_id, _NO_PROSE) if self._with_prose else _NO_PROSE
        return Reference(
            entry.name, leads_to, entry.stix_id, prose.first_paragraph, prose.mitigations, entry.created
        )

    @cached_property
    def _reported_uses(self) -> dict[str, tuple[ReportedUse, ...]]:
        uses: defaultdict[str, defaultdict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for technique in self._knowledge.ids(Kind.TECHNIQUE) + self._knowledge.ids(Kind.SUBTECHNIQUE):
            for example in self._knowledge.prose.get(technique, _NO_PROSE).examples:
                for cve in example.cves:
                    uses[cve][example.actor or "unnamed"].add(technique)
        return {
            cve: tuple(ReportedUse(actor, tuple(sorted(actors[actor]))) for actor in sorted(actors))
            for cve, actors in uses.items()
        }
