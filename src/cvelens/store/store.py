"""The store: where it is, what it holds on each CVE, and transactions on it."""

import os
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from cvelens.domain.cve_record import CveRecord
from cvelens.domain.ssvc import SsvcPoints
from cvelens.store.database import LOCK_TIMEOUT_SECONDS, connect, migrate, select, transaction

_KNOWN = """
    SELECT wanted.value, cves.description, cvss, rejected, cwe_nvd, cwe_cna, cwe_cisa, capec_cna, cves.kev,
           looked_up, kev.description, kev.cwe, epss.score,
           kev.added, coalesce(kev.due, cves.kev_due), kev.ransomware, ssvc_points
    FROM json_each(?) AS wanted
    LEFT JOIN cves ON cves.id = wanted.value
    LEFT JOIN kev ON kev.id = wanted.value
    LEFT JOIN epss ON epss.id = wanted.value
    WHERE coalesce(cves.id, kev.id, epss.id) IS NOT NULL"""


class StoredCve(NamedTuple):
    """All that the store has on one CVE."""

    record: CveRecord
    epss: float | None = None
    complete: bool = True
    """It has the CVE's own record, and not just a line in KEV or EPSS."""
    looked_up: float | None = None
    """When the record was fetched by itself, in seconds since 1970. None if an update brought it."""
    kev_added: str | None = None
    """The ISO 8601 date on which CISA added it to KEV."""


class SourceStatus(NamedTuple):
    """One source in the store. `updated` is when it was last fetched or checked, in seconds since 1970."""

    name: str
    version: str
    entries: int
    origin: str
    updated: float


class Store:
    """The store in `home`: by default CVELENS_HOME, or else the user's data folder.

    It need not exist, and reading never creates it. Each call has its own connection, so threads can
    share a Store, and it sees what an update has added since.
    """

    def __init__(self, home: Path | str | None = None) -> None:
        self.home = Path(home or os.environ.get("CVELENS_HOME") or _data_folder()).expanduser()
        self.path = self.home / "store.sqlite"

    def exists(self) -> bool:
        return os.path.isfile(self.path)  # noqa: PTH113 (Path.is_file raises in a forbidden folder)

    def rows(self, query: str, *values: object) -> list[Any]:
        """The rows of a query; none where there is no store."""
        return select(self.path, query, values)

    @contextmanager
    def writing(self, timeout: float = LOCK_TIMEOUT_SECONDS) -> Iterator[sqlite3.Connection]:
        """One transaction, in a store that is created if need be."""
        with connect(self.path, "rwc", timeout) as database:
            migrate(database, self.path)
            with transaction(database):
                yield database

    def known(self, cves: Iterable[str]) -> dict[str, StoredCve]:
        """Those of the CVEs that the store has a record, a KEV entry or an EPSS score for, by id."""
        return {
            row[0]: _stored_cve(*row) for row in self.rows(_KNOWN, msgspec.json.encode(list(cves)).decode())
        }

    def sources(self) -> dict[str, SourceStatus]:
        return {row[0]: SourceStatus(*row) for row in self.rows("SELECT * FROM sources ORDER BY name")}

    def checkpoint(self, name: str) -> str | None:
        """A value that the last update saved for the next, such as a file's tag or checksum."""
        rows = self.rows("SELECT value FROM bookmarks WHERE name = ?", name)
        return rows[0][0] if rows else None


def date_in(version: str) -> date | None:
    """The date that starts a version such as KEV's `2030.01.05` or EPSS's `2030-01-05`, if one does."""
    parts = re.match(r"(\d{4})[.-](\d\d?)[.-](\d\d?)(?!\d)", version)
    try:
        return date(*map(int, parts.groups())) if parts else None
    except ValueError:
        return None


def _data_folder() -> str:
    from platformdirs import user_data_dir

    return user_data_dir("cvelens", appauthor=False)


def _stored_cve(cve: str, *row: Any) -> StoredCve:
    text, cvss, rejected, nvd, cna, cisa, capec, kev, looked_up, kev_text, kev_cwe, epss = row[:12]
    kev_added, kev_due, ransomware, ssvc_points = row[12:]
    record = CveRecord(
        cve,
        text or kev_text or "",
        cvss,
        bool(rejected),
        cwe_nvd=_ids(nvd),
        cwe_cna=_ids(cna),
        cwe_cisa=tuple(dict.fromkeys(_ids(cisa) + _ids(kev_cwe))),
        capec_cna=_ids(capec),
        kev=bool(kev) or kev_text is not None,
        kev_due=kev_due,
        ransomware=bool(ransomware),
        ssvc_points=ssvc_points and msgspec.json.decode(ssvc_points, type=SsvcPoints),
    )
    return StoredCve(record, epss, bool(text or rejected), looked_up, kev_added)


def _ids(joined: str | None) -> tuple[str, ...]:
    return tuple(joined.split()) if joined else ()
