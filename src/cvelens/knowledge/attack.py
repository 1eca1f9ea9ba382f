"""ATT&CK Enterprise, from MITRE's STIX 2.0 or 2.1 bundle."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator

import msgspec

from cvelens.domain.analytic import Analytic, LogSource
from cvelens.knowledge.graph import Entry, Example, Kind, Knowledge, Link, Prose, Relation

_KINDS = {
    "attack-pattern": Kind.TECHNIQUE,
    "x-mitre-tactic": Kind.TACTIC,
    "course-of-action": Kind.MITIGATION,
    "x-mitre-detection-strategy": Kind.DETECTION,
}
_RELATIONS = {
    "subtechnique-of": Relation.CHILD_OF,
    "mitigates": Relation.MITIGATES,
    "detects": Relation.DETECTS,
    "revoked-by": Relation.REVOKED_BY,
}
_ENTERPRISE = "mitre-attack"
_CVE = re.compile(r"CVE-\d{4}-\d{4,}", re.IGNORECASE)
_MARKUP = re.compile(r"\(Citation:[^)]*\)|(?<=\])\(http[^)]*\)|</?code>|[\[\]`]")
# A log's channel is either a list of events, as in `EventCode=3, 22` or `open, write`, or a sentence.
_EVENTS = re.compile(r"[\w./-]+(?:, ?[\w./-]+)*")


class _Reference(msgspec.Struct):
    source_name: str
    external_id: str | None = None


class _Phase(msgspec.Struct):
    phase_name: str
    kill_chain_name: str = _ENTERPRISE


class _LogReference(msgspec.Struct):
    name: str = ""
    channel: str = ""
    x_mitre_data_component_ref: str = ""


class _Object(msgspec.Struct):
    type: str
    id: str
    name: str = ""
    description: str = ""
    created: str | None = None
    revoked: bool = False
    external_references: list[_Reference] = []
    kill_chain_phases: list[_Phase] = []
    relationship_type: str = ""
    source_ref: str = ""
    target_ref: str = ""
    tactic_refs: list[str] = []
    x_mitre_deprecated: bool = False
    x_mitre_is_subtechnique: bool = False
    x_mitre_shortname: str = ""
    x_mitre_version: str = ""
    x_mitre_analytic_refs: list[str] = []
    x_mitre_platforms: list[str] = []
    x_mitre_log_source_references: list[_LogReference] = []

    @property
    def active(self) -> bool:
        return not (self.revoked or self.x_mitre_deprecated)

    @property
    def attack_id(self) -> str | None:
        ids = (ref.external_id for ref in self.external_references if ref.source_name == "mitre-attack")
        return next(ids, None)


class _Bundle(msgspec.Struct):
    objects: list[_Object]


def parse_attack(bundle: bytes, version: str) -> Knowledge:
    """`version` names the release where the bundle has no collection object to do so.

    A bundle of another domain, Mobile or ICS, gives no entries.
    """
    objects = {item.id: item for item in msgspec.json.decode(bundle, type=_Bundle).objects}
    if not any(p.kill_chain_name == _ENTERPRISE for item in objects.values() for p in item.kill_chain_phases):
        return Knowledge({}, [], [])
    collections = (item.x_mitre_version for item in objects.values() if item.type == "x-mitre-collection")
    entries = {entry.stix_id or "": entry for entry in _entries(objects)}
    procedures = _procedures(objects)
    prose = {
        entry.id: Prose(_definition(objects[stix_id], objects), examples=tuple(procedures[stix_id]))
        for stix_id, entry in entries.items()
    }
    prose |= {
        item.attack_id: Prose(_plain(item.description))
        for item in objects.values()
        if item.type == "x-mitre-analytic" and item.attack_id
    }
    versions = {"attack": next(collections, version)}
    return Knowledge(versions, list(entries.values()), list(_links(objects, entries)), prose)


def _entries(objects: dict[str, _Object]) -> Iterator[Entry]:
    """Tactics come in the order of the matrix, everything else by id."""
    matrix = [ref for item in objects.values() if item.active for ref in item.tactic_refs]
    column = {ref: place for place, ref in enumerate(matrix)}
    for item in sorted(objects.values(), key=lambda item: (column.get(item.id, -1), item.attack_id or "")):
        kind = Kind.SUBTECHNIQUE if item.x_mitre_is_subtechnique else _KINDS.get(item.type)
        # Retired mitigations reuse the ids of techniques.
        if kind and item.attack_id and (item.active or item.type == "attack-pattern"):
            created = item.created if item.type in ("attack-pattern", "course-of-action") else None
            yield Entry(
                item.attack_id,
                kind,
                item.name,
                item.active,
                stix_id=item.id,
                created=created,
                analytics=tuple(_analytics(item, objects)),
            )


def _analytics(strategy: _Object, objects: dict[str, _Object]) -> Iterator[Analytic]:
    for analytic in (objects[ref] for ref in strategy.x_mitre_analytic_refs if ref in objects):
        if not (analytic.active and analytic.attack_id):
            continue
        events: dict[str, dict[str, None]] = {}
        for log in analytic.x_mitre_log_source_references:
            events.setdefault(log.name, {}).update(dict.fromkeys(_events(log, objects)))
        sources = tuple(LogSource(name, _listed(wanted)) for name, wanted in events.items())
        for platform in analytic.x_mitre_platforms:
            yield Analytic(analytic.attack_id, platform, sources)


def _listed(events: Collection[str]) -> str:
    if events and all(map(str.isdecimal, events)):
        return f"EventCode {', '.join(sorted(events, key=int))}"
    return ", ".join(events)


def _events(log: _LogReference, objects: dict[str, _Object]) -> list[str]:
    """The events that a channel lists. Where it is prose, which is not shipped, the kind of data instead."""
    channel = log.channel.replace("EventCode=", "")
    if _EVENTS.fullmatch(channel) and channel != "None":
        return [event.strip() for event in channel.split(",")]
    component = objects.get(log.x_mitre_data_component_ref)
    return [component.name] if component else []


def _links(objects: dict[str, _Object], entries: dict[str, Entry]) -> Iterator[Link]:
    tactics = {objects[ref].x_mitre_shortname: e.id for ref, e in entries.items() if e.kind is Kind.TACTIC}
    for item in objects.values():
        if not item.active:
            continue
        relation = _RELATIONS.get(item.relationship_type)
        if relation and item.source_ref in entries and item.target_ref in entries:
            yield Link(entries[item.source_ref].id, relation, entries[item.target_ref].id)
        for phase in item.kill_chain_phases:
            if item.id in entries and phase.phase_name in tactics:
                yield Link(entries[item.id].id, Relation.ACHIEVES, tactics[phase.phase_name])


def _procedures(objects: dict[str, _Object]) -> defaultdict[str, list[Example]]:
    procedures = defaultdict(list)
    for item in objects.values():
        if item.relationship_type == "uses" and item.active and item.source_ref in objects:
            cves = tuple(sorted({cve.upper() for cve in _CVE.findall(item.description)}))
            actor = objects[item.source_ref].name
            procedures[item.target_ref].append(Example(_plain(item.description), cves, actor))
    return procedures


def _definition(item: _Object, objects: dict[str, _Object]) -> str:
    """A detection strategy has no text but that of its analytics."""
    analytics = (objects[ref].description for ref in item.x_mitre_analytic_refs if ref in objects)
    return _plain(item.description or "\n\n".join(analytics))


def _plain(markdown: str) -> str:
    return _MARKUP.sub("", markdown).strip()
