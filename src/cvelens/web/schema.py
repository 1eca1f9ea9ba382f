"""JSON in and out, and its OpenAPI schemas: FastAPI knows Pydantic's types, and ours are msgspec's."""

from datetime import datetime
from typing import Annotated, Any

import msgspec
from fastapi import Request, Response
from msgspec import Meta

from cvelens.domain.decision import Decision, Subject
from cvelens.domain.errors import InputError, OptionError
from cvelens.domain.incomplete import Incomplete
from cvelens.domain.report import Catalogue, Result, Weakness
from cvelens.knowledge import Entry
from cvelens.knowledge.pages import Page
from cvelens.writers.result_view import ResultView

JSON, JSONL = "application/json", "application/x-ndjson"
_REFERENCE = "#/components/schemas/{name}"


class Row(msgspec.Struct):
    """Any field may be missing, and the other columns that `cvelens map` knows are read too."""

    id: str | None = None
    description: str | None = None
    cwe: str | list[str] | None = None
    cvss: str | None = None
    capec: str | list[str] | None = None
    aliases: str | list[str] | None = None


class TypedRow(Row):
    text: str | None = None
    """An id or a description, whichever it turns out to be."""


class PastDecision(msgspec.Struct):
    decision: Decision
    in_force: bool
    """It accepts, rejects or replaces, and has been neither undone nor withdrawn."""
    taken_back: bool
    undoable: bool
    """It is the last decision on the vulnerability that has not been undone."""


class Choices(msgspec.Struct):
    """What may go into a CVE record block, besides the result's techniques."""

    weaknesses: list[Weakness]
    proposed: list[str]
    """The ids of the weaknesses and techniques to start from."""


class BlockRequest(msgspec.Struct, forbid_unknown_fields=True):
    row: TypedRow
    answers: list[str] | None = None
    """The ids of the weaknesses and techniques to write. By default, those that the view proposes."""
    patterns: bool = True
    """Add the weaknesses' CAPEC patterns, as `impacts`."""
    metrics: bool = False
    """Add the stated or suggested CVSS vector."""


class Viewed(msgspec.Struct):
    """One result as the workbench shows it."""

    row: Row
    """What `POST /v1/map` maps to the same result."""
    result: Result
    subject: Subject
    """What a decision on it takes."""
    view: ResultView
    catalogue: Catalogue
    incomplete: list[Incomplete]
    history: list[PastDecision]
    """The decisions on it, oldest first."""
    choices: Choices
    undescribed: bool
    """The row is a published id, of which neither it nor the store has a description."""


class Problem(msgspec.Struct):
    detail: str


class Health(msgspec.Struct, omit_defaults=True):
    status: str
    versions: dict[str, str] = {}


class Waiting(msgspec.Struct):
    """A result in the queue for review, as it is mapped today."""

    key: str
    row: Row
    """Maps to the same result. Its id and description are those that a decision on it takes."""
    doubt: str | None
    result: Result


class Queue(msgspec.Struct):
    total: int
    items: list[Waiting]
    catalogue: Catalogue
    revision: str
    """Changes whenever the queue or the decisions do."""


class Search(msgspec.Struct, forbid_unknown_fields=True):
    text: Annotated[str, Meta(max_length=200)] = ""
    limit: Annotated[int, Meta(ge=0, le=200)] = 50
    offset: Annotated[int, Meta(ge=0)] = 0


class DecidedItem(msgspec.Struct):
    """A vulnerability that has a decision, or was marked done."""

    key: str
    row: Row
    history: list[PastDecision]
    dismissed: datetime | None
    """When it was marked done."""
    can_reopen: bool
    """It has left the queue, and `PUT /v1/review/{key}` would put it back."""


class DecidedItems(msgspec.Struct):
    total: int
    items: list[DecidedItem]


class Imported(msgspec.Struct):
    added: int


def components() -> dict[str, Any]:
    bodies = (Row, TypedRow, BlockRequest, Search, Decision, Subject)
    replies = (Viewed, Problem, Health, Queue, DecidedItems, Imported, Page, Entry)
    return msgspec.json.schema_components((*bodies, *replies), ref_template=_REFERENCE)[1]


def schema_of(kind: object) -> dict[str, Any]:
    (schema,), _ = msgspec.json.schema_components([kind], ref_template=_REFERENCE)
    return schema


def content(kind: object) -> dict[str, Any]:
    """The description of a JSON body."""
    return {"content": {JSON: {"schema": schema_of(kind)}}}


def takes(body: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, **body}}


def reply(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type=JSON)


async def refuse_unknown(request: Request) -> None:
    """For a route that declares its own parameters: any other is refused, and so is one that is repeated."""
    known = {parameter.alias for parameter in request.scope["route"].dependant.query_params}
    for name in request.query_params:
        if name not in known:
            raise OptionError(name[:80], "no such parameter")
        if len(request.query_params.getlist(name)) > 1:
            raise OptionError(name, "is given more than once")


async def body_of[Body](request: Request, kind: type[Body]) -> Body:
    try:
        return msgspec.json.decode(await request.body(), type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError("request", str(error)[:300]) from error
