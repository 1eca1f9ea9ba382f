"""Updating the store from files on this machine."""

import re
from collections.abc import Iterator
from pathlib import Path

from cvelens.domain.errors import InputError, unreadable
from cvelens.readers.archives import files_in
from cvelens.store.feeds import CveRow, Cves, Feed
from cvelens.store.formats import EXPECTED, read_feed
from cvelens.store.store import Store
from cvelens.store.unpack import unpack
from cvelens.store.updating import UpdateLog, stated_checksum, update_lock, verify

_SUFFIXES = (".json", ".xml", ".csv", ".parquet", ".gz", ".zip")
_RECORDS_PER_COMMIT = 20_000


def update_from(store: Store, origin: Path, log: UpdateLog) -> None:
    """Load a file, or all that is recognised in a folder. Each file goes in whole or not at all."""
    if not origin.exists():
        raise InputError(origin, "no such file or folder")
    files = [f for f in files_in(origin) if f.suffix.lower() in _SUFFIXES] if origin.is_dir() else [origin]
    loader, earlier_failures = _Loader(store, origin, log), len(log.failures)
    with update_lock(store), log.progress("Loading", len(files)) as advance:
        for file in files:
            with log.step(file):
                loader.load(file)
            advance(1)
        loader.flush()
    if not loader.recognised and len(log.failures) == earlier_failures:
        raise InputError(origin, f"nothing to load; expected {EXPECTED}")
    if loader.unrecognised:
        named, others = loader.unrecognised[:3], loader.unrecognised[3:]
        more = f" and {len(others):,} more" if others else ""
        log.say(f"skipped, as of no known kind: {', '.join(named)}{more}")


class _Loader:
    """Saves files one by one. Single CVE records wait until `flush` saves them together."""

    def __init__(self, store: Store, origin: Path, log: UpdateLog) -> None:
        self._store, self._origin, self._log = store, origin, log
        # The CVE list has a file for each record, and a commit for each would take hours.
        self._pending: list[CveRow] = []
        self.recognised = False
        self.unrecognised: list[str] = []

    def load(self, path: Path) -> None:
        for name, content in _contents(path):
            with self._log.step(name):
                feed = read_feed(content, name)
                self.recognised |= feed is not None
                if feed is None:
                    self.unrecognised.append(name)
                elif isinstance(feed, Cves) and isinstance(feed.rows, list):
                    self._pending += feed.rows
                else:
                    self._save(feed, path)
            if len(self._pending) >= _RECORDS_PER_COMMIT:
                self.flush()

    def flush(self) -> None:
        if self._pending:
            self._save(Cves(self._pending), self._origin)
            self._pending = []

    def _save(self, feed: Feed, path: Path) -> None:
        with self._store.writing() as database:
            summary = feed.save(database, str(path.resolve()))
        self._log.say(f"{path.name}: {summary}")


def _contents(path: Path) -> Iterator[tuple[str, bytes]]:
    """The name and content of each file in `path`. An NVD feed is checked against a .meta file beside it."""
    meta = path.with_name(re.sub(r"\.json(\.gz|\.zip)?$", "", path.name) + ".meta")
    try:
        checksum = stated_checksum(meta.read_text("latin-1")) if meta.is_file() else None
        for name, content in unpack(path, str(path)):
            if checksum:
                verify(content, checksum, name)
            yield name, content
    except OSError as error:
        raise unreadable(str(path), error) from error
