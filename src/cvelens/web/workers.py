"""The server's side of worker processes: admitting jobs, and seeing each to its end."""

import asyncio
import shutil
import sys
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import msgspec
from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool

from cvelens.domain.errors import CvelensError
from cvelens.store.database import StoreError
from cvelens.web import worker

MAX_RUNNING, MAX_ADMITTED, MAX_SECONDS = 2, 16, 1800
_CHUNK_BYTES = 1 << 18
_CLIENT_CHECK_SECONDS = 0.25


class Workers:
    def __init__(self) -> None:
        self._running, self._admitted = asyncio.Semaphore(MAX_RUNNING), asyncio.Semaphore(MAX_ADMITTED)

    @asynccontextmanager
    async def folder(self, job: worker.Job, files: Sequence[IO[bytes]]) -> AsyncIterator[Path]:
        """A job's private folder, for as long as its output is needed."""
        if self._admitted.locked():
            raise HTTPException(
                429, f"{MAX_ADMITTED} large jobs are under way; try again", {"Retry-After": "10"}
            )
        async with self._admitted:
            with TemporaryDirectory(prefix="cvelens-") as name:
                await run_in_threadpool(_lay_out, Path(name), job, files)
                yield Path(name)

    async def run(self, folder: Path, request: Request) -> Iterator[bytes]:
        """The job's output, in chunks."""
        async with self._running:
            # -P keeps modules in the current folder from being imported.
            command = (sys.executable, "-P", "-m", worker.__name__, folder)
            process = await asyncio.create_subprocess_exec(*command, stdin=asyncio.subprocess.DEVNULL)
            ended = asyncio.ensure_future(process.wait())
            try:
                await _watch(ended, request)
            finally:
                if process.returncode is None:
                    process.kill()
                await ended
        if refusal := {worker.EXIT_BAD_INPUT: CvelensError, worker.EXIT_BAD_STORE: StoreError}.get(
            ended.result()
        ):
            raise refusal((folder / worker.REFUSAL).read_text("utf-8"))
        if ended.result():
            raise HTTPException(500, "the job stopped early; it may have run out of memory or disk space")
        return _chunks(folder / worker.OUTPUT)


async def _watch(ended: "asyncio.Future[int]", request: Request) -> None:
    for _ in range(int(MAX_SECONDS / _CLIENT_CHECK_SECONDS)):
        await asyncio.wait([ended], timeout=_CLIENT_CHECK_SECONDS)
        if ended.done():
            return
        if await request.is_disconnected():
            raise HTTPException(400, "the client left before the job was done")
    raise HTTPException(413, f"the job ran past the limit of {MAX_SECONDS // 60} minutes; use `cvelens map`")


def _lay_out(folder: Path, job: worker.Job, files: Sequence[IO[bytes]]) -> None:
    (folder / worker.JOB).write_bytes(msgspec.json.encode(job))
    for number, file in enumerate(files):
        file.seek(0)
        with (folder / str(number)).open("wb") as copy:
            shutil.copyfileobj(file, copy, _CHUNK_BYTES)


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk
