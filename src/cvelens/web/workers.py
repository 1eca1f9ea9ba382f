"""The server's side of worker processes: queueing large jobs, running them and sending their replies.

A waiting job and an unsent reply are in files without a name, which vanish however the server ends. Only a
running job has a folder, and its worker removes that if the server is killed.
"""

import asyncio
import shutil
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO
from zipfile import ZipFile

import msgspec
from fastapi import HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from starlette.types import Message, Send

from cvelens.domain.errors import CvelensError
from cvelens.store.database import StoreError
from cvelens.web import worker
from cvelens.web.jobs import Job

MAX_RUNNING, MAX_ADMITTED, MAX_SECONDS = 2, 16, 1800
MAX_STALL_SECONDS = 60
_CHUNK_BYTES = 1 << 18
_CLIENT_CHECK_SECONDS = 0.25
_REFUSALS = {worker.EXIT_BAD_INPUT: CvelensError, worker.EXIT_BAD_STORE: StoreError}


class Workers:
    """Admits a limited number of large jobs, and runs a few of them at a time."""

    def __init__(self) -> None:
        self._running, self._admitted = asyncio.Semaphore(MAX_RUNNING), asyncio.Semaphore(MAX_ADMITTED)

    async def run(
        self, job: Job, files: Sequence[IO[bytes]], request: Request, cleanup: AsyncExitStack
    ) -> Response:
        """The job's reply, whose file lasts until `cleanup` closes.

        A job gives up its place once it is done, so a client that is slow to read holds up nobody.
        """
        if self._admitted.locked():
            raise HTTPException(
                429, f"{MAX_ADMITTED} large jobs are under way; try again", {"Retry-After": "10"}
            )
        async with self._admitted:
            with TemporaryFile() as packed:
                await run_in_threadpool(_pack, job, files, packed)
                async with self._running:
                    folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="cvelens-")))
                    exit_code = await _run_worker(packed, folder, request)
        try:
            return _reply(exit_code, folder, cleanup)
        finally:
            # The open reply outlasts its name. Windows cannot remove an open file, so there `cleanup` does.
            await run_in_threadpool(shutil.rmtree, folder, ignore_errors=True)


def _reply(exit_code: int, folder: Path, cleanup: AsyncExitStack) -> Response:
    """The response that a worker left in its folder. Raises if the worker refused the job or failed."""
    if refusal := _REFUSALS.get(exit_code):
        raise refusal((folder / worker.REFUSAL).read_text("utf-8"))
    if exit_code:
        raise HTTPException(500, "the job stopped early; it may have run out of memory or disk space")
    output = cleanup.enter_context((folder / worker.OUTPUT).open("rb"))
    headers = msgspec.json.decode((folder / worker.HEADERS).read_bytes())
    return _ResponseWithTimeout(iter(lambda: output.read(_CHUNK_BYTES), b""), headers=headers)


class _ResponseWithTimeout(StreamingResponse):
    """Gives up on a client that stops reading, so that unread replies cannot fill the disk."""

    async def stream_response(self, send: Send) -> None:
        async def send_in_time(message: Message) -> None:
            await asyncio.wait_for(send(message), MAX_STALL_SECONDS)

        with suppress(TimeoutError):
            await super().stream_response(send_in_time)


async def _run_worker(packed: IO[bytes], folder: Path, request: Request) -> int:
    """Run a packed job in `folder`, and return the worker's exit code."""
    # -P keeps modules in the current folder from being imported.
    command = (sys.executable, "-P", "-m", worker.__name__, folder)
    process = await asyncio.create_subprocess_exec(*command, stdin=asyncio.subprocess.PIPE)
    ended = asyncio.ensure_future(process.wait())
    try:
        # The worker starts first, so that no upload is ever in a folder that nothing would remove.
        await run_in_threadpool(_unpack, packed, folder)
        assert process.stdin
        process.stdin.write(b"\n")
        await _wait_for_worker(ended, request)
    finally:
        if process.returncode is None:
            process.kill()
        await ended
    return ended.result()


async def _wait_for_worker(ended: asyncio.Future[int], request: Request) -> None:
    """Return once the worker has `ended`. Raises if the client leaves or the time runs out before that."""
    for _ in range(int(MAX_SECONDS / _CLIENT_CHECK_SECONDS)):
        await asyncio.wait([ended], timeout=_CLIENT_CHECK_SECONDS)
        if ended.done():
            return
        if await request.is_disconnected():
            raise HTTPException(400, "the client left before the job was done")
    raise HTTPException(413, f"the job ran past the limit of {MAX_SECONDS // 60} minutes; use `cvelens map`")


def _pack(job: Job, files: Sequence[IO[bytes]], packed: IO[bytes]) -> None:
    """Move a job and its files into one archive, so that it holds no memory and one file while it waits."""
    with ZipFile(packed, "w") as archive:
        archive.writestr(worker.JOB, msgspec.json.encode(job))
        for number, file in enumerate(files):
            with file, archive.open(f"{worker.INPUTS}/{number}", "w", force_zip64=True) as copy:
                file.seek(0)
                shutil.copyfileobj(file, copy, _CHUNK_BYTES)


def _unpack(packed: IO[bytes], folder: Path) -> None:
    with packed, ZipFile(packed) as archive:
        archive.extractall(folder)
