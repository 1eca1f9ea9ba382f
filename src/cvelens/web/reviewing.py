"""Routes for the queue and for decisions."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from cvelens.analyzer.analyzer import Analyzer
from cvelens.analyzer.review import doubt, read_decisions, write_decisions
from cvelens.domain.decision import Decision, Subject, subject_key
from cvelens.domain.report import Report
from cvelens.domain.vulnerability import Vulnerability
from cvelens.store.decisions import Decisions
from cvelens.web.schema import JSONL, Imported, Queue, Row, Waiting, body_of, content, reply, takes

_TEXT = {"schema": {"type": "string", "description": "One Decision a line."}}


def review_routes(analyzer: Analyzer, decisions: Decisions) -> APIRouter:
    router = APIRouter(tags=["review"])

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
        key = subject_key(subject.id, subject.description)
        return reply(await run_in_threadpool(decisions.history, [key] if key else []))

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


def _row(record: Vulnerability) -> Row:
    name = None if record.anonymous else record.id
    return Row(
        name, record.description, list(record.cwe), record.cvss, list(record.capec), list(record.aliases)
    )
