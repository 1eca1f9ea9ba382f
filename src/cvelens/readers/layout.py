"""One reader for the many reports that differ mainly in where their fields stand.

A layout is a tree of levels. Each level says where its objects are within the one above, and which fields
of an `Entry` they give. An object inherits the fields of those around it:

    Level("images", Level("flaws", id="cve", package="package.name"), asset="name | digest")

A path is member names joined by dots, and passes through lists. `*` stands for every member. Of paths
joined by `|`, the first that leads to a value is read; a level, or a field that holds a list, takes all.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from typing import Any

from msgspec.structs import replace

from cvelens.domain.asset import Asset
from cvelens.domain.incomplete import Cause, Incomplete
from cvelens.domain.vulnerability import Finding, Row, Vulnerability
from cvelens.readers.entry import Entry
from cvelens.readers.findings import failed_scan, scanned
from cvelens.readers.merging import names_of
from cvelens.readers.node import Node
from cvelens.readers.stray_cves import stray_cves

type Field = str | Callable[[Node], object]
"""A path or, where a value takes logic, a function of the level's object."""

_LIST_FIELDS = ("aliases", "cwe", "cvss")


class Level:
    """The objects at `path`, or those that a function finds. Without a path, the object above itself.

    An object is an entry if it has an `id` field, its own or inherited, and no entry stands below it.
    `only` picks the objects to read, `more` gives several fields at once, and `failure` is what the
    object says if its scan failed.
    """

    def __init__(
        self,
        path: str | Callable[[Node], Iterable[Node]] = "",
        *below: Level,
        only: Callable[[Node], bool] | None = None,
        more: Callable[[Node], Mapping[str, object]] | None = None,
        failure: Field = "",
        **fields: Field,
    ) -> None:
        self._objects = partial(_objects_at, _paths(path)) if isinstance(path, str) else path
        self._below, self._only, self._more = below, only, more
        self._failure = _getter("failure", failure) if failure else None
        self._getters = {name: _getter(name, field) for name, field in fields.items()}

    def read(self, report: Node, chosen: Mapping[str, object] | None = None) -> Iterator[Row]:
        """The rows of a report. A CVE that stands where the layout expects none is not lost.

        `chosen` holds fields that the user took from elsewhere, which replace those of each entry.
        """
        names: set[str] = set()
        failures, assets = [], []
        for item in self.walk(report, {}):
            if isinstance(item, Entry):
                names.update(names_of(row := (replace(item, **chosen) if chosen else item).row()))
                yield row
            elif isinstance(item, Asset):
                assets.append(item)
            else:
                failures.append(item)
        yield from [failed_scan(failures[0], has_results=bool(names))] if failures else assets
        if strays := dict(stray_cves(report, names)):
            yield from (Vulnerability(cve, findings=(Finding(),)) for cve in strays)
            where = next(iter(strays.values()))[:200]
            yield Incomplete(Cause.SCAN, f"the CVE ids in {where!r} were read as open, with no details")

    def walk(self, parent: Node, inherited: Mapping[str, Any]) -> Iterator[Entry | Asset | str]:
        """Each entry, each asset that the scan covered, and the message of each failure."""
        for node in filter(self._only or (lambda _: True), self._objects(parent)):
            own = {name: get(node) for name, get in self._getters.items()}
            own.update(self._more(node) if self._more else {})
            fields = {**own, **inherited, **{name: value for name, value in own.items() if value}}
            if self._failure and (message := self._failure(node)):
                yield str(message)
            if own.get("asset") and "id" not in fields:
                yield from scanned(fields["asset"], on=fields.get("scan_date", ""))
            is_entry = "id" in fields
            for level in self._below:
                for item in level.walk(node, fields):
                    is_entry = is_entry and not isinstance(item, Entry)
                    yield item
            if is_entry:
                yield Entry(**fields)


def always(value: object) -> Callable[[Node], object]:
    """A field that has the same value throughout a level."""
    return lambda _: value


def text_at(node: Node, paths: str) -> str:
    """What a field with these paths would hold, for use within a function."""
    return _first(_paths(paths), node)


@cache
def _paths(text: str) -> list[tuple[str, ...]]:
    return [tuple(filter(None, path.strip().split("."))) for path in text.split("|")]


def _getter(name: str, field: Field) -> Callable[[Node], object]:
    if not isinstance(field, str):
        return field
    return partial(_all if name in _LIST_FIELDS else _joined if name == "fix" else _first, _paths(field))


def _first(paths: list[tuple[str, ...]], node: Node) -> str:
    for path in paths:
        if texts := node.gather(path):
            return texts[0]
    return ""


def _joined(paths: list[tuple[str, ...]], node: Node) -> str:
    return ", ".join(next(filter(None, map(node.gather, paths)), ()))


def _all(paths: list[tuple[str, ...]], node: Node) -> list[str]:
    return [text for path in paths for text in node.gather(path)]


def _objects_at(paths: list[tuple[str, ...]], node: Node) -> Iterator[Node]:
    return (found for path in paths for found in node.objects(path))
