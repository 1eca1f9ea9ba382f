"""Routes that map rows and reports."""

import io
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack
from itertools import chain, islice
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Depends, Query, Request, Response, UploadFile
from fastapi.responses import StreamingResponse

from cvelens.domain.options import Question, Scope
from cvelens.domain.report import Result
from cvelens.domain.vulnerability import Vulnerability
from cvelens.readers import ReadOptions
from cvelens.readers.archives import is_gzip, is_zip
from cvelens.readers.columns import chosen_columns
from cvelens.readers.inventory import one_cve_each
from cvelens.readers.source import Source
from cvelens.readers.tables import is_parquet
from cvelens.text.display import one_line
from cvelens.web.jobs import Choices, FormatName, Mapper
from cvelens.web.schema import JSON, JSONL, Row, content, schema_of, takes
from cvelens.web.worker import Job
from cvelens.web.workers import Workers
from cvelens.writers import FORMATS

MAX_TOP = 50
# Past either of these, a request is worth the start of a process.
_SMALL_BYTES, _SMALL_ANSWERS = 1 << 20, 5_000
# More threads would only queue for the interpreter lock.
_THREADS = 4
_MEDIA_TYPES = {
    "table": "text/plain",
    "jsonl": JSONL,
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "html": "text/html",
}
_RESULTS = {
    "description": "One result for each distinct vulnerability, or the document that `format` asks for.",
    "content": {
        JSON: {"schema": {"anyOf": [schema_of(list[Result]), {"type": "object"}, {"type": "array"}]}},
        **{media_type: {} for media_type in _MEDIA_TYPES.values()},
    },
}


async def _choices(
    format: Annotated[FormatName | None, Query(description="By default, an array of results.")] = None,
    top: Annotated[int | None, Query(ge=1, le=MAX_TOP, description="Answers of each kind.")] = None,
    scope: Annotated[Scope, Query(description="Which CWE entries may be predicted.")] = Scope.ALLOWED,
    only: Annotated[Question | None, Query(description="Answer one question only.")] = None,
    explain: Annotated[bool | None, Query(description="JSON and HTML have evidence unless false.")] = None,
    curated: Annotated[bool, Query(description="Put CTID's mapping before predictions.")] = True,
    decisions: Annotated[bool, Query(description="Apply analysts' decisions.")] = True,
    review: Annotated[bool, Query(description="Queue unsure and contradicted results for review.")] = False,
) -> Choices:
    return Choices(format and format.value, top, scope, only, explain, curated, decisions, review)


async def _until_sent() -> AsyncIterator[AsyncExitStack]:
    """Closed once the response has gone out, or its client has left."""
    async with AsyncExitStack() as stack:
        yield stack


Chosen = Annotated[Choices, Depends(_choices)]
Cleanup = Annotated[AsyncExitStack, Depends(_until_sent)]


def mapping_routes(mapper: Mapper) -> APIRouter:
    router = APIRouter(tags=["mapping"], responses={200: _RESULTS})
    workers, threads = Workers(), CapacityLimiter(_THREADS)

    def job_of(choices: Choices, names: list[str] | None, reading: ReadOptions) -> Job:
        return Job(str(mapper.folder), str(mapper.store.home), choices, names, reading)

    def at_once(job: Job, files: Sequence[IO[bytes]]) -> bytes | None:
        """The output, unless the job turns out to be large."""
        rows = _if_small(job, files)
        if rows is None:
            return None
        out = io.BytesIO()
        mapper.write(rows, job.choices, out)
        return out.getvalue()

    async def answer(
        request: Request, cleanup: AsyncExitStack, job: Job, files: Sequence[IO[bytes]]
    ) -> Response:
        if sum(file.seek(0, io.SEEK_END) for file in files) <= _SMALL_BYTES:
            output = await to_thread.run_sync(at_once, job, files, limiter=threads)
            if output is not None:
                return Response(output, headers=_headers(job.choices))
        folder = await cleanup.enter_async_context(workers.folder(job, files))
        return StreamingResponse(await workers.run(folder, request), headers=_headers(job.choices))

    @router.post("/map", openapi_extra=takes(content(list[Row])))
    async def map_rows(request: Request, choices: Chosen, cleanup: Cleanup) -> Response:
        """Map a JSON array of rows. A bad row among them is reported as `invalid`."""
        body = cleanup.enter_context(SpooledTemporaryFile(_SMALL_BYTES))  # noqa: SIM115
        async for chunk in request.stream():
            body.write(chunk)
        return await answer(request, cleanup, job_of(choices, None, ReadOptions()), [body])

    @router.post("/upload")
    async def upload(
        request: Request,
        file: list[UploadFile],
        choices: Chosen,
        cleanup: Cleanup,
        lines: Annotated[bool, Query(description="Read plain text as one description a line.")] = False,
        column: Annotated[list[str] | None, Query(description="FIELD=HEADER: where to read a field.")] = None,
        sheet: Annotated[str | None, Query(description="The worksheet to read.")] = None,
    ) -> Response:
        """Map one or more files of any kind that `cvelens map` reads, merged into one report."""
        names = [one_line(part.filename or "")[-200:] or "upload" for part in file]
        job = job_of(choices, names, ReadOptions(lines, chosen_columns(column or []), sheet))
        return await answer(request, cleanup, job, [part.file for part in file])

    return router


def _if_small(job: Job, files: Sequence[IO[bytes]]) -> list[Vulnerability] | None:
    """A few bytes can unpack to many, and one bulletin can lend its text to thousands of CVEs."""
    for file in files:
        source = Source("", file, job.reading)
        if is_gzip(source) or is_zip(source) or is_parquet(source):
            return None
    most = _SMALL_ANSWERS // max(job.choices.top or 0, 5)
    rows = list(islice(chain.from_iterable(map(one_cve_each, job.rows(files))), most + 1))
    return rows if len(rows) <= most and sum(len(row.description) for row in rows) <= _SMALL_BYTES else None


def _headers(choices: Choices) -> dict[str, str]:
    media_type = _MEDIA_TYPES.get(choices.format or "", JSON)
    headers = {"Content-Type": media_type + "; charset=utf-8" * media_type.startswith("text/")}
    if choices.format:
        headers["Content-Disposition"] = (
            f'attachment; filename="cvelens{FORMATS[choices.format].suffixes[0]}"'
        )
    return headers
