"""The catalogue graph: entries, the links between them and, where loaded, MITRE's prose."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import StrEnum
from functools import cached_property

import msgspec

from cvelens.domain.analytic import Analytic
from cvelens.domain.entry_ids import without_subtechnique

NVD_VIEW = "CWE-1003"


class Kind(StrEnum):
    WEAKNESS = "weakness"
    CATEGORY = "category"
    VIEW = "view"
    PATTERN = "attack pattern"
    TECHNIQUE = "technique"
    SUBTECHNIQUE = "sub-technique"
    TACTIC = "tactic"
    MITIGATION = "mitigation"
    DETECTION = "detection"
    COUNTERMEASURE = "countermeasure"
    """A D3FEND technique."""


CATALOGUES = {"cwe": "CWE", "capec": "CAPEC", "attack": "ATT&CK"}
CATALOGUE_OF = (
    dict.fromkeys(Kind, "attack")
    | dict.fromkeys((Kind.WEAKNESS, Kind.CATEGORY, Kind.VIEW), "cwe")
    | {Kind.PATTERN: "capec"}
)


def release_order(version: str) -> list[int]:
    """A sort key for versions: the numbers in it. So 4.9 comes before 4.18, and dates sort by day."""
    return [int(number) for number in re.findall(r"\d{1,9}", version)]


class Relation(StrEnum):
    """Read as `source relation target`: CWE-78 is a child of CWE-77."""

    CHILD_OF = "child of"
    MEMBER_OF = "member of"
    EXPLOITED_BY = "exploited by"
    MAPS_TO = "maps to"
    ACHIEVES = "achieves"
    MITIGATES = "mitigates"
    DETECTS = "detects"
    COUNTERS = "counters"
    IMPLEMENTS = "implements"
    REVOKED_BY = "revoked by"


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    id: str
    kind: Kind
    name: str
    active: bool = True
    abstraction: str | None = None
    usage: str | None = None
    """MITRE's advice on mapping to a CWE: Allowed, Allowed-with-Review, Discouraged or Prohibited."""
    stix_id: str | None = None
    created: str | None = None
    """When MITRE created the STIX object of a technique or mitigation."""
    analytics: tuple[Analytic, ...] = ()
    """Of a detection strategy: one for each platform."""
    url: str | None = None
    """A countermeasure's page, whose address does not follow from its id."""


class Link(msgspec.Struct, frozen=True, array_like=True):
    source: str
    relation: Relation
    target: str


class Example(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One of CWE's observed examples, or one of ATT&CK's procedures with its group or software."""

    text: str
    cves: tuple[str, ...] = ()
    actor: str | None = None


class Prose(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    definition: str
    details: str = ""
    terms: tuple[str, ...] = ()
    examples: tuple[Example, ...] = ()
    mitigations: tuple[str, ...] = ()

    @property
    def first_paragraph(self) -> str:
        """Of the definition, on one line."""
        return " ".join(self.definition.partition("\n\n")[0].split())


class Knowledge(msgspec.Struct, dict=True):
    """One or more catalogues. The copy in the wheel has no prose."""

    versions: dict[str, str]
    entries: list[Entry]
    links: list[Link]
    prose: Mapping[str, Prose] = {}

    @classmethod
    def union(cls, catalogues: Iterable[Knowledge]) -> Knowledge:
        """Join catalogues. Links from one to another follow revocations, and dangling ones are dropped."""
        whole = cls({}, [], [])
        prose: dict[str, Prose] = {}
        for catalogue in catalogues:
            whole.versions |= catalogue.versions
            whole.entries += catalogue.entries
            whole.links += catalogue.links
            prose.update(catalogue.prose)
        links = [
            Link(link.source, link.relation, whole.current(link.target))
            if link.relation is Relation.MAPS_TO
            else link
            for link in whole.links
        ]
        known = [link for link in dict.fromkeys(links) if link.source in whole and link.target in whole]
        return cls(whole.versions, whole.entries, known, prose)

    def without_prose(self) -> Knowledge:
        return Knowledge(self.versions, self.entries, self.links)

    def __contains__(self, entry_id: str) -> bool:
        return entry_id in self._by_id

    def __getitem__(self, entry_id: str) -> Entry:
        return self._by_id[entry_id]

    def get(self, entry_id: str) -> Entry | None:
        return self._by_id.get(entry_id)

    def ids(self, kind: Kind, *, retired: bool = False) -> list[str]:
        """The ids of one kind, with deprecated and revoked ones on request."""
        return [entry.id for entry in self.entries if entry.kind is kind and (retired or entry.active)]

    def targets(self, source: str, relation: Relation) -> list[str]:
        return self._outgoing.get((source, relation), [])

    def sources(self, relation: Relation, target: str) -> list[str]:
        return self._incoming.get((relation, target), [])

    def ancestors(self, entry_id: str) -> list[str]:
        """Parents, then their parents, each once."""
        found = [entry_id]
        for child in found:
            found += [parent for parent in self.targets(child, Relation.CHILD_OF) if parent not in found]
        return found[1:]

    def current(self, entry_id: str) -> str:
        """The id that replaced a revoked one; any other id as it is."""
        chain = [entry_id]
        for revoked in chain:
            chain += [new for new in self.targets(revoked, Relation.REVOKED_BY)[:1] if new not in chain]
        return chain[-1]

    def parent_technique(self, technique_id: str) -> str | None:
        """The active Enterprise parent that a published technique id stands for today."""
        current = self.current(technique_id)
        return without_subtechnique(current) if current in self and self[current].active else None

    @cached_property
    def _by_id(self) -> dict[str, Entry]:
        return {entry.id: entry for entry in self.entries}

    @cached_property
    def _outgoing(self) -> dict[tuple[str, Relation], list[str]]:
        index = defaultdict(list)
        for link in self.links:
            index[link.source, link.relation].append(link.target)
        return index

    @cached_property
    def _incoming(self) -> dict[tuple[Relation, str], list[str]]:
        index = defaultdict(list)
        for link in self.links:
            index[link.relation, link.target].append(link.source)
        return index
