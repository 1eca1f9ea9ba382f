"""Downloading a publisher's file and saving it to the store in one transaction."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from cvelens.domain.errors import InputError
from cvelens.store.client import Client
from cvelens.store.database import as_store_error
from cvelens.store.feeds import set_checkpoint
from cvelens.store.formats import read_feed
from cvelens.store.services import redacted
from cvelens.store.store import Store
from cvelens.store.unpack import unpack
from cvelens.store.updating import UpdateLog, verify


@dataclass(frozen=True)
class Downloads:
    """What every step of an online update works with. `mirror` is the `--mirror` option."""

    store: Store
    client: Client
    log: UpdateLog
    mirror: str | None

    def load(self, name: str, address: str, checksum: str | None = None) -> None:
        """Fetch and save a file, unless its `checksum` or the server says that the store has it."""
        if checksum and checksum == self.store.checkpoint(f"sha256/{name}"):
            return self.mark_current(name, address)
        # The folder depends on the address, so that a download from one server is never resumed from another.
        key = f"{name}-{hashlib.sha256(address.encode()).hexdigest()[:8]}"
        part = self.store.home / "downloads" / key / f"{name}.part"
        tag = self.client.download(address, part, None if checksum else self.store.checkpoint(f"tag/{key}"))
        if tag is None:
            _discard(part)
            return self.mark_current(name, address)
        content, origin = _unpack_and_delete(part, redacted(address)), redacted(address)
        if checksum:
            verify(content, checksum, origin)
        feed = read_feed(content, origin)
        if feed is None:
            raise InputError(origin, "not the expected kind of file; a proxy may have answered instead")
        with self.store.writing() as database:
            summary = feed.save(database, origin)
            set_checkpoint(database, f"tag/{key}", tag)
            set_checkpoint(database, f"sha256/{name}", checksum or "")
        return self.log.say(f"{name}: {summary}")

    def repeat_if_damaged(self, load: Callable[[], None]) -> None:
        """Call `load` again if its file was damaged on the way, or replaced after its checksum was read."""
        try:
            load()
        except InputError as error:
            self.log.say(f"{error}; fetching it again")
            load()

    def mark_current(self, name: str, address: str) -> None:
        """Note that what came from `address` is still current."""
        with self.store.writing() as database:
            database.execute(
                "UPDATE sources SET updated = ? WHERE origin = ?", (time.time(), redacted(address))
            )
        self.log.say(f"{name}: up to date")


def _unpack_and_delete(part: Path, origin: str) -> bytes:
    """The content of a finished download; of an archive, its largest file. It is deleted even if damaged."""
    with as_store_error(part):
        try:
            with part.open("rb") as file:
                return max((content for _, content in unpack(file, origin)), key=len, default=b"")
        finally:
            _discard(part)


def _discard(part: Path) -> None:
    with as_store_error(part):
        for leftover in part.parent.iterdir():
            leftover.unlink()
        part.parent.rmdir()
