"""What every kind of update shares."""

import hashlib
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field

from cvelens.domain.errors import CvelensError, InputError
from cvelens.store.database import StoreError, connect
from cvelens.store.store import Store

Progress = Callable[[str, float | None], AbstractContextManager[Callable[[float], None]]]


def no_progress(task: str, total: float | None) -> AbstractContextManager[Callable[[float], None]]:
    return nullcontext(lambda amount: None)


@dataclass
class Journal:
    """Tells the user what an update does, and remembers what failed."""

    say: Callable[[str], None] = lambda message: None
    progress: Progress = no_progress
    failures: list[str] = field(default_factory=list)

    @contextmanager
    def step(self) -> Iterator[None]:
        """One source that fails does not hold up the others. A store that cannot be written stops all."""
        try:
            yield
        except StoreError:
            raise
        except CvelensError as error:
            self.failures.append(str(error))
            self.say(f"failed: {error}")


@contextmanager
def sole_updater(store: Store) -> Iterator[None]:
    """SQLite's lock on an empty file is portable, and ends with the process however that ends."""
    with connect(store.home / "update.lock", "rwc", patience=0) as lock:
        try:
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise StoreError(f"{store.home}: another update is running") from error
            raise
        yield


def stated_checksum(meta: str) -> str | None:
    """The SHA-256 in one of NVD's .meta files, which is of the unpacked feed."""
    stated = re.search(r"^sha256:([0-9a-f]{64})\s*$", meta, re.MULTILINE | re.IGNORECASE)
    return stated[1].lower() if stated else None


def verify(content: bytes, checksum: str, name: str) -> None:
    if hashlib.sha256(content).hexdigest() != checksum:
        raise InputError(name, "its SHA-256 is not the one in its .meta file")
