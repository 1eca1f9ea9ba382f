"""A publisher's file in memory, unpacked within the limits that the readers set for archives."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO

from cvelens.domain.errors import InputError
from cvelens.readers.files import sources_in
from cvelens.readers.source import ReadOptions

MAX_FILE_BYTES = 1 << 30


def unpack(origin: Path | IO[bytes], name: str) -> Iterator[tuple[str, bytes]]:
    """The name and content of a file, or of each file inside it."""
    for source in sources_in(origin, ReadOptions(), name):
        if source.size > MAX_FILE_BYTES:
            raise InputError(source.name, f"over the limit of {MAX_FILE_BYTES >> 30} GiB")
        yield source.name, source.rewound().read()
