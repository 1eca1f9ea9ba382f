"""A file that does not come from a path."""

from dataclasses import dataclass
from typing import IO


@dataclass(frozen=True)
class NamedFile:
    """An open stream, such as an upload or standard input. Its name is a label, and is never opened."""

    name: str
    file: IO[bytes]

    def __str__(self) -> str:
        return self.name
