"""The application: its routes, its pages, and how errors become replies."""

from importlib.resources import files
from typing import Annotated

from fastapi import APIRouter, FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.requests import ClientDisconnect

from cvelens.domain.errors import CvelensError
from cvelens.knowledge import Entry
from cvelens.knowledge.lookup import named, spelled, suggest
from cvelens.knowledge.pages import Page
from cvelens.store.database import StoreError
from cvelens.text.display import MITRE_NOTICE, one_line
from cvelens.version import __version__
from cvelens.web.guard import Guard
from cvelens.web.jobs import Choices, Mapper
from cvelens.web.mapping import mapping_routes
from cvelens.web.reviewing import review_routes
from cvelens.web.schema import Health, Problem, components, content, reply
from cvelens.writers import html

_SCRIPTS = ("client.js", "hierarchy.js", "result.js", "describe.js", "scan.js", "review.js", "workbench.js")


def create_app(mapper: Mapper, *, token: str | None, max_upload_mb: int) -> FastAPI:
    # FastAPI's documentation pages load scripts from other hosts, and its telemetry can export requests.
    app = FastAPI(
        title="cvelens",
        version=__version__,
        summary="Map vulnerabilities to CWE weaknesses and MITRE ATT&CK techniques.",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        generate_unique_id_function=lambda route: route.name,
        responses={"4XX": {"description": "Refused, with the cause.", **content(Problem)}},
    )
    app.add_middleware(Guard, token=token, max_upload_mb=max_upload_mb)
    for error in (CvelensError, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(error, _refusal)
    for router in (mapping_routes(mapper), _entry_routes(mapper), review_routes(mapper)):
        app.include_router(router, prefix="/v1")
    _add_workbench(app)
    # This also loads the models, so that the first request is as quick as the rest.
    versions = mapper.analyzer(Choices()).map(text="A buffer overflow.").versions

    @app.get("/healthz", responses={200: content(Health)})
    async def health(request: Request) -> Response:
        """Needs no token, but gives the versions of the models and catalogues only with it."""
        return reply(Health("ok", versions if request.state.trusted else {}))

    description = app.openapi()
    description.setdefault("components", {}).setdefault("schemas", {}).update(components())
    description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    description["security"] = [{"token": []}] if token else []
    return app


async def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        causes = (f"{'.'.join(map(str, found['loc'][1:2]))}: {found['msg']}" for found in error.errors()[:5])
        return reply(Problem(one_line("; ".join(causes))), 422)
    return reply(Problem(one_line(str(error))), 503 if isinstance(error, StoreError) else 400)


def _entry_routes(mapper: Mapper) -> APIRouter:
    router, knowledge = APIRouter(tags=["catalogues"]), mapper.models.knowledge

    @router.get("/entries", responses={200: content(list[Entry])})
    def search(
        q: Annotated[str, Query(max_length=200, description="An id, a name or a near miss.")],
    ) -> Response:
        """Find entries of CWE, CAPEC and ATT&CK."""
        exact = knowledge.get(knowledge.current(spelled(q) or ""))
        return reply(
            [exact] if exact else list(dict.fromkeys((*named(knowledge, q), *suggest(knowledge, q))))
        )

    @router.get("/entries/{id}", responses={200: content(Page)})
    def entry(id: str) -> Response:
        """An entry with its links. A revoked id gives its successor."""
        try:
            return reply(mapper.analyzer(Choices()).show(id))
        except StoreError:
            raise
        except CvelensError as error:
            raise HTTPException(404, str(error)) from error

    return router


def _add_workbench(app: FastAPI) -> None:
    """The HTML report's styles and views come first, and the workbench builds on them."""

    def own(name: str) -> str:
        return (files("cvelens.web") / "static" / name).read_text("utf-8")

    def add(path: str, media_type: str, *parts: str) -> None:
        whole = "\n".join(parts).encode()
        app.add_route(path, lambda request: Response(whole, media_type=media_type), include_in_schema=False)

    add("/", "text/html", own("index.html").replace("{{ notice }}", MITRE_NOTICE.replace("&", "&amp;")))
    add("/workbench.css", "text/css", html.asset("report.css"), own("workbench.css"))
    add("/workbench.js", "text/javascript", *map(html.asset, html.SCRIPTS), *map(own, _SCRIPTS))
