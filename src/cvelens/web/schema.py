"""JSON in and out, and its OpenAPI schemas: FastAPI knows Pydantic's types, and ours are msgspec's."""

from typing import Any

import msgspec
from fastapi import Request, Response

from cvelens.domain.decision import Decision, Subject
from cvelens.domain.errors import InputError
from cvelens.domain.incomplete import Incomplete
from cvelens.domain.report import Catalogue, Result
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
    withdrawable: bool


class Viewed(msgspec.Struct):
    """One result as the workbench shows it."""

    row: Row
    """What `POST /v1/map` maps to the same result."""
    result: Result
    view: ResultView
    catalogue: Catalogue
    incomplete: list[Incomplete]
    history: list[PastDecision]
    """The decisions on it, oldest first."""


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


class Imported(msgspec.Struct):
    added: int


def components() -> dict[str, Any]:
    types = (Row, TypedRow, Viewed, Problem, Health, Queue, Imported, Decision, Subject, Page, Entry)
    return msgspec.json.schema_components(types, ref_template=_REFERENCE)[1]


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


async def body_of[Body](request: Request, kind: type[Body]) -> Body:
    try:
        return msgspec.json.decode(await request.body(), type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError("request", str(error)[:300]) from error
