"""Routes for the queue, and for making and finding decisions."""

from collections.abc import Mapping
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from cvelens.analyzer.analyzer import Analyzer
from cvelens.analyzer.decided import Decided, find_decided
from cvelens.analyzer.decisions import read_decisions, write_decisions
from cvelens.analyzer.review import doubt
from cvelens.domain.decision import Decision, Subject, subject_key
from cvelens.domain.report import Report
from cvelens.domain.vulnerability import Vulnerability
from cvelens.store.decisions import Decisions
from cvelens.store.store import StoredCve
from cvelens.web.schema import (
    JSONL,
    DecidedItem,
    DecidedItems,
    Imported,
    Queue,
    Row,
    Search,
    Waiting,
    body_of,
    content,
    reply,
    takes,
)
from cvelens.web.viewing import annotated

_TEXT = {"schema": {"type": "string", "description": "One Decision a line."}}


def review_routes(analyzer: Analyzer, decisions: Decisions) -> APIRouter:
    router = APIRouter(tags=["review"])

    @router.get("/review", responses={200: content(Queue)})
    def queue(limit: Annotated[int, Query(ge=0, le=200)] = 50) -> Response:
        """The unsure and contradicted results that wait, riskiest first."""
        # The revision is read first, so that it is never newer than the items.
        revision = decisions.revision()
        total, records = decisions.queue(limit)
        report = Report.join(list(analyzer.stream(records.values())))
        items = [
            Waiting(key, _row(record, result.description), doubt(result), result)
            for (key, record), result in zip(records.items(), report, strict=True)
        ]
        return reply(Queue(total, items, report.catalogue, revision))

    @router.delete("/review/{key}", status_code=204)
    def dismiss(key: str) -> None:
        """Take a result off the queue without a decision."""
        decisions.dismiss(key)

    @router.put("/review/{key}", status_code=204)
    def reopen(key: str) -> None:
        """Put a result that has left the queue back on it."""
        decisions.reopen(key)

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

    @router.post(
        "/decisions/search", responses={200: content(DecidedItems)}, openapi_extra=takes(content(Search))
    )
    async def search_decisions(request: Request) -> Response:
        """The vulnerabilities that have a decision or were marked done, the latest first."""
        return reply(await run_in_threadpool(_found, analyzer, decisions, await body_of(request, Search)))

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


def _found(analyzer: Analyzer, decisions: Decisions, search: Search) -> DecidedItems:
    found = find_decided(decisions, analyzer.models.knowledge, search.text)
    shown, store = found[search.offset :][: search.limit], analyzer.store
    borrowing = [decided.record.id for decided in shown if decided.record.borrowed]
    stored = store.known(borrowing) if borrowing and store and store.exists() else {}
    return DecidedItems(len(found), [_item(decided, stored) for decided in shown])


def _item(decided: Decided, stored: Mapping[str, StoredCve]) -> DecidedItem:
    record, queued = decided.record, decided.queued
    own_text = record.borrowed and record.id in stored and stored[record.id].record.description
    row = _row(record, own_text or decided.description)
    can_reopen = bool(queued and not queued.waiting)
    return DecidedItem(decided.key, row, annotated(decided.history), decided.dismissed, can_reopen)


def _row(record: Vulnerability, description: str) -> Row:
    """The record as a row. `description` is the text that it maps with: for a bulletin's CVE, its own."""
    name = None if record.anonymous else record.id
    return Row(name, description, list(record.cwe), record.cvss, list(record.capec), list(record.aliases))
