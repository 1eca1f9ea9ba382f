"""Routes that map rows and reports."""

import io
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Depends, Request, Response
from msgspec.structs import replace
from starlette.datastructures import UploadFile

from cvelens.analyzer.options import FormatName
from cvelens.analyzer.resources import Resources
from cvelens.domain.errors import OptionError
from cvelens.domain.report import Result
from cvelens.domain.vulnerability import Row, Vulnerability
from cvelens.readers import ReadOptions
from cvelens.readers.archives import is_gzip, is_zip
from cvelens.readers.merging import one_cve_each
from cvelens.readers.source import Source
from cvelens.readers.tables import is_parquet
from cvelens.store import Store
from cvelens.text.display import one_line
from cvelens.web import schema
from cvelens.web.jobs import Job
from cvelens.web.parameters import INPUT_PART, form_description, parse_request, query_description
from cvelens.web.schema import JSON, content, refuse_unknown, schema_of, takes
from cvelens.web.workers import Workers
from cvelens.writers import FORMATS

# Past either of these, a request is worth the start of a process.
_SMALL_BYTES, _SMALL_ANSWERS = 1 << 20, 5_000
_SMALL_BASELINE_BYTES = 1 << 16
# A finished report is far longer than its input, and only has to be written.
_SMALL_REPORT_BYTES = 4 << 20
_USUAL_TOP = 5
# More threads would only queue for the interpreter lock.
_THREADS = 4
# Requests of a row or two are mapped as one batch, for which they must wait side by side.
_TINY_BYTES, _THREADS_FOR_TINY = 1 << 12, 64
_OUTCOME_HEADERS = {
    "Cvelens-Exit-Code": "The command's: 0, 2 where a gate could not check everything, 3 where one tripped.",
    "Cvelens-Gates": "Each gate, and whether it `passed`, `tripped` or was `incomplete`.",
    "Cvelens-Incomplete": "The causes of what could not be checked.",
}
_RESULTS = {
    "description": "One result for each distinct vulnerability, or the document that `format` asks for.",
    "headers": {
        name: {"description": about, "schema": {"type": "string"}} for name, about in _OUTCOME_HEADERS.items()
    },
    "content": {
        **{format.media_type: {} for format in FORMATS.values()},
        JSON: {"schema": {"anyOf": [schema_of(list[Result]), {"type": "object"}, {"type": "array"}]}},
    },
}


async def _until_sent() -> AsyncIterator[AsyncExitStack]:
    """Closed once the response has gone out, or its client has left."""
    async with AsyncExitStack() as stack:
        yield stack


Cleanup = Annotated[AsyncExitStack, Depends(_until_sent)]


def mapping_routes(resources: Resources, store: Store) -> APIRouter:
    router = APIRouter(tags=["mapping"], responses={200: _RESULTS})
    workers, threads = Workers(), CapacityLimiter(_THREADS)
    threads_for_tiny = CapacityLimiter(_THREADS_FOR_TINY)
    query = {"parameters": query_description()}

    def job_of(request: Request, parts: list[tuple[str, str]] | None) -> Job:
        return Job(str(resources.models.folder), str(store.home), request.query_params.multi_items(), parts)

    def reply_if_small(job: Job, files: Sequence[IO[bytes]]) -> Response | None:
        """Map the job in this process. None if it turns out to be large."""
        rows = [] if job.export_as else _rows_if_few(job, files)
        if rows is None:
            return None
        out = io.BytesIO()
        headers = job.run(rows, files, resources, out)
        return Response(out.getvalue(), headers=headers)

    async def answer(
        request: Request, cleanup: AsyncExitStack, job: Job, files: Sequence[IO[bytes]]
    ) -> Response:
        size = sum(file.seek(0, io.SEEK_END) for file in files)
        small = size <= (_SMALL_REPORT_BYTES if job.export_as else _SMALL_BYTES)
        limiter = threads_for_tiny if size <= _TINY_BYTES else threads
        reply = await to_thread.run_sync(reply_if_small, job, files, limiter=limiter) if small else None
        return reply or await workers.run(job, files, request, cleanup)

    @router.post("/map", openapi_extra=query | takes(content(list[schema.Row])))
    async def map_rows(request: Request, cleanup: Cleanup) -> Response:
        """Map a JSON array of rows. A bad row among them is reported as `invalid`."""
        parse_request(request.query_params.multi_items())  # A bad query is refused before the body is read.
        return await answer(request, cleanup, job_of(request, None), [await _spooled_body(request, cleanup)])

    @router.post("/upload", openapi_extra=query | takes(form_description()))
    async def upload(request: Request, cleanup: Cleanup) -> Response:
        """Map one or more files of any kind that `cvelens map` reads, merged into one report."""
        has_typed_rows = bool(parse_request(request.query_params.multi_items()).typed.rows())
        form, parts, files = await cleanup.enter_async_context(request.form()), [], []
        for part, sent in form.multi_items():
            if not isinstance(sent, UploadFile):
                raise OptionError(part[:80], "a form part must be a file; options go in the query")
            parts.append((part, one_line(sent.filename or "")[-200:] or "upload"))
            files.append(sent.file)
        if INPUT_PART not in form and not has_typed_rows:
            raise OptionError(INPUT_PART, "send one or more form parts of this name")
        return await answer(request, cleanup, job_of(request, parts), files)

    @router.post("/export", dependencies=[Depends(refuse_unknown)], openapi_extra=takes(content(dict)))
    async def export(request: Request, cleanup: Cleanup, format: FormatName) -> Response:
        """Write a finished JSON report in another format. Nothing is mapped, planned or checked again."""
        job = replace(job_of(request, None), export_as=format.value)
        return await answer(request, cleanup, job, [await _spooled_body(request, cleanup)])

    return router


async def _spooled_body(request: Request, cleanup: AsyncExitStack) -> IO[bytes]:
    body = cleanup.enter_context(SpooledTemporaryFile(_SMALL_BYTES))  # noqa: SIM115
    async for chunk in request.stream():
        body.write(chunk)
    return body


def _rows_if_few(job: Job, files: Sequence[IO[bytes]]) -> list[Row] | None:
    """The job's rows, or None if it is large. A small file can be an archive, or name thousands of CVEs."""
    answers_a_row = max(job.request.options.top or 0, _USUAL_TOP)
    room_for_rows, room_for_text = _SMALL_ANSWERS // answers_a_row, _SMALL_BYTES
    labelled = zip(job.parts or (), files, strict=False)
    baselines = (file for (part, _), file in labelled if part == "baseline")
    # A baseline's rows are not counted below, and those that are gone get mapped too.
    if sum(file.seek(0, io.SEEK_END) for file in baselines) > _SMALL_BASELINE_BYTES:
        return None
    for file in files:
        source = Source("", file, ReadOptions())
        if is_gzip(source) or is_zip(source) or is_parquet(source):
            return None
        file.seek(0)
    rows = []
    for row in job.rows(files):
        rows.append(row)
        if isinstance(row, Vulnerability):
            copies = len(one_cve_each(row))
            room_for_rows -= copies
            room_for_text -= copies * len(row.description)
        if room_for_rows < 0 or room_for_text < 0:
            return None
    return rows
