"""The application: its routes, its pages, and how errors become replies."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.requests import ClientDisconnect

from cvelens.analyzer.analyzer import Analyzer
from cvelens.domain.errors import CvelensError, OptionError
from cvelens.domain.vulnerability import Vulnerability
from cvelens.knowledge import Entry
from cvelens.knowledge.lookup import find_by_name, parse_id, suggest
from cvelens.knowledge.pages import Page
from cvelens.store import Store
from cvelens.store.database import StoreError
from cvelens.store.decisions import Decisions
from cvelens.text.display import MITRE_NOTICE, one_line
from cvelens.version import __version__
from cvelens.web.guard import Guard
from cvelens.web.mapping import mapping_routes
from cvelens.web.reviewing import review_routes
from cvelens.web.schema import Health, Problem, components, content, reply
from cvelens.writers import html

_SCRIPTS = ("client.js", "hierarchy.js", "result.js", "describe.js", "scan.js", "review.js", "workbench.js")


def create_app(models: Path, store: Store, *, token: str | None, max_upload_mb: int) -> FastAPI:
    analyzer = Analyzer(models=models, store=store)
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
    app.include_router(mapping_routes(analyzer.resources, store), prefix="/v1")
    for router in (_entry_routes(analyzer), review_routes(analyzer, Decisions(store))):
        app.include_router(router, prefix="/v1", dependencies=[Depends(_refuse_unknown_parameters)])
    _add_workbench(app)
    # This also loads the models, so that the first request is as quick as the rest.
    versions = next(analyzer.stream([Vulnerability.of(description="A buffer overflow.")])).versions

    @app.get("/healthz", responses={200: content(Health)})
    async def health(request: Request) -> Response:
        """Needs no token, but gives the versions of the models and catalogues only with it."""
        return reply(Health("ok", versions if request.state.trusted else {}))

    description = app.openapi()
    description.setdefault("components", {}).setdefault("schemas", {}).update(components())
    description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    description["security"] = [{"token": []}] if token else []
    return app


async def _refuse_unknown_parameters(request: Request) -> None:
    known = {parameter.alias for parameter in request.scope["route"].dependant.query_params}
    for name in request.query_params:
        if name not in known:
            raise OptionError(name[:80], "no such parameter")
        if len(request.query_params.getlist(name)) > 1:
            raise OptionError(name, "is given more than once")


async def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        causes = (f"{'.'.join(map(str, found['loc'][1:2]))}: {found['msg']}" for found in error.errors()[:5])
        return reply(Problem(one_line("; ".join(causes))), 422)
    status = 422 if isinstance(error, OptionError) else 503 if isinstance(error, StoreError) else 400
    return reply(Problem(one_line(str(error))), status)


def _entry_routes(analyzer: Analyzer) -> APIRouter:
    router, knowledge = APIRouter(tags=["catalogues"]), analyzer.models.knowledge

    @router.get("/entries", responses={200: content(list[Entry])})
    def search(
        q: Annotated[str, Query(max_length=200, description="An id, a name or a near miss.")],
    ) -> Response:
        """Find entries of CWE, CAPEC and ATT&CK."""
        exact = knowledge.get(knowledge.current(parse_id(q) or ""))
        return reply(
            [exact] if exact else list(dict.fromkeys((*find_by_name(knowledge, q), *suggest(knowledge, q))))
        )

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
