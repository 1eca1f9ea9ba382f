"""The server's side of worker processes: queueing large jobs, running them and sending their replies."""

import asyncio
import shutil
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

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
            folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="cvelens-")))
            await run_in_threadpool(_hand_over, folder, job, files)
            async with self._running:
                exit_code = await _run_worker(folder, request)
        if refusal := _REFUSALS.get(exit_code):
            raise refusal((folder / worker.REFUSAL).read_text("utf-8"))
        if exit_code:
            raise HTTPException(500, "the job stopped early; it may have run out of memory or disk space")
        await run_in_threadpool(shutil.rmtree, folder / worker.INPUTS)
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


async def _run_worker(folder: Path, request: Request) -> int:
    # -P keeps modules in the current folder from being imported.
    command = (sys.executable, "-P", "-m", worker.__name__, folder)
    process = await asyncio.create_subprocess_exec(*command, stdin=asyncio.subprocess.PIPE)
    ended = asyncio.ensure_future(process.wait())
    try:
        await _watch(ended, request)
    finally:
        if process.returncode is None:
            process.kill()
        await ended
    return ended.result()


async def _watch(ended: "asyncio.Future[int]", request: Request) -> None:
    for _ in range(int(MAX_SECONDS / _CLIENT_CHECK_SECONDS)):
        await asyncio.wait([ended], timeout=_CLIENT_CHECK_SECONDS)
        if ended.done():
            return
        if await request.is_disconnected():
            raise HTTPException(400, "the client left before the job was done")
    raise HTTPException(413, f"the job ran past the limit of {MAX_SECONDS // 60} minutes; use `cvelens map`")


def _hand_over(folder: Path, job: Job, files: Sequence[IO[bytes]]) -> None:
    """Copies the job and its files into the worker's folder, and closes the originals."""
    (folder / worker.JOB).write_bytes(msgspec.json.encode(job))
    (folder / worker.INPUTS).mkdir()
    for number, file in enumerate(files):
        with file, (folder / worker.INPUTS / str(number)).open("wb") as copy:
            file.seek(0)
            shutil.copyfileobj(file, copy, _CHUNK_BYTES)
