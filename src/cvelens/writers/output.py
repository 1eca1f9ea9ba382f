"""Where a report goes: standard output, or a file that is replaced only once it is whole."""

import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from cvelens.domain.errors import CvelensError, cause_of
from cvelens.domain.report import Report
from cvelens.writers.formats import FORMATS, Format, Layout, format_for

_OWNER_ONLY = 0o600


@dataclass(frozen=True)
class Stream:
    """Where a report goes unless the options name a file, and its format unless they name one.

    With a stream, results are written as they come and not kept, so memory stays bounded.
    """

    file: IO[bytes]
    format: Format


@contextmanager
def open_output(path: Path | None, private: bool = False) -> Iterator[IO[bytes]]:
    """A file, or standard output for None. If `private`, only its owner can read the file that results."""
    if path is None:
        if private:
            _make_private(sys.stdout.buffer)
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    try:
        # A device or a pipe must be written to, never replaced.
        is_stream = path.exists() and not path.is_file()
        with path.open("wb") if is_stream else _replacing(path.resolve(), private) as out:
            yield out
    except OSError as error:
        raise CvelensError(f"cannot write {path}: {cause_of(error)}") from error


@contextmanager
def _replacing(path: Path, private: bool) -> Iterator[IO[bytes]]:
    with TemporaryDirectory(prefix=".cvelens-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        with draft.open("wb") as out:
            yield out
        if private:
            draft.chmod(_OWNER_ONLY)
        elif path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)


def _make_private(stream: IO[bytes]) -> None:
    """For output redirected to a file. A terminal, a pipe or another user's file is left alone."""
    with suppress(OSError):
        if os.chmod in os.supports_fd and stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
            os.fchmod(stream.fileno(), _OWNER_ONLY)


def write(report: Report, path: str | PathLike[str], format: str | None = None) -> None:
    """Save a report in one of the formats of `cvelens map`: by default the one that the name implies."""
    if format and format not in FORMATS:
        raise CvelensError(f"no format named {format!r}; choose from {', '.join(FORMATS)}")
    writer = FORMATS[format] if format else format_for(Path(path))
    with open_output(Path(path)) as out:
        writer.write([report], out, Layout(len(report)))
