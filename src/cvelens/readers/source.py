"""An input as the readers see it: a name, and bytes that can be read more than once."""

import io
import json
import math
import shutil
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath
from tempfile import SpooledTemporaryFile
from typing import IO

from cvelens.domain.errors import InputError, unreadable
from cvelens.domain.incomplete import Incomplete
from cvelens.text.display import encodable

_HEAD_BYTES = 1 << 16
_SPOOL_BYTES = 1 << 26


@dataclass(frozen=True)
class ReadOptions:
    lines: bool = False
    """Plain text holds one description a line, not one advisory."""
    columns: tuple[tuple[str, str], ...] = ()
    """Pairs of a field and the header to read it from."""
    sheet: str | None = None


@dataclass
class Source:
    name: str
    file: IO[bytes]
    options: ReadOptions
    is_documentation: bool = False
    """It lies in a folder or archive, under a name such as README or LICENSE."""

    @property
    def suffix(self) -> str:
        return PurePath(self.name.lower().removesuffix(".gz")).suffix

    def rewound(self) -> IO[bytes]:
        self.file.seek(0)
        return self.file

    @cached_property
    def size(self) -> int:
        return self.file.seek(0, io.SEEK_END)

    @cached_property
    def head(self) -> bytes:
        return self.rewound().read(_HEAD_BYTES)

    @cached_property
    def unicode_encoding(self) -> str:
        """The encoding of JSON or XML. PowerShell redirects to UTF-16, and Notepad adds a byte order mark."""
        return json.detect_encoding(self.head)

    @cached_property
    def opening(self) -> str:
        """The first characters, good enough to tell formats apart."""
        return self.head.decode(self.unicode_encoding, "replace").lstrip()

    @cached_property
    def text_encoding(self) -> str:
        """The encoding of text that a person or a spreadsheet saved."""
        from charset_normalizer import from_bytes

        # With a sample of one character the library takes the first encoding that fits, instead of guessing
        # at the language, which misreads short UTF-8.
        match = from_bytes(
            self.rewound().read(),
            steps=1,
            chunk_size=1,
            threshold=math.inf,
            cp_isolation=["utf_8", "utf_16", "cp1252"],
            preemptive_behaviour=False,
        ).best()
        if match is None:
            raise InputError(self.name, "not UTF-8, UTF-16 or Windows-1252 text; save it as UTF-8")
        return "utf_8_sig" if match.encoding == "utf_8" else match.encoding

    @cached_property
    def fingerprint(self) -> str:
        """The same for two copies of a file, whatever their names. Two uploads of one name differ."""
        return f"{self.size}:{zlib.crc32(self.head)}"

    def whole_text(self) -> str:
        with self.text(self.text_encoding) as stream:
            return stream.read()

    @contextmanager
    def text(self, encoding: str, errors: str = "strict") -> Iterator[io.TextIOWrapper]:
        stream = io.TextIOWrapper(self.rewound(), encoding, errors, newline="")
        try:
            yield stream
        finally:
            stream.detach()


def in_file(name: str, incomplete: Incomplete) -> Incomplete:
    """With the file's name before its message, as an InputError has it."""
    return Incomplete(incomplete.cause, f"{name}: {incomplete.message}", incomplete.examples)


def spool() -> IO[bytes]:
    return SpooledTemporaryFile(_SPOOL_BYTES)


@contextmanager
def open_source(origin: Path | IO[bytes], options: ReadOptions, name: str = "stdin") -> Iterator[Source]:
    """Open a path, or adopt a stream under `name`. Pipes are spooled, since readers rewind."""
    with ExitStack() as stack:
        try:
            if isinstance(origin, Path):
                name = encodable(str(origin))
                origin = stack.enter_context(origin.open("rb"))
            if not origin.seekable():
                copy = stack.enter_context(spool())
                shutil.copyfileobj(origin, copy)
                origin = copy
        except OSError as error:
            raise unreadable(name, error) from error
        yield Source(name, origin, options)
