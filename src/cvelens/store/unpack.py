"""Opening gzip and zip files within limits."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

from cvelens.domain.errors import InputError

MAX_FILE_BYTES = 1 << 30
MAX_EXPANSION = 200
_MAX_LAYERS = 3
# Small files compress by any ratio.
_GRACE_BYTES = 1 << 25
_CHUNK_BYTES = 1 << 20
_DAMAGED = (OSError, EOFError, zlib.error, zipfile.BadZipFile, RuntimeError)


def unpack(file: IO[bytes], name: str) -> Iterator[tuple[str, bytes]]:
    """The name and content of a file, or of each file inside it."""
    try:
        yield from _Unpacker(name, file.seek(0, io.SEEK_END)).members(file, name, 0)
    except _DAMAGED as error:
        raise InputError(name, f"damaged or cut short ({error})") from error


class _Unpacker:
    def __init__(self, name: str, size: int) -> None:
        self._name, self._allowance = name, size * MAX_EXPANSION + _GRACE_BYTES

    def members(self, file: IO[bytes], name: str, layer: int) -> Iterator[tuple[str, bytes]]:
        if layer > _MAX_LAYERS:
            raise InputError(self._name, f"archives are nested over the limit of {_MAX_LAYERS} deep")
        file.seek(0)
        magic = file.read(4)
        file.seek(0)
        if magic.startswith(b"\x1f\x8b"):
            yield from self.members(self._read(gzip.GzipFile(fileobj=file, mode="rb")), name, layer + 1)
        elif magic == b"PK\x03\x04":
            with zipfile.ZipFile(file) as archive:
                for member in archive.infolist():
                    if not member.is_dir():
                        content = self._read(archive.open(member))
                        yield from self.members(content, f"{name}/{member.filename}", layer + 1)
        else:
            yield name, (file if isinstance(file, io.BytesIO) else self._read(file)).getvalue()

    def _read(self, stream: IO[bytes] | gzip.GzipFile) -> io.BytesIO:
        content = io.BytesIO()
        while chunk := stream.read(_CHUNK_BYTES):
            self._allowance -= content.write(chunk)
            if self._allowance < 0:
                raise InputError(self._name, f"unpacks to over the limit of {MAX_EXPANSION} times its size")
            if content.tell() > MAX_FILE_BYTES:
                raise InputError(self._name, f"holds a file over the limit of {MAX_FILE_BYTES >> 30} GiB")
        return content
