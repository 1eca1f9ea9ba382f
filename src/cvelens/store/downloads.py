"""From a published file to the store, in one step that either happens or does not."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from cvelens.domain.errors import InputError
from cvelens.store.client import Client
from cvelens.store.database import explained
from cvelens.store.feeds import set_bookmark
from cvelens.store.formats import read_feed
from cvelens.store.services import shown
from cvelens.store.store import Store
from cvelens.store.unpack import unpack
from cvelens.store.updating import Journal, verify


@dataclass(frozen=True)
class Downloads:
    store: Store
    client: Client
    journal: Journal
    mirror: str | None

    def load(self, name: str, address: str, checksum: str | None = None) -> None:
        """Fetch and save a file, unless its `checksum` or the server says that the store has it."""
        if checksum and checksum == self.store.bookmark(f"sha256/{name}"):
            return self.confirm(name, address)
        # Named by its address too, so that one server's half of a file never joins another's.
        key = f"{name}-{hashlib.sha256(address.encode()).hexdigest()[:8]}"
        part = self.store.home / "downloads" / key / f"{name}.part"
        tag = self.client.download(address, part, None if checksum else self.store.bookmark(f"tag/{key}"))
        if tag is None:
            _discard(part)
            return self.confirm(name, address)
        content, origin = _take(part, shown(address)), shown(address)
        if checksum:
            verify(content, checksum, origin)
        feed = read_feed(content, origin)
        if feed is None:
            raise InputError(origin, "not the expected kind of file; a proxy may have answered instead")
        with self.store.writing() as database:
            brought = feed.save(database, origin)
            set_bookmark(database, f"tag/{key}", tag)
            set_bookmark(database, f"sha256/{name}", checksum or "")
        return self.journal.say(f"{name}: {brought}")

    def twice(self, load: Callable[[], None]) -> None:
        """A file can be spoiled on the way, or be replaced just after its checksum was read."""
        try:
            load()
        except InputError as error:
            self.journal.say(f"{error}; fetching it again")
            load()

    def confirm(self, name: str, address: str) -> None:
        """Note that what came from `address` is still current."""
        with self.store.writing() as database:
            database.execute("UPDATE sources SET updated = ? WHERE origin = ?", (time.time(), shown(address)))
        self.journal.say(f"{name}: up to date")


def _take(part: Path, origin: str) -> bytes:
    """The largest file in a finished download, which is then deleted, sound or not."""
    with explained(part):
        try:
            with part.open("rb") as file:
                return max((content for _, content in unpack(file, origin)), key=len, default=b"")
        finally:
            _discard(part)


def _discard(part: Path) -> None:
    with explained(part):
        for leftover in part.parent.iterdir():
            leftover.unlink()
        part.parent.rmdir()
