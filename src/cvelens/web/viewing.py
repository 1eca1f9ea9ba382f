"""Routes for one result as an analyst works on it: its view, and its block for a CVE record."""

from collections.abc import Sequence

import msgspec
from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from cvelens.analyzer.analyzer import Analyzer
from cvelens.analyzer.record_block import candidates, chosen_block, proposed
from cvelens.domain.decision import Action, Decision, Subject, subject_keys
from cvelens.domain.errors import InputError
from cvelens.domain.ids import public_id
from cvelens.domain.options import Scope
from cvelens.domain.report import Report, Status
from cvelens.domain.vulnerability import Vulnerability
from cvelens.readers.rows import read_row
from cvelens.store.decisions import Decisions
from cvelens.store.standing import in_force
from cvelens.store.undoing import not_undone
from cvelens.web.schema import (
    BlockRequest,
    Choices,
    PastDecision,
    Row,
    TypedRow,
    Viewed,
    body_of,
    content,
    reply,
    takes,
)
from cvelens.writers.result_view import own_id, view_of


def view_routes(analyzer: Analyzer, decisions: Decisions) -> APIRouter:
    router = APIRouter(tags=["review"])

    @router.post("/view", responses={200: content(Viewed)}, openapi_extra=takes(content(TypedRow)))
    async def view(request: Request, scope: Scope = analyzer.options.scope) -> Response:
        """Map one row, and add what the workbench needs to show it."""
        typed = await body_of(request, TypedRow)
        return reply(await run_in_threadpool(_viewed, analyzer, decisions, typed, scope))

    @router.post("/block", responses={200: content(dict)}, openapi_extra=takes(content(BlockRequest)))
    async def block(request: Request, scope: Scope = analyzer.options.scope) -> Response:
        """A CVE record block for one row, with the answers that are chosen, sure or not."""
        wanted = await body_of(request, BlockRequest)
        return reply(await run_in_threadpool(_block, analyzer, wanted, scope))

    return router


def annotated(history: Sequence[Decision]) -> list[PastDecision]:
    """Each decision, given oldest first, with what has become of it."""
    remaining = not_undone(history)
    left, standing = set(remaining), set(in_force(history))

    def is_taken_back(decision: Decision) -> bool:
        if decision.action == Action.UNDO:
            return False
        return decision not in (left if decision.action == Action.WITHDRAW else standing)

    return [
        PastDecision(decision, decision in standing, is_taken_back(decision), [decision] == remaining[-1:])
        for decision in history
    ]


def _viewed(analyzer: Analyzer, decisions: Decisions, typed: TypedRow, scope: Scope) -> Viewed:
    row, report = _mapped(analyzer, typed, scope)
    result, knowledge = report[0], analyzer.models.knowledge
    # A row without an id is named after its place, unless its text starts with a CVE's id.
    name = result.id if row.id else own_id(result)
    record = Vulnerability(result.id, result.description, aliases=result.aliases, anonymous=not name)
    is_described = result.description or result.status in (Status.REJECTED, Status.INVALID)
    return Viewed(
        row,
        result,
        Subject(id=name, description=result.description),
        view_of(result, report.catalogue),
        report.catalogue,
        report.incomplete,
        annotated(decisions.history(subject_keys(record))),
        Choices(candidates(result, knowledge), proposed(result, knowledge)),
        undescribed=bool(public_id(result.id)) and not is_described,
    )


def _block(analyzer: Analyzer, wanted: BlockRequest, scope: Scope) -> dict[str, object]:
    _, (result,) = _mapped(analyzer, wanted.row, scope)
    ids = proposed(result, analyzer.models.knowledge) if wanted.answers is None else wanted.answers
    return chosen_block(
        result, ids, analyzer.models, with_patterns=wanted.patterns, with_metrics=wanted.metrics
    )


def _mapped(analyzer: Analyzer, typed: TypedRow, scope: Scope) -> tuple[Row, Report]:
    """The row with its `text` put in the right field, and a report with its one result."""
    fields = msgspec.structs.asdict(typed)
    if text := fields.pop("text"):
        fields["id" if public_id(text) else "description"] = text
    report = analyzer.run(read_row(fields, "request", "item", 1), scope=scope).report
    if len(report) != 1:
        raise InputError("request", "the row names several vulnerabilities; use /v1/map")
    return Row(**fields), report
