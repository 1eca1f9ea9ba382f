"""The content of one published file, called a feed, and how each kind is saved to the store."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Protocol

import msgspec

from cvelens.domain.cve_record import CveRecord
from cvelens.knowledge import Knowledge
from cvelens.knowledge.graph import CATALOGUES, release_order
from cvelens.text.display import counted

CveRow = tuple[object, ...]
Label = tuple[str, str, str]
"""A CVE, a technique and its role."""

LISTS = ("cwe_nvd", "cwe_cna", "cwe_cisa", "cwe_top25", "capec_cna")
CVE_COLUMNS = (
    "id",
    "description",
    "cvss",
    "rejected",
    "published",
    "modified",
    *LISTS,
    "kev",
    "split",
    "kev_due",
    "ssvc_points",
)
_PUBLISHED, _MODIFIED = CVE_COLUMNS.index("published"), CVE_COLUMNS.index("modified")
# The lists of labels that each publisher has the last word on.
BY_NVD, BY_CVE_PROGRAM = ("cwe_nvd",), ("cwe_cna", "cwe_cisa", "capec_cna")

# The later record wins, and the other fills its gaps, so files can come in any order.
_LATER = "coalesce(excluded.modified, '') >= coalesce(modified, '')"
_MERGED = ", ".join(
    f"{name} = iif({_LATER}, coalesce(excluded.{name}, {name}), coalesce({name}, excluded.{name}))"
    for name in CVE_COLUMNS[1:]
)
_MERGE_CVE = f"""
    INSERT INTO cves ({", ".join(CVE_COLUMNS)}) VALUES ({", ".join("?" * len(CVE_COLUMNS))})
    ON CONFLICT (id) DO UPDATE SET {_MERGED}, looked_up = NULL"""


class Feed(Protocol):
    def save(self, database: Connection, origin: str) -> str:
        """Save within the caller's transaction, as from the address or path `origin`. Returns a summary."""


def cve_row(record: CveRecord, own_lists: Sequence[str]) -> CveRow:
    """A record as the values of CVE_COLUMNS, where None leaves the stored value as it is.

    An empty list of labels erases the stored one only if it is one of the publisher's `own_lists`.
    """
    lists = (" ".join(getattr(record, name)) or ("" if name in own_lists else None) for name in LISTS)
    facts = (record.description or None, record.cvss, record.rejected, record.published, record.modified)
    ssvc_points = record.ssvc_points and msgspec.json.encode(record.ssvc_points).decode()
    return (record.id, *facts, *lists, record.kev, None, record.kev_due, ssvc_points)


def merge_cves(database: Connection, rows: Iterable[CveRow]) -> int:
    """Add or update these CVEs, and return how many there were."""
    return max(database.executemany(_MERGE_CVE, rows).rowcount, 0)


def set_checkpoint(database: Connection, name: str, value: str) -> None:
    database.execute("INSERT OR REPLACE INTO bookmarks VALUES (?, ?)", (name, value))


@dataclass(frozen=True)
class Cves:
    """CVE records, which are merged with those in the store. They may be parsed as they are saved."""

    rows: Iterable[CveRow]

    def save(self, database: Connection, origin: str) -> str:
        latest_day = _version(database, "cves")

        def rows_noting_latest_day() -> Iterator[CveRow]:
            nonlocal latest_day
            for row in self.rows:
                latest_day = max(latest_day, str(row[_MODIFIED] or row[_PUBLISHED] or "")[:10])
                yield row

        count = merge_cves(database, rows_noting_latest_day())
        _record_source(database, "cves", latest_day, _count(database, "cves"), origin)
        return counted(count, "CVE record")


@dataclass(frozen=True)
class Snapshot:
    """All of KEV or EPSS as of one day. It replaces its table, unless that is of a later day."""

    table: str
    version: str
    rows: Sequence[tuple[object, ...]]

    def save(self, database: Connection, origin: str) -> str:
        name = f"{self.table.upper()} {self.version}"
        if _store_has_newer(database, self.table, self.version):
            return f"{name} skipped: the store's is newer"
        database.execute(f"DELETE FROM {self.table}")
        marks = ", ".join("?" * len(self.rows[0]))
        database.executemany(f"INSERT OR REPLACE INTO {self.table} VALUES ({marks})", self.rows)
        _record_source(database, self.table, self.version, _count(database, self.table), origin)
        return f"{name}, {len(self.rows):,} CVEs"


@dataclass(frozen=True)
class Catalogue:
    """One release of CWE, CAPEC or ATT&CK. Earlier releases are kept, since a benchmark can ask for one."""

    knowledge: Knowledge

    def save(self, database: Connection, origin: str) -> str:
        ((name, version),), entries = self.knowledge.versions.items(), len(self.knowledge.entries)
        parts = map(msgspec.msgpack.encode, (self.knowledge.without_prose(), self.knowledge.prose))
        database.execute("INSERT OR REPLACE INTO catalogues VALUES (?, ?, ?, ?)", (name, version, *parts))
        if not _store_has_newer(database, name, version):
            _record_source(database, name, version, entries, origin)
        return f"{CATALOGUES[name]} {version}, {entries:,} entries"


@dataclass(frozen=True)
class AttackLabels:
    """Analysts' mappings from CVEs to techniques. Each replaces the stored one of its name."""

    datasets: dict[str, list[Label]]
    version: str = ""
    folds: Sequence[tuple[str, int, bool]] = ()

    def save(self, database: Connection, origin: str) -> str:
        database.executemany("INSERT OR REPLACE INTO folds VALUES (?, ?, ?)", self.folds)
        saved = []
        for name, labels in self.datasets.items():
            if not _store_has_newer(database, f"labels/{name}", self.version):
                database.execute("DELETE FROM attack_labels WHERE dataset = ?", (name,))
                rows = ((name, *label) for label in labels)
                database.executemany("INSERT INTO attack_labels VALUES (?, ?, ?, ?)", rows)
                _record_source(
                    database, f"labels/{name}", self.version, len({cve for cve, *_ in labels}), origin
                )
                saved.append(name)
        return f"technique labels ({', '.join(saved)})" if saved else "labels skipped: the store's are newer"


def _version(database: Connection, source: str) -> str:
    row = database.execute("SELECT version FROM sources WHERE name = ?", (source,)).fetchone()
    return row[0] if row else ""


def _store_has_newer(database: Connection, source: str, version: str) -> bool:
    return release_order(version) < release_order(_version(database, source))


def _count(database: Connection, table: str) -> int:
    return int(database.execute(f"SELECT count(*) FROM {table}").fetchone()[0])


def _record_source(database: Connection, source: str, version: str, entries: int, origin: str) -> None:
    row = (source, version, entries, origin.encode(errors="replace").decode(), time.time())
    database.execute("INSERT OR REPLACE INTO sources VALUES (?, ?, ?, ?, ?)", row)
