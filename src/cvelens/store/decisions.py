"""Analysts' decisions and the queue for review.

They have a file of their own in the store's folder. The rest of the store can be fetched again, replaced
or handed to another site, and a long update locks it, so a team's own work is kept apart from it.
"""

import hashlib
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from cvelens.domain.decision import Action, Decision, Standing, subject_keys
from cvelens.domain.errors import CvelensError
from cvelens.domain.vulnerability import Vulnerability
from cvelens.store.database import as_store_error, connect, migrate, select, transaction
from cvelens.store.standing import in_force, standing
from cvelens.store.store import Store
from cvelens.store.undoing import not_undone

_MIGRATIONS = (
    (
        # Rows are only ever added. The digest lets the same export be imported twice.
        """CREATE TABLE decisions (
            digest BLOB NOT NULL UNIQUE, subject TEXT NOT NULL, time TEXT NOT NULL,
            decision BLOB NOT NULL)""",
        "CREATE INDEX decisions_by_subject ON decisions (subject)",
        # A row stays once it has been dealt with, and keeps the next scan from queueing it again.
        "CREATE TABLE queue (subject TEXT PRIMARY KEY, risk REAL NOT NULL, record BLOB)",
        "CREATE INDEX queue_by_risk ON queue (risk DESC) WHERE record NOTNULL",
    ),
    (
        # Format 1 erased the record of a row that left the queue. Now it stays, so that the row can return.
        "ALTER TABLE queue ADD COLUMN waiting INTEGER NOT NULL DEFAULT 1",
        "ALTER TABLE queue ADD COLUMN dismissed TEXT",
        "UPDATE queue SET waiting = 0 WHERE record ISNULL",
        "DROP INDEX queue_by_risk",
        "CREATE INDEX queue_by_risk ON queue (risk DESC) WHERE waiting",
    ),
)
# The file may be mounted read-only, so format 1 is read as it is, through a view in today's shape.
_VIEW_OF_FORMAT_1 = """
    PRAGMA temp_store = MEMORY;
    CREATE TEMP VIEW queue AS
        SELECT rowid AS rowid, *, record NOTNULL AS waiting, NULL AS dismissed FROM main.queue;"""
# Finds a subject's latest decision without reading the others. It is no step of the format: a file without
# it still opens read-only, and gains it with its next write.
_INDEX_BY_TIME = "CREATE INDEX IF NOT EXISTS decisions_by_subject_and_time ON decisions (subject, time)"
_ON_SUBJECTS = """
    SELECT subject, decision FROM decisions WHERE subject IN (SELECT value FROM json_each(?))
    ORDER BY time, rowid"""
_RETURN_TO_QUEUE = "UPDATE queue SET waiting = 1, dismissed = NULL WHERE subject = ? AND record NOTNULL"
_REVISION = """
    SELECT (SELECT count(*) FROM decisions), count(*), sum(waiting), count(dismissed), max(dismissed)
    FROM queue"""


class Queued(NamedTuple):
    """A record that is in the queue, or once was."""

    record: Vulnerability
    waiting: bool
    dismissed: datetime | None
    """When it was marked done, if it was."""


class Decisions:
    """Like the Store, it is created by the first write, and threads and processes can share it."""

    def __init__(self, store: Store) -> None:
        self.path = store.home / "decisions.sqlite"

    def record(self, decision: Decision) -> Decision:
        """Save a new decision, and return it with its time. It is on disk when this returns."""
        with self._writing() as database:
            if decision.action == Action.UNDO:
                decision = _aimed(decision, _history(database, decision.key()))
            now = datetime.now(UTC)
            # The newest decision must win, even over one imported from a machine whose clock runs fast.
            query = "SELECT max(time) FROM decisions WHERE subject = ?"
            if latest := database.execute(query, [decision.key()]).fetchone()[0]:
                now = max(now, datetime.fromisoformat(latest) + timedelta(microseconds=1))
            decision = replace(decision, time=now)
            _insert(database, decision, now)
            _update_queue(database, decision)
        return decision

    def merge(self, decisions: Iterable[Decision]) -> int:
        """Add decisions made elsewhere, all or none, and count those that were new."""
        with self._writing() as database:
            added = [decision for decision in decisions if _insert(database, decision, datetime.now(UTC))]
            for decision in {decision.key(): decision for decision in added}.values():
                _update_queue(database, decision)
        return len(added)

    def history(self, keys: Sequence[str] | None = None) -> list[Decision]:
        """The decisions on these subjects, or all, oldest first."""
        if keys is None:
            rows = self._rows("SELECT subject, decision FROM decisions ORDER BY time, rowid")
        else:
            rows = self._rows(_ON_SUBJECTS, msgspec.json.encode(keys).decode())
        return [msgspec.json.decode(decision, type=Decision) for _, decision in rows]

    def standing(self, records: Sequence[Vulnerability]) -> dict[int, Standing]:
        """The answers accepted or rejected for each record, by its index. Those without any are left out."""
        if not self._rows("SELECT 1 FROM decisions LIMIT 1"):
            return {}
        keys_of = {
            index: tuple(subject_keys(record))
            for index, record in enumerate(records)
            if not (record.rejected or record.error)
        }
        # A table can repeat one id in many rows, so each distinct set of keys is worked out once.
        histories: dict[tuple[str, ...], list[Decision]] = {keys: [] for keys in keys_of.values()}
        histories_with: defaultdict[str, list[list[Decision]]] = defaultdict(list)
        for keys, history in histories.items():
            for key in keys:
                histories_with[key].append(history)
        for decision in self.history(list(histories_with)):
            for history in histories_with[decision.key()]:
                history.append(decision)
        outcomes = {keys: standing(history) for keys, history in histories.items() if history}
        return {index: outcomes[keys] for index, keys in keys_of.items() if keys in outcomes}

    def enqueue(self, doubtful: Iterable[tuple[Vulnerability, float]]) -> None:
        """Queue records with their risk, except those that were queued before."""
        rows = [
            (keys[0], risk, msgspec.json.encode(replace(record, findings=())))
            for record, risk in doubtful
            if (keys := subject_keys(record))
        ]
        if rows:
            with self._writing() as database:
                database.executemany(
                    "INSERT OR IGNORE INTO queue (subject, risk, record) VALUES (?, ?, ?)", rows
                )

    def queue(self, limit: int) -> tuple[int, dict[str, Vulnerability]]:
        """How many records wait, and the riskiest by their keys."""
        waiting = "FROM queue WHERE waiting"
        total = sum(count for (count,) in self._rows(f"SELECT count(*) {waiting}"))
        rows = self._rows(f"SELECT subject, record {waiting} ORDER BY risk DESC, rowid LIMIT ?", limit)
        return total, {key: msgspec.json.decode(record, type=Vulnerability) for key, record in rows}

    def dismiss(self, key: str) -> None:
        """Take a record off the queue without a decision. Later scans do not bring it back."""
        with self._writing() as database:
            query = "UPDATE queue SET waiting = 0, dismissed = ? WHERE subject = ? AND waiting"
            database.execute(query, [datetime.now(UTC).isoformat(), key])

    def reopen(self, key: str) -> None:
        """Put a record that has left the queue back on it."""
        with self._writing() as database:
            database.execute(_RETURN_TO_QUEUE, [key])

    def reviewed(self) -> dict[str, Queued]:
        """The queue's records that were marked done or have a decision, by their keys."""
        rows = self._rows("""
            SELECT subject, record, waiting, dismissed FROM queue
            WHERE record NOTNULL AND (NOT waiting OR subject IN (SELECT subject FROM decisions))""")
        return {
            key: Queued(
                msgspec.json.decode(record, type=Vulnerability),
                bool(waiting),
                dismissed and datetime.fromisoformat(dismissed),
            )
            for key, record, waiting, dismissed in rows
        }

    def revision(self) -> str:
        """A short text that changes whenever the decisions or the queue do."""
        return hashlib.sha256(repr(self._rows(_REVISION)).encode()).hexdigest()[:16]

    def _rows(self, query: str, *values: object) -> list[Any]:
        return select(self.path, query, values, _MIGRATIONS, _VIEW_OF_FORMAT_1)

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with as_store_error(self.path):
            if not self.path.exists():
                self.path.parent.mkdir(parents=True, exist_ok=True)
                # Descriptions may be under embargo.
                self.path.touch(0o600)
        with connect(self.path, "rw") as database:
            migrate(database, self.path, _MIGRATIONS)
            with transaction(database):
                database.execute(_INDEX_BY_TIME)
                yield database


def _insert(database: sqlite3.Connection, decision: Decision, now: datetime) -> int:
    """Returns 1 if the decision was new, and 0 if the file already had it."""
    digest = hashlib.sha256(msgspec.json.encode(decision)).digest()
    time = (decision.time or now).astimezone(UTC)
    stamped = msgspec.json.encode(replace(decision, time=time))
    row = (digest, decision.key(), time.isoformat(timespec="microseconds"), stamped)
    return database.execute("INSERT OR IGNORE INTO decisions VALUES (?, ?, ?, ?)", row).rowcount


def _history(database: sqlite3.Connection, key: str) -> list[Decision]:
    rows = database.execute(_ON_SUBJECTS, [msgspec.json.encode([key]).decode()])
    return [msgspec.json.decode(decision, type=Decision) for _, decision in rows]


def _aimed(undo: Decision, history: list[Decision]) -> Decision:
    """The undo, naming the last decision that it fits. Raises if there is none, or it named another."""
    fitting = [made for made in not_undone(history) if undo.answer in ("", made.answer, made.replacement)]
    if not fitting:
        raise CvelensError(f"there is no decision on {undo.answer or 'this vulnerability'} to undo")
    last = fitting[-1]
    if undo.undoes not in (None, last.time):
        raise CvelensError("that is no longer the last decision; another has been made or undone since")
    return replace(undo, answer=undo.answer or last.answer, undoes=last.time)


def _update_queue(database: sqlite3.Connection, latest: Decision) -> None:
    """Let the vulnerability of a new decision leave the queue or return to it, if it was ever queued."""
    key = latest.key()
    if not database.execute("SELECT 1 FROM queue WHERE subject = ?", [key]).fetchone():
        return
    decided = in_force(_history(database, key))
    if any(decision.accepted for decision in decided):
        database.execute("UPDATE queue SET waiting = 0 WHERE subject = ?", [key])
    elif decided:
        query = "UPDATE queue SET waiting = dismissed ISNULL WHERE subject = ? AND record NOTNULL"
        database.execute(query, [key])
    else:
        # Where format 1 erased the record, the decision still tells its id and description.
        record = msgspec.json.encode(Vulnerability.of(latest.id, latest.description))
        database.execute("UPDATE queue SET record = ? WHERE subject = ? AND record ISNULL", [record, key])
        database.execute(_RETURN_TO_QUEUE, [key])
