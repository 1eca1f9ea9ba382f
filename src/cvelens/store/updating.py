"""What online and offline updates share: the log, the lock and checksums."""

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
class UpdateLog:
    """Tells the user what an update does, and remembers what failed."""

    say: Callable[[str], None] = lambda message: None
    progress: Progress = no_progress
    failures: list[str] = field(default_factory=list)

    @contextmanager
    def step(self, source: object) -> Iterator[None]:
        """Record a failure of `source` and let the others go on. Only the store's own failure stops all."""
        try:
            yield
        except StoreError:
            raise
        except CvelensError as error:
            self._fail(str(error))
        except Exception as error:
            # Publishers change their formats unannounced, and no parser foresees every change.
            self._fail(f"{source}: cannot be read ({type(error).__name__}: {error})")

    def _fail(self, message: str) -> None:
        self.failures.append(message)
        self.say(f"failed: {message}")


@contextmanager
def update_lock(store: Store) -> Iterator[None]:
    """Allow one update at a time. SQLite's lock is portable, and is released however the process ends."""
    with connect(store.home / "update.lock", "rwc", timeout=0) as lock:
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
    """Raise InputError, naming the file, unless its content has this SHA-256."""
    if hashlib.sha256(content).hexdigest() != checksum:
        raise InputError(name, "its SHA-256 is not the one in its .meta file")
