"""Merging rows into distinct vulnerabilities, by id and alias and never by text."""

import struct
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import Self

import msgspec
from msgspec.structs import replace

from cvelens.domain.ids import is_cve, public_id
from cvelens.domain.incomplete import Incomplete
from cvelens.domain.vulnerability import Finding, Row, Vulnerability

_SPOOL_BYTES = 1 << 26
_CHUNK_ROWS = 256
_CHUNK_SIZE = struct.Struct("<Q")


class Inventory:
    """Distinct vulnerabilities in order of first appearance, to be used in a `with` block.

    The last row can add to the first, so all are read before any is given out. First appearances wait
    in a temporary file; memory holds only ids and repeats.
    """

    def __init__(self, rows: Iterable[Row]) -> None:
        self._spool = SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115 (closed by __exit__)
        self._pending: list[Vulnerability] = []
        self._place_of: dict[Hashable, int] = {}
        self._cve_at: list[str | None] = []
        self._text_of: dict[str, int] = {}
        self._absorbed: dict[int, int] = {}
        self._repeats: defaultdict[int, dict[Vulnerability, list[Finding]]] = defaultdict(dict)
        incomplete: dict[Incomplete, None] = {}
        for row in rows:
            if isinstance(row, Incomplete):
                incomplete[row] = None
                continue
            for single in one_cve_each(row) if row.aliases else (row,):
                self._add(single)
        self.incomplete = tuple(incomplete)
        """The scans that failed in part or may never have run. Each message starts with its file."""
        self._flush()
        self._gather_absorbed()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    def __len__(self) -> int:
        return len(self._cve_at) - len(self._absorbed)

    def __iter__(self) -> Iterator[Vulnerability]:
        for place, first in enumerate(self._first_rows()):
            if place in self._absorbed:
                continue
            repeats = self._repeats.get(place, {})
            if repeats or first.aliases:
                yield merge([first, *(replace(row, findings=tuple(seen)) for row, seen in repeats.items())])
            else:
                yield first

    def _add(self, row: Vulnerability) -> None:
        if not row.aliases and row.id not in self._place_of and is_cve(row.id) and not row.anonymous:
            self._place_of[row.id] = self._open(row, row.id)
            return
        keys = self._keys(row)
        cve = next(filter(is_cve, (row.id, *row.aliases)), None)
        places = []
        for key in keys:
            place = self._place_of.get(key)
            # An advisory can cover two CVEs, and that does not make them one.
            if place is not None and self._may_join(place := self._root(place), cve):
                cve = cve or self._cve_at[place]
                places.append(place)
        if places:
            home = min(places)
            self._absorbed.update((place, home) for place in places if place != home)
            self._cve_at[home] = cve
            self._repeat(home, row)
        else:
            home = self._open(row, cve)
        for key in keys:
            self._place_of.setdefault(key, home)

    def _open(self, row: Vulnerability, cve: str | None) -> int:
        """The place of a vulnerability that is met for the first time."""
        self._cve_at.append(cve)
        self._pending.append(row)
        if len(self._pending) == _CHUNK_ROWS:
            self._flush()
        return len(self._cve_at) - 1

    def _keys(self, row: Vulnerability) -> tuple[Hashable, ...]:
        """An id of the user's own with a second description names a second vulnerability."""
        if row.anonymous:
            return row.aliases
        if row.description and not (row.aliases or row.issued or public_id(row.id)):
            text = hash(" ".join(row.description.split()))
            if self._text_of.setdefault(row.id, text) != text:
                return ((row.id, text),)
        return (row.id, *row.aliases)

    def _may_join(self, place: int, cve: str | None) -> bool:
        return cve is None or self._cve_at[place] in (None, cve)

    def _root(self, place: int) -> int:
        while place in self._absorbed:
            place = self._absorbed[place]
        return place

    def _repeat(self, place: int, row: Vulnerability) -> None:
        self._repeats[place].setdefault(replace(row, findings=()), []).extend(row.findings)

    def _gather_absorbed(self) -> None:
        """Move what was filed under a place that an alias later joined to an earlier one."""
        for place, first in enumerate(self._first_rows() if self._absorbed else ()):
            if place in self._absorbed:
                self._repeat(self._root(place), first)
                for row, seen in self._repeats.pop(place, {}).items():
                    self._repeat(self._root(place), replace(row, findings=tuple(seen)))

    def _flush(self) -> None:
        chunk = msgspec.msgpack.encode(self._pending)
        self._spool.write(_CHUNK_SIZE.pack(len(chunk)) + chunk)
        self._pending.clear()

    def _first_rows(self) -> Iterator[Vulnerability]:
        self._spool.seek(0)
        while size := self._spool.read(_CHUNK_SIZE.size):
            chunk = self._spool.read(*_CHUNK_SIZE.unpack(size))
            yield from msgspec.msgpack.decode(chunk, type=list[Vulnerability])


def merge(rows: list[Vulnerability]) -> Vulnerability:
    """One vulnerability from the rows that name it, under its CVE id where it has one."""
    names = dict.fromkeys(name for row in rows for name in (row.id, *row.aliases)[row.anonymous :])
    name = next(filter(is_cve, names), next(iter(names), rows[0].id))
    # An advisory withdrawn as a duplicate does not reject the CVE that it duplicated.
    live = [row for row in rows if not row.rejected]
    rejected = not live or any(row.rejected and row.id == name for row in rows)
    facts = rows if rejected else live
    fullest = max(facts, key=_worth_of_text)
    return Vulnerability(
        name,
        fullest.description,
        cwe=_union(row.cwe for row in facts),
        cvss=max((row.cvss for row in facts if row.cvss), default=None),
        capec=_union(row.capec for row in facts),
        aliases=tuple(other for other in names if other != name),
        findings=tuple(chain.from_iterable(row.findings for row in rows)),
        rejected=rejected,
        notes=_union(row.notes for row in rows),
        kev=any(row.kev for row in rows),
        epss=max((row.epss for row in rows if row.epss is not None), default=None),
        borrowed=fullest.borrowed,
    )


def _worth_of_text(row: Vulnerability) -> tuple[bool, int, str]:
    return bool(row.description) and not row.borrowed, len(row.description), row.description


def _union(groups: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(chain.from_iterable(groups)))


def one_cve_each(row: Vulnerability) -> list[Vulnerability]:
    names = (row.id, *row.aliases)[row.anonymous :]
    cves = list(filter(is_cve, names))
    if len(cves) < 2:
        return [row]
    others = tuple(name for name in names if name not in cves)
    return [replace(row, id=cve, aliases=others, anonymous=False, borrowed=True) for cve in cves]
