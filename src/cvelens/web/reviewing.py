"""Routes for an analyst's work: one result at a time, the queue, and decisions."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from cvelens.analyzer.analyzer import Analyzer
from cvelens.analyzer.decisions import read_decisions, write_decisions
from cvelens.analyzer.review import doubt
from cvelens.domain.decision import Decision, Subject, subject_key
from cvelens.domain.errors import InputError
from cvelens.domain.ids import public_id
from cvelens.domain.options import Scope
from cvelens.domain.report import Report
from cvelens.domain.vulnerability import Vulnerability
from cvelens.readers.rows import read_row
from cvelens.store.decisions import Decisions
from cvelens.store.standing import not_withdrawn
from cvelens.web.schema import (
    JSONL,
    Imported,
    PastDecision,
    Queue,
    Row,
    TypedRow,
    Viewed,
    Waiting,
    body_of,
    content,
    reply,
    takes,
)
from cvelens.writers.result_view import view_of

_TEXT = {"schema": {"type": "string", "description": "One Decision a line."}}


def review_routes(analyzer: Analyzer, decisions: Decisions) -> APIRouter:
    router = APIRouter(tags=["review"])

    @router.post("/view", responses={200: content(Viewed)}, openapi_extra=takes(content(TypedRow)))
    async def view(request: Request, scope: Scope = analyzer.options.scope) -> Response:
        """Map one row, and add what the workbench needs to show it."""
        typed = await body_of(request, TypedRow)
        return reply(await run_in_threadpool(_viewed, analyzer, decisions, typed, scope))

    @router.get("/review", responses={200: content(Queue)})
    def queue(limit: Annotated[int, Query(ge=0, le=200)] = 50) -> Response:
        """The unsure and contradicted results that wait, riskiest first."""
        total, records = decisions.queue(limit)
        report = Report.join(list(analyzer.stream(records.values())))
        items = [
            Waiting(key, _row(record), doubt(result), result)
            for (key, record), result in zip(records.items(), report, strict=True)
        ]
        return reply(Queue(total, items, report.catalogue))

    @router.delete("/review/{key}", status_code=204)
    def dismiss(key: str) -> None:
        """Take a result off the queue without a decision."""
        decisions.dismiss(key)

    @router.post(
        "/decisions",
        status_code=201,
        responses={201: content(Decision)},
        openapi_extra=takes(content(Decision)),
    )
    async def decide(request: Request) -> Response:
        """Record a decision. It is on disk before the reply is sent."""
        decision = await body_of(request, Decision)
        return reply(await run_in_threadpool(analyzer.decide, decision), 201)

    @router.post(
        "/decisions/history", responses={200: content(list[Decision])}, openapi_extra=takes(content(Subject))
    )
    async def history(request: Request) -> Response:
        """The decisions on one vulnerability, oldest first. A POST keeps descriptions out of addresses."""
        subject = await body_of(request, Subject)
        return reply(await run_in_threadpool(_history, decisions, subject))

    @router.get("/decisions", response_class=Response, responses={200: {"content": {JSONL: _TEXT}}})
    def export_decisions() -> Response:
        """Every decision, oldest first, one a line."""
        return Response(write_decisions(decisions.history()), media_type=JSONL)

    @router.post(
        "/decisions/import",
        responses={200: content(Imported)},
        openapi_extra=takes({"content": {"text/plain": _TEXT}}),
    )
    async def import_decisions(request: Request) -> Response:
        """Add exported decisions: all, or none if a line is bad. Those already here are skipped."""
        lines = read_decisions(await request.body(), "request")
        return reply(Imported(await run_in_threadpool(lambda: decisions.merge(list(lines)))))

    return router


def _history(decisions: Decisions, subject: Subject) -> list[Decision]:
    key = subject_key(subject.id, subject.description)
    return decisions.history([key] if key else [])


def _viewed(analyzer: Analyzer, decisions: Decisions, typed: TypedRow, scope: Scope) -> Viewed:
    fields = msgspec.structs.asdict(typed)
    if text := fields.pop("text"):
        fields["id" if public_id(text) else "description"] = text
    report = analyzer.run(read_row(fields, "request", "item", 1), scope=scope).report
    if len(report) != 1:
        raise InputError("request", "the row names several vulnerabilities; use /v1/map")
    row, result = Row(**fields), report[0]
    # The id of a row without one only names its place.
    history = _history(decisions, Subject(id=result.id if row.id else None, description=result.description))
    past = list(map(PastDecision, history, not_withdrawn(history), strict=True))
    return Viewed(row, result, view_of(result, report.catalogue), report.catalogue, report.incomplete, past)


def _row(record: Vulnerability) -> Row:
    name = None if record.anonymous else record.id
    return Row(
        name, record.description, list(record.cwe), record.cvss, list(record.capec), list(record.aliases)
    )
