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
from typing import Any

import msgspec
from msgspec.structs import replace

from cvelens.domain.decision import Action, Decision, Standing, subject_keys
from cvelens.domain.vulnerability import Vulnerability
from cvelens.store.database import as_store_error, connect, migrate, select, transaction
from cvelens.store.standing import standing
from cvelens.store.store import Store

_MIGRATIONS = (
    (
        # Rows are only ever added. The digest lets the same export be imported twice.
        """CREATE TABLE decisions (
            digest BLOB NOT NULL UNIQUE, subject TEXT NOT NULL, time TEXT NOT NULL,
            decision BLOB NOT NULL)""",
        "CREATE INDEX decisions_by_subject ON decisions (subject)",
        # A row without its record has been dealt with, and keeps the next scan from queueing it again.
        "CREATE TABLE queue (subject TEXT PRIMARY KEY, risk REAL NOT NULL, record BLOB)",
        "CREATE INDEX queue_by_risk ON queue (risk DESC) WHERE record NOTNULL",
    ),
)
# Finds a subject's latest decision without reading the others. It is no step of the format: a file without
# it still opens read-only, and gains it with its next write.
_INDEX_BY_TIME = "CREATE INDEX IF NOT EXISTS decisions_by_subject_and_time ON decisions (subject, time)"
_ON_SUBJECTS = """
    SELECT subject, decision FROM decisions WHERE subject IN (SELECT value FROM json_each(?))
    ORDER BY time, rowid"""
_LEAVE_QUEUE = "UPDATE queue SET record = NULL WHERE subject = ? AND record NOTNULL"


class Decisions:
    """Like the Store, it is created by the first write, and threads and processes can share it."""

    def __init__(self, store: Store) -> None:
        self.path = store.home / "decisions.sqlite"

    def record(self, decision: Decision) -> Decision:
        """Save a new decision, and return it with its time. It is on disk when this returns."""
        with self._writing() as database:
            now = datetime.now(UTC)
            # The newest decision must win, even over one imported from a machine whose clock runs fast.
            query = "SELECT max(time) FROM decisions WHERE subject = ?"
            if latest := database.execute(query, [decision.key()]).fetchone()[0]:
                now = max(now, datetime.fromisoformat(latest) + timedelta(microseconds=1))
            decision = replace(decision, time=now)
            _insert(database, decision, now)
        return decision

    def merge(self, decisions: Iterable[Decision]) -> int:
        """Add decisions made elsewhere, all or none, and count those that were new."""
        with self._writing() as database:
            return sum(_insert(database, decision, datetime.now(UTC)) for decision in decisions)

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
                database.executemany("INSERT OR IGNORE INTO queue VALUES (?, ?, ?)", rows)

    def queue(self, limit: int) -> tuple[int, dict[str, Vulnerability]]:
        """How many records wait, and the riskiest by their keys."""
        waiting = "FROM queue WHERE record NOTNULL"
        total = sum(count for (count,) in self._rows(f"SELECT count(*) {waiting}"))
        rows = self._rows(f"SELECT subject, record {waiting} ORDER BY risk DESC, rowid LIMIT ?", limit)
        return total, {key: msgspec.json.decode(record, type=Vulnerability) for key, record in rows}

    def dismiss(self, key: str) -> None:
        """Take a record off the queue without a decision. Later scans do not bring it back."""
        with self._writing() as database:
            database.execute(_LEAVE_QUEUE, [key])

    def _rows(self, query: str, *values: object) -> list[Any]:
        return select(self.path, query, values, _MIGRATIONS)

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
    added = database.execute("INSERT OR IGNORE INTO decisions VALUES (?, ?, ?, ?)", row).rowcount
    if decision.action in (Action.ACCEPT, Action.REPLACE):
        database.execute(_LEAVE_QUEUE, [decision.key()])
    return added
