"""The page that `cvelens show` and the workbench display: a catalogue entry and its links."""

from collections.abc import Iterable, Iterator, Mapping

import msgspec

from cvelens.domain.analytic import Analytic
from cvelens.domain.entry_ids import without_subtechnique
from cvelens.knowledge import Entry, Kind, Knowledge, Prose, Relation

CATALOGUED = "catalogued"
# For each relation, the heading over an entry's targets and the one over its sources.
_HEADINGS = {
    Relation.REVOKED_BY: ("Replaced by", "Replaces"),
    Relation.CHILD_OF: ("Parents", "Children"),
    Relation.ACHIEVES: ("Tactics", "Techniques"),
    Relation.EXPLOITED_BY: ("Attack patterns", "Weaknesses that it exploits"),
    Relation.MAPS_TO: ("Techniques", "Attack patterns"),
    Relation.MITIGATES: ("Techniques that it mitigates", "Mitigations"),
    Relation.DETECTS: ("Techniques that it detects", "Detection strategies"),
    Relation.COUNTERS: ("Techniques that it counters", "Countermeasures in D3FEND, best first"),
    Relation.IMPLEMENTS: ("Mitigations that it implements", "Countermeasures in D3FEND"),
    Relation.MEMBER_OF: ("Member of", "Members"),
}


class Neighbour(msgspec.Struct, frozen=True, omit_defaults=True):
    id: str
    name: str
    source: str
    """`catalogued`, `curated` or `predicted`."""
    confidence: float | None = None
    via: str | None = None
    """The entry between the two, such as the attack pattern that links a weakness to a technique."""


class Section(msgspec.Struct, frozen=True):
    heading: str
    links: list[Neighbour]


class Page(msgspec.Struct, frozen=True, omit_defaults=True):
    entry: Entry
    sections: list[Section]
    definition: str = ""
    advice: tuple[str, ...] = ()
    analytics: tuple[Analytic, ...] = ()
    """Those of a detection strategy, or of a technique's strategies."""


def page(knowledge: Knowledge, entry_id: str, extra: Iterable[Section] = ()) -> Page:
    """The page of an entry. `extra` sections add links that the catalogues lack, such as predicted ones."""
    prose = knowledge.prose.get(entry_id) or Prose("")
    sections = [
        *_direct_links(knowledge, entry_id),
        *_links_through_capec(knowledge, entry_id),
        *extra,
        _cited_cves(prose),
    ]
    sections.sort(key=lambda section: section.heading == "Member of")
    strategies = (entry_id, *knowledge.sources(Relation.DETECTS, entry_id))
    return Page(
        knowledge[entry_id],
        [section for section in sections if section.links],
        prose.first_paragraph,
        prose.mitigations,
        tuple(analytic for strategy in strategies for analytic in knowledge[strategy].analytics),
    )


def _direct_links(knowledge: Knowledge, entry_id: str) -> Iterator[Section]:
    for relation, headings in _HEADINGS.items():
        both_ways = (knowledge.targets(entry_id, relation), knowledge.sources(relation, entry_id))
        for heading, ids in zip(headings, both_ways, strict=True):
            current = [found for found in ids if knowledge[found].active or relation is Relation.REVOKED_BY]
            if knowledge[entry_id].kind is Kind.TACTIC:
                current = [found for found in current if knowledge[found].kind is Kind.TECHNIQUE]
            is_ranked = relation is Relation.COUNTERS and knowledge[entry_id].kind is not Kind.COUNTERMEASURE
            yield _section(knowledge, heading, dict.fromkeys(current if is_ranked else _by_id(current)))


def _links_through_capec(knowledge: Knowledge, entry_id: str) -> Iterator[Section]:
    techniques = {
        technique: pattern
        for pattern in knowledge.targets(entry_id, Relation.EXPLOITED_BY)
        for technique in knowledge.targets(pattern, Relation.MAPS_TO)
        if knowledge[technique].active
    }
    weaknesses = {
        weakness: pattern
        for technique in (*knowledge.sources(Relation.CHILD_OF, entry_id), entry_id)
        for pattern in knowledge.sources(Relation.MAPS_TO, technique)
        for weakness in knowledge.sources(Relation.EXPLOITED_BY, pattern)
    }
    yield _section(knowledge, "Techniques by way of CAPEC", {i: techniques[i] for i in _by_id(techniques)})
    yield _section(knowledge, "Weaknesses by way of CAPEC", {i: weaknesses[i] for i in _by_id(weaknesses)})


def _section(knowledge: Knowledge, heading: str, via: Mapping[str, str | None]) -> Section:
    """`via` has each linked id, with the entry that leads to it if the link is indirect."""
    return Section(heading, [Neighbour(i, knowledge[i].name, CATALOGUED, via=via[i]) for i in via])


def _by_id(ids: Iterable[str]) -> list[str]:
    """Shorter ids come first, so that CWE-79 precedes CWE-100."""
    return sorted(ids, key=lambda found: (len(without_subtechnique(found)), found))


def _cited_cves(prose: Prose) -> Section:
    """CWE's observed examples, or the CVEs in ATT&CK's procedures with who used them."""
    notes: dict[str, dict[str, None]] = {}
    for example in prose.examples:
        for cve in example.cves:
            notes.setdefault(cve, {})[example.actor or example.text] = None
    links = [Neighbour(cve, ", ".join(notes[cve]), CATALOGUED) for cve in sorted(notes, reverse=True)]
    return Section("CVEs that MITRE cites", links)
