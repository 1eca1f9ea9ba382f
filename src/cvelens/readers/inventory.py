"""Grouping rows into distinct vulnerabilities, by id and never by text.

A row belongs to the best id that it has: a CVE, else a published id such as a GHSA, else an id of the
user's or tool's own. Rows with a lesser id then join each better one that lists it as another name. So the
groups do not depend on the order of the rows, and no chain of aliases can make two CVEs one.
"""

import struct
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from tempfile import SpooledTemporaryFile
from typing import Self

import msgspec
from msgspec.structs import replace

from cvelens.domain.asset import Asset
from cvelens.domain.ids import is_cve, is_published
from cvelens.domain.incomplete import Incomplete
from cvelens.domain.vulnerability import Finding, Row, Vulnerability
from cvelens.readers.merging import merge, names_of, one_cve_each

_SPOOL_BYTES = 1 << 26
_CHUNK_ROWS = 256
_CHUNK_SIZE = struct.Struct("<Q")


class Inventory:
    """Distinct vulnerabilities in order of first appearance, to be used in a `with` block.

    The last row can add to the first, so all are read before any is given out. The first row with each id
    waits in a temporary file, at a numbered slot; memory holds only the ids and the later rows.
    """

    def __init__(self, rows: Iterable[Row]) -> None:
        self._first_rows = _Spool()
        self._slot_of: dict[Hashable, int] = {}
        self._later_rows: defaultdict[int, _Repeats] = defaultdict(_Repeats)
        self._first_text_of: dict[tuple[str, str], int] = {}
        self._synonyms = _Synonyms()
        self._listed_by: defaultdict[Hashable, dict[int, None]] = defaultdict(dict)
        """For a lesser id, the slots of the better ids whose rows list it."""
        incomplete: dict[Incomplete, None] = {}
        scanned: dict[str, Asset] = {}
        for row in rows:
            if isinstance(row, Incomplete):
                incomplete[row] = None
            elif isinstance(row, Asset):
                scanned[row.name] = max(scanned.get(row.name, row), row, key=lambda a: a.scanned or "")
            else:
                for single in one_cve_each(row) if row.aliases else (row,):
                    self._add(single)
        self.incomplete = tuple(incomplete)
        """The scans that failed in part or may never have run. Each message starts with its file."""
        self.scanned = tuple(scanned.values())
        """The assets that reports say they covered, each with its latest date."""
        self._groups = self._group()
        self._grouped = Counter(
            slot for groups in self._groups.values() for group in groups for slot in group
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._first_rows.close()

    def __len__(self) -> int:
        return len(self._first_rows) - len(self._grouped) + sum(map(len, self._groups.values()))

    def __iter__(self) -> Iterator[Vulnerability]:
        slots = enumerate(self._first_rows) if self._grouped else ()
        grouped = {slot: row for slot, row in slots if slot in self._grouped}
        for slot, first in enumerate(self._first_rows):
            if slot in grouped:
                for group in self._groups.get(slot, ()):
                    yield merge([row for member in group for row in self._rows_at(member, grouped[member])])
            elif slot in self._later_rows or first.aliases or len(first.findings) > 1:
                yield merge(self._rows_at(slot, first))
            else:
                yield first

    def _rows_at(self, slot: int, first: Vulnerability) -> list[Vulnerability]:
        rows = [first, *self._later_rows.get(slot, ())]
        # An advisory that covers several CVEs only lends its text to each.
        return [replace(row, borrowed=True) for row in rows] if self._grouped[slot] > 1 else rows

    def _add(self, row: Vulnerability) -> None:
        if not row.aliases and not row.anonymous and is_cve(row.id):
            self._file(row, row.id)
            return
        published = list(filter(is_published, names_of(row)))
        own = None if row.id in published else self._own_key(row)
        if not published:
            self._file(row, own)
            return
        cve = next(filter(is_cve, published), None)
        slot = self._file(row, cve or published[0])
        if own:
            self._listed_by[own][slot] = None
        for name in published:
            if not cve:
                self._synonyms.join(published[0], name)
            elif name != cve:
                self._listed_by[name][slot] = None

    def _own_key(self, row: Vulnerability) -> Hashable:
        """The row's id within its file or tool. None where it joins no other row."""
        if row.anonymous:
            # Its id is its place in a file, which comes again only where the file is given twice.
            return (row.scope, row.id, None) if row.scope else None
        key = (row.scope, row.id)
        if row.description and not row.issued:
            # People reuse their own ids: with a second description, one names a second vulnerability.
            text = hash(" ".join(row.description.split()))
            if self._first_text_of.setdefault(key, text) != text:
                return (*key, text)
        return key

    def _file(self, row: Vulnerability, key: Hashable) -> int:
        """Keep the row under its key, and give the key's slot."""
        slot = self._slot_of.get(key)
        if slot is not None:
            self._later_rows[slot].add(row)
            return slot
        slot = self._first_rows.append(row)
        if key is not None:
            self._slot_of[key] = slot
        return slot

    def _group(self) -> dict[int, list[list[int]]]:
        """The vulnerabilities that span several slots, as lists of slots, under the first slot of each."""
        homes: dict[int, list[int]] = {}
        for names in self._synonyms.sets():
            slots = [self._slot_of[name] for name in names if name in self._slot_of]
            cves = sorted({slot for name in names for slot in self._listed_by.get(name, ())})
            homes.update(dict.fromkeys(slots, cves or [min(slots)]))
        for key, listers in self._listed_by.items():
            if isinstance(key, tuple) and key in self._slot_of:
                listers_homes = {home for slot in listers for home in homes.get(slot, [slot])}
                homes[self._slot_of[key]] = sorted(listers_homes)
        members: defaultdict[int, set[int]] = defaultdict(set)
        for slot, its_homes in homes.items():
            for home in its_homes:
                members[home].update((home, slot))
        groups: defaultdict[int, list[list[int]]] = defaultdict(list)
        for home in sorted(members):
            if len(group := sorted(members[home])) > 1:
                groups[group[0]].append(group)
        return groups


class _Repeats:
    """Rows with one id. A large scan repeats the same text for every host, so each text is kept once."""

    def __init__(self) -> None:
        self._findings_of: dict[tuple[Vulnerability, bool], list[Finding]] = {}

    def add(self, row: Vulnerability) -> None:
        key = (replace(row, findings=()), bool(row.findings))
        self._findings_of.setdefault(key, []).extend(row.findings)

    def __iter__(self) -> Iterator[Vulnerability]:
        return (replace(row, findings=tuple(found)) for (row, _), found in self._findings_of.items())


class _Synonyms:
    """Sets of ids that name one flaw."""

    def __init__(self) -> None:
        self._set_of: dict[str, list[str]] = {}

    def join(self, one: str, other: str) -> None:
        first, second = (self._set_of.setdefault(name, [name]) for name in (one, other))
        if first is not second:
            # Moving the smaller set keeps a long chain of aliases from taking quadratic time.
            smaller, larger = sorted((first, second), key=len)
            larger += smaller
            self._set_of.update(dict.fromkeys(smaller, larger))

    def sets(self) -> Iterator[list[str]]:
        return (names for name, names in self._set_of.items() if name == names[0])


class _Spool:
    """A list of rows that moves to a temporary file when it grows large."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115 (closed by `close`)
        self._pending: list[Vulnerability] = []
        self._count = 0

    def append(self, row: Vulnerability) -> int:
        """Add a row, and give its index."""
        self._pending.append(row)
        if len(self._pending) == _CHUNK_ROWS:
            chunk = msgspec.msgpack.encode(self._pending)
            self._file.write(_CHUNK_SIZE.pack(len(chunk)) + chunk)
            self._pending.clear()
        self._count += 1
        return self._count - 1

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Vulnerability]:
        self._file.seek(0)
        while size := self._file.read(_CHUNK_SIZE.size):
            chunk = self._file.read(*_CHUNK_SIZE.unpack(size))
            yield from msgspec.msgpack.decode(chunk, type=list[Vulnerability])
        yield from self._pending

    def close(self) -> None:
        self._file.close()
