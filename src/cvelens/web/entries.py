"""Routes for the entries of CWE, CAPEC and ATT&CK."""

from enum import StrEnum
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response

from cvelens.analyzer.analyzer import Analyzer
from cvelens.domain.errors import CvelensError
from cvelens.knowledge import Entry, Kind, lookup
from cvelens.knowledge.pages import Page
from cvelens.store.database import StoreError
from cvelens.web.schema import content, reply


class Among(StrEnum):
    """The part of the catalogues to search."""

    ALL = "all"
    WEAKNESSES = "weaknesses"
    TECHNIQUES = "techniques"
    ANSWERS = "answers"


_KINDS = {
    Among.ALL: list(Kind),
    Among.WEAKNESSES: [Kind.WEAKNESS],
    Among.TECHNIQUES: [Kind.TECHNIQUE, Kind.SUBTECHNIQUE],
    Among.ANSWERS: [Kind.WEAKNESS, Kind.TECHNIQUE, Kind.SUBTECHNIQUE],
}


def entry_routes(analyzer: Analyzer) -> APIRouter:
    router = APIRouter(tags=["catalogues"])

    @router.get("/entries", responses={200: content(list[Entry])})
    def search(
        q: Annotated[str, Query(max_length=200, description="An id, a name, an abbreviation or a term.")],
        among: Among = Among.ALL,
    ) -> Response:
        """Find entries of CWE, CAPEC and ATT&CK."""
        return reply(lookup.search(analyzer.models.knowledge, q, _KINDS[among]))

    @router.get("/entries/{id}", responses={200: content(Page)})
    def entry(id: str) -> Response:
        """An entry with its links. A revoked id gives its successor."""
        try:
            return reply(analyzer.show(id))
        except StoreError:
            raise
        except CvelensError as error:
            raise HTTPException(404, str(error)) from error

    return router
