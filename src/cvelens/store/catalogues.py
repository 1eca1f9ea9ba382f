"""Reading MITRE's catalogues from the store, alone or in place of those that came with the models."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import msgspec

from cvelens.knowledge import Kind, Knowledge, Prose
from cvelens.knowledge.graph import CATALOGUE_OF, CATALOGUES, release_order
from cvelens.store.database import StoreError
from cvelens.store.store import Store

Releases = dict[str, str]
"""A version for each of some catalogues."""


def newest_releases(store: Store) -> Releases:
    stored = store.rows("SELECT name, version FROM catalogues")
    newest = dict(sorted(stored, key=lambda release: release_order(release[1])))
    return {name: newest[name] for name in CATALOGUES if name in newest}


def stored_knowledge(store: Store, attack_version: str | None = None) -> Knowledge:
    """The store's own three catalogues, whatever their age."""
    releases = newest_releases(store) | ({"attack": attack_version} if attack_version else {})
    graphs = [_graph(store, name, releases.get(name, "")) for name in CATALOGUES]
    return msgspec.structs.replace(Knowledge.union(graphs), prose=dict(_StoredProse(store, releases)))


def refreshed(built_in: Knowledge, store: Store) -> Knowledge:
    """`built_in`, with each catalogue and its prose taken from the store unless that release is older."""
    usable = {
        name: version
        for name, version in newest_releases(store).items()
        if release_order(version) >= release_order(built_in.versions.get(name, ""))
    }
    if not usable:
        return built_in
    knowledge = built_in
    if not usable.items() <= built_in.versions.items():
        graphs = {name: _graph(store, name, version) for name, version in usable.items()}
        knowledge = Knowledge.union([_not_replaced(built_in, graphs), *graphs.values()])
    return msgspec.structs.replace(knowledge, prose=_StoredProse(store, usable))


def _not_replaced(built_in: Knowledge, replacements: dict[str, Knowledge]) -> Knowledge:
    """`built_in` without the catalogues that are replaced.

    A weakness that the new release lacks is kept, because the model can still answer with it.
    """
    replaced = {entry.id for entry in built_in.entries if CATALOGUE_OF[entry.kind] in replacements}
    restated = {entry.id for graph in replacements.values() for entry in graph.entries}
    entries = [
        entry
        for entry in built_in.entries
        if entry.id not in replaced or (entry.kind is Kind.WEAKNESS and entry.id not in restated)
    ]
    links = [link for link in built_in.links if not (link.source in replaced and link.target in replaced)]
    return Knowledge(built_in.versions, entries, links)


def _graph(store: Store, name: str, version: str) -> Knowledge:
    return msgspec.msgpack.decode(_blob(store, "graph", name, version), type=Knowledge)


def _blob(store: Store, column: str, name: str, version: str) -> bytes:
    rows = store.rows(f"SELECT {column} FROM catalogues WHERE name = ? AND version = ?", name, version)
    if not rows:
        release = f"{CATALOGUES[name]} {version}".strip()
        raise StoreError(f"the store has no {release}; `cvelens update` loads catalogues")
    return bytes(rows[0][0])


class _StoredProse(Mapping[str, Prose]):
    """The prose of these releases by entry id. It is large, so it is read only when first needed."""

    def __init__(self, store: Store, releases: Releases) -> None:
        self._store, self._releases = store, releases

    @cached_property
    def _loaded(self) -> dict[str, Prose]:
        prose: dict[str, Prose] = {}
        for name, version in self._releases.items():
            prose |= msgspec.msgpack.decode(_blob(self._store, "prose", name, version), type=dict[str, Prose])
        return prose

    def __getitem__(self, entry_id: str) -> Prose:
        return self._loaded[entry_id]

    def __iter__(self) -> Iterator[str]:
        return iter(self._loaded)

    def __len__(self) -> int:
        return len(self._loaded)
