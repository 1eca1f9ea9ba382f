"""Where a report goes: standard output, or a file that is replaced only once it is whole."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from cvelens.domain.errors import CvelensError


@contextmanager
def open_output(path: Path | None) -> Iterator[IO[bytes]]:
    if path is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    try:
        # A device or a pipe must be written to, never replaced.
        with path.open("wb") if path.exists() and not path.is_file() else _replacing(path.resolve()) as out:
            yield out
    except OSError as error:
        raise CvelensError(f"cannot write {path}: {(error.strerror or str(error)).lower()}") from error


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    with TemporaryDirectory(prefix=".cvelens-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        with draft.open("wb") as out:
            yield out
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
