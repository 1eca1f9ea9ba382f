"""Parses and vectors kept on disk, so that folds and ablations pay for each text once."""

import hashlib
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from cvelens.domain.errors import CvelensError

_CHUNK = 2048

Compute = Callable[[list[str]], list[bytes]]


@dataclass(frozen=True)
class Cache:
    """Without a path, nothing outlasts the call."""

    path: Path | None = None

    def values(self, producer: str, texts: Sequence[str], compute: Compute) -> list[bytes]:
        """What `compute` gives for each text. `producer` names all else that the value depends on."""
        keys = {text: _key(producer, text) for text in sorted(set(texts), key=lambda text: (len(text), text))}
        try:
            if self.path:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                if not self.path.exists():
                    # Parses quote descriptions, which may be under embargo.
                    self.path.touch(0o600)
            with closing(sqlite3.connect(self.path or ":memory:", timeout=60)) as database:
                found = _fill(database, keys, compute)
        except (OSError, sqlite3.Error) as error:
            raise CvelensError(f"{self.path}: cannot use this cache ({error}); delete it") from error
        return [found[text] for text in texts]


def _fill(database: sqlite3.Connection, keys: dict[str, bytes], compute: Compute) -> dict[str, bytes]:
    database.execute("CREATE TABLE IF NOT EXISTS cached (key BLOB PRIMARY KEY, value BLOB NOT NULL)")
    found = {
        text: value
        for text, key in keys.items()
        for (value,) in database.execute("SELECT value FROM cached WHERE key = ?", (key,))
    }
    missing = [text for text in keys if text not in found]
    for start in range(0, len(missing), _CHUNK):
        part = missing[start : start + _CHUNK]
        found.update(zip(part, compute(part), strict=True))
        with database:
            database.executemany("REPLACE INTO cached VALUES (?, ?)", [(keys[t], found[t]) for t in part])
    return found


def _key(producer: str, text: str) -> bytes:
    return hashlib.sha256(f"{producer}\0{text}".encode(errors="replace")).digest()
