"""Reading a file, folder, archive or stream."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from cvelens.domain.errors import InputError
from cvelens.domain.vulnerability import Row, Vulnerability
from cvelens.readers import archives
from cvelens.readers.source import ReadOptions, Source, open_source


def read(origin: Path | IO[bytes], options: ReadOptions | None = None, name: str = "stdin") -> Iterator[Row]:
    """Every row of a file or folder, or of a stream called `name`. A file with only bad rows is an error."""
    # A description typed on the command line needs none of the readers.
    from cvelens.readers.detect import reader_for

    for source in sources_in(origin, options or ReadOptions(), name):
        first_error, readable = None, False
        for row in reader_for(source).read(source):
            if isinstance(row, Vulnerability):
                first_error = first_error or row.error
                readable = readable or row.error is None
            yield row
        if first_error and not readable:
            raise InputError(first_error, "no row could be read")


def sources_in(origin: Path | IO[bytes], options: ReadOptions, name: str = "stdin") -> Iterator[Source]:
    """Each file, unpacked. It can be read until the next is asked for."""
    origins: Iterable[Path | IO[bytes]] = [origin]
    if isinstance(origin, Path) and os.path.isdir(origin):  # noqa: PTH112 (Path.is_dir can raise)
        origins = list(archives.files_in(origin))
        if not origins:
            raise InputError(origin, "the folder holds no files to read")
    for file in origins:
        with open_source(file, options, name) as source:
            yield from _unpacked(source, archives.Allowance(source), 0)


def _unpacked(source: Source, allowance: archives.Allowance, depth: int) -> Iterator[Source]:
    if archives.is_gzip(source):
        members = archives.gunzipped(source, allowance)
    elif archives.is_zip(source) and not archives.is_workbook(source):
        members = archives.unzipped(source, allowance)
    else:
        yield source
        return
    if depth == archives.MAX_NESTING:
        raise InputError(source.name, f"archives are nested deeper than the limit of {archives.MAX_NESTING}")
    member = None
    for member in members:
        yield from _unpacked(member, allowance, depth + 1)
    if member is None:
        raise InputError(source.name, "the archive holds no files to read")
