"""The store's SQLite file: its schema, and how it is opened.

It uses a rollback journal, since readers of a write-ahead log must create files: they would fail in a
read-only folder or on a full disk.
"""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from cvelens.domain.errors import CvelensError, cause_of

Steps = tuple[tuple[str, ...], ...]
"""For each format in turn, the SQL statements that lead to it."""

# A step for each format. To change the schema, add a step: older stores catch up when they are opened.
MIGRATIONS: Steps = (
    (
        # Lists of ids are joined by spaces. NULL means unknown, and '' that the source lists none.
        """CREATE TABLE cves (
            id TEXT PRIMARY KEY, description TEXT, cvss TEXT, rejected INTEGER, published TEXT, modified TEXT,
            cwe_nvd TEXT, cwe_cna TEXT, cwe_cisa TEXT, cwe_top25 TEXT, capec_cna TEXT, kev INTEGER,
            split TEXT, looked_up REAL)""",
        "CREATE TABLE kev (id TEXT PRIMARY KEY, description TEXT NOT NULL, cwe TEXT NOT NULL)",
        "CREATE TABLE epss (id TEXT PRIMARY KEY, score REAL NOT NULL) WITHOUT ROWID",
        """CREATE TABLE catalogues (
            name TEXT, version TEXT, graph BLOB NOT NULL, prose BLOB NOT NULL,
            PRIMARY KEY (name, version))""",
        "CREATE TABLE attack_labels (dataset TEXT, cve TEXT, technique TEXT, role TEXT)",
        "CREATE TABLE folds (cve TEXT PRIMARY KEY, fold INTEGER, circl_test INTEGER) WITHOUT ROWID",
        """CREATE TABLE sources (
            name TEXT PRIMARY KEY, version TEXT NOT NULL, entries INTEGER NOT NULL, origin TEXT NOT NULL,
            updated REAL NOT NULL)""",
        # The checkpoints that one update leaves for the next.
        "CREATE TABLE bookmarks (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    ),
    (
        "ALTER TABLE cves ADD COLUMN kev_due TEXT",
        "ALTER TABLE cves ADD COLUMN ssvc_points TEXT",
        "ALTER TABLE kev ADD COLUMN added TEXT",
        "ALTER TABLE kev ADD COLUMN due TEXT",
        "ALTER TABLE kev ADD COLUMN ransomware INTEGER",
        # So that the next update fetches KEV again, and fills these columns.
        "DELETE FROM bookmarks WHERE name LIKE 'tag/kev-%'",
    ),
)
# A store may be mounted read-only, so format 1 is read as it is, through views in today's shape.
_VIEWS_OF_FORMAT_1 = """
    PRAGMA temp_store = MEMORY;
    CREATE TEMP VIEW cves AS SELECT *, NULL AS kev_due, NULL AS ssvc_points FROM main.cves;
    CREATE TEMP VIEW kev AS SELECT *, NULL AS added, NULL AS due, NULL AS ransomware FROM main.kev;"""
LOCK_TIMEOUT_SECONDS = 60.0
_ADVICE = {
    sqlite3.SQLITE_BUSY: "another program is writing to it; try again",
    sqlite3.SQLITE_FULL: "the disk is full; the store is as it was before this step",
    sqlite3.SQLITE_IOERR: "the disk is full or failing; the store is as it was before this step",
    **dict.fromkeys(
        (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB), "damaged; move it away and run `cvelens update`"
    ),
    **dict.fromkeys(
        (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN),
        "no permission; set CVELENS_HOME to a folder that you can write to",
    ),
}


class StoreError(CvelensError):
    """A store that cannot be read or written."""


@contextmanager
def connect(path: Path, mode: str, timeout: float = LOCK_TIMEOUT_SECONDS) -> Iterator[sqlite3.Connection]:
    """A connection in autocommit. Mode `rw` creates nothing and also reads a write-protected file."""
    with as_store_error(path):
        if mode == "rwc":
            path.parent.mkdir(parents=True, exist_ok=True)
        address = f"{path.absolute().as_uri()}?mode={mode}"
        database = sqlite3.connect(address, timeout=timeout, isolation_level=None, uri=True)
    try:
        with closing(database):
            yield database
    except sqlite3.Error as error:
        raise _store_error(path, error) from error


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[None]:
    """All or nothing. Changes wait in memory, so readers are held up only by the commit itself."""
    database.execute("PRAGMA cache_spill = OFF")
    database.execute("BEGIN IMMEDIATE")
    with database:
        yield


def select(
    path: Path, query: str, values: Sequence[object], steps: Steps = (), views: str = _VIEWS_OF_FORMAT_1
) -> list[Any]:
    """The rows of a query; none where there is no file, or nothing in it.

    `views` show a file of format 1 in today's shape. By default, they and the `steps` are store.sqlite's.
    """
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises in a forbidden folder)
        return []
    with connect(path, "rw") as database:
        if not (found := format_of(database)):
            return []
        if found == 1:
            database.executescript(views)
        else:
            migrate(database, path, steps)
        return database.execute(query, values).fetchall()


def format_of(database: sqlite3.Connection) -> int:
    """The file's format number, which is 0 while it holds nothing."""
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def migrate(database: sqlite3.Connection, path: Path, steps: Steps = ()) -> None:
    """Bring a file to the newest format by the `steps` that it lacks: by default, those of store.sqlite."""
    steps = steps or MIGRATIONS
    found = format_of(database)
    if found > len(steps):
        raise StoreError(f"{path}: store format {found} is newer than this cvelens reads; upgrade cvelens")
    if found < len(steps):
        with transaction(database):
            for step in steps[format_of(database) :]:
                for statement in step:
                    database.execute(statement)
            database.execute(f"PRAGMA user_version = {len(steps)}")


@contextmanager
def as_store_error(path: Path) -> Iterator[None]:
    """Turn a failure to use one of the store's files into a StoreError that says what to do."""
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise _store_error(path, error) from error


def _store_error(path: Path, error: sqlite3.Error | OSError) -> StoreError:
    if isinstance(error, OSError):
        return StoreError(f"{path}: {cause_of(error)}; CVELENS_HOME moves the store")
    # The low byte of SQLite's extended result code is its primary code.
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return StoreError(f"{path}: {_ADVICE.get(primary_code, error)}")
