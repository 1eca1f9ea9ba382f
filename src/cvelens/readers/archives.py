"""Folders, gzip, zip and tar: the files inside them, within limits that stop a decompression bomb."""

import gzip
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from posixpath import dirname, join, normpath
from typing import TYPE_CHECKING

from cvelens.domain.errors import InputError, unreadable
from cvelens.readers.source import Source, spool
from cvelens.text.display import encodable

if TYPE_CHECKING:
    from tarfile import TarInfo
    from zipfile import ZipFile

MAX_NESTING = 3
MAX_BYTES = 8 << 30
MAX_RATIO = 500
RATIO_FROM_BYTES = 32 << 20
"""An archive that unpacks to less than this may have any ratio."""

_CHUNK_BYTES = 1 << 20
_TAR_MAGIC_OFFSET = 257
# Names of files that usually travel with data and are none. The last two are the CVE list's change logs.
_DOCUMENTATION = frozenset(
    {"readme", "license", "licence", "notice", "copying", "contributing", "changelog", "delta", "deltalog"}
)
_SYSTEM_FILES = frozenset({"__macosx", "thumbs.db", "desktop.ini"})


class UnpackingBudget:
    """How much an input may unpack to, through all the archives inside it."""

    def __init__(self, outermost: Source) -> None:
        self._name, self._packed, self._spent = outermost.name, outermost.size, 0

    def spend(self, size: int) -> None:
        self._spent += size
        if self._spent > MAX_BYTES:
            raise InputError(self._name, f"unpacks to more than the limit of {MAX_BYTES >> 30} GiB")
        self.check_ratio(self._spent, self._packed)

    def check_ratio(self, unpacked: int, packed: int) -> None:
        if unpacked > max(RATIO_FROM_BYTES, MAX_RATIO * packed):
            raise InputError(self._name, f"unpacks to more than the limit of {MAX_RATIO} times its size")


def is_gzip(source: Source) -> bool:
    return source.head.startswith(b"\x1f\x8b")


def is_zip(source: Source) -> bool:
    return source.head.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def is_tar(source: Source) -> bool:
    return source.head.startswith((b"ustar\0", b"ustar  \0"), _TAR_MAGIC_OFFSET)


def is_workbook(source: Source) -> bool:
    if not is_zip(source):
        return False
    with open_zip(source) as archive:
        return "xl/workbook.xml" in archive.namelist()


def files_in(folder: Path, *, with_documentation: bool = False) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise unreadable(error.filename, error) from error

    walked: set[Path] = set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := Path(parent).resolve()) in walked:
            # A link has led back to a folder that was read.
            folders.clear()
            continue
        walked.add(real)
        folders[:] = sorted(name for name in folders if not _is_hidden(name))
        names = (
            name
            for name in sorted(files)
            if not _is_hidden(name) and (with_documentation or not is_documentation(name))
        )
        paths = (Path(parent, name) for name in names)
        # A broken link is a file that cannot be read. Pipes and devices are no files.
        yield from (path for path in paths if path.is_file() or not path.exists())


def gunzipped(source: Source, budget: UnpackingBudget) -> Iterator[Source]:
    with spool() as copy:
        with _unpacking(source, gzip.BadGzipFile), gzip.open(source.rewound()) as packed:
            while chunk := packed.read(_CHUNK_BYTES):
                budget.spend(copy.write(chunk))
                budget.check_ratio(copy.tell(), source.file.tell())
        yield Source(source.name, copy, source.options, source.is_documentation)


def unzipped(source: Source, budget: UnpackingBudget) -> Iterator[Source]:
    with open_zip(source) as archive:
        members = [m for m in archive.infolist() if m.filename[-1:] != "/" and not _is_hidden(m.filename)]
        # zipfile reads no more than the size that a member declares.
        budget.spend(sum(member.file_size for member in members))
        for member in sorted(members, key=lambda member: member.filename):
            if member.flag_bits & 1:
                raise InputError(source.name, "the archive is encrypted; unpack it first")
            if member.compress_type not in (0, zlib.DEFLATED):
                raise InputError(source.name, "the archive is not compressed with deflate; unpack it first")
            with spool() as copy:
                with archive.open(member) as packed:
                    while chunk := packed.read(_CHUNK_BYTES):
                        copy.write(chunk)
                yield Source(
                    f"{source.name}/{member.filename}",
                    copy,
                    source.options,
                    is_documentation(member.filename),
                )


def untarred(source: Source, budget: UnpackingBudget) -> Iterator[Source]:
    import tarfile

    with (
        _unpacking(source, tarfile.TarError, ValueError),
        tarfile.open(fileobj=source.rewound(), mode="r:") as archive,
    ):
        members = [member for member in archive if not _is_hidden(member.name)]
        # At a damaged or missing header, tarfile stops as if the archive had ended there.
        source.file.seek(archive.offset)
        if source.size <= archive.offset or any(
            c.strip(b"\0") for c in iter(lambda: source.file.read(_CHUNK_BYTES), b"")
        ):
            raise tarfile.ReadError("no end marker after the last file")
        _refuse_broken_links(members, source.name)
        # A sparse file unpacks to more than it takes up. The others were counted with any gzip around them.
        budget.spend(sum(member.size for member in members if member.issparse()))
        for member in members:
            if member.isfile() and (packed := archive.extractfile(member)):
                with spool() as copy:
                    shutil.copyfileobj(packed, copy)
                    name = f"{source.name}/{encodable(normpath(member.name))}"
                    yield Source(name, copy, source.options, is_documentation(member.name))


def _refuse_broken_links(members: list[TarInfo], archive: str) -> None:
    """A link to another member adds nothing. One that leads elsewhere is a file that cannot be read."""
    names = {normpath(member.name) for member in members}
    for link in (member for member in members if member.issym() or member.islnk()):
        if normpath(join(dirname(link.name) if link.issym() else "", link.linkname)) not in names:
            raise InputError(
                archive, f"{encodable(link.name)[:200]!r} is a link to a file outside the archive"
            )


@contextmanager
def open_zip(source: Source) -> Iterator[ZipFile]:
    from zipfile import BadZipFile, ZipFile

    with _unpacking(source, BadZipFile, RuntimeError, ValueError), ZipFile(source.rewound()) as archive:
        yield archive


@contextmanager
def _unpacking(source: Source, *damage: type[Exception]) -> Iterator[None]:
    damage += (EOFError, zlib.error)
    try:
        yield
    except damage as error:
        raise InputError(source.name, f"the archive is damaged or cut short ({error})") from error
    except OSError as error:
        raise unreadable(source.name, error) from error


def is_documentation(path: str) -> bool:
    """Whether a file is named like a project's documentation, such as README or LICENSE."""
    return PurePath(path).stem.lower() in _DOCUMENTATION


def _is_hidden(path: str) -> bool:
    # `~$` marks the lock file of an open workbook.
    return any(
        (name.startswith((".", "~$")) and name != "..") or name.lower() in _SYSTEM_FILES
        for name in PurePath(path).parts
    )
