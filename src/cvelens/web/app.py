"""The application: its routes, its pages, and how errors become replies."""

from importlib.resources import files
from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.requests import ClientDisconnect

from cvelens.analyzer.analyzer import Analyzer
from cvelens.domain.errors import CvelensError, OptionError
from cvelens.domain.vulnerability import Vulnerability
from cvelens.store import Store
from cvelens.store.database import StoreError
from cvelens.store.decisions import Decisions
from cvelens.text.display import MITRE_NOTICE, one_line
from cvelens.version import __version__
from cvelens.web.entries import entry_routes
from cvelens.web.guard import Guard
from cvelens.web.mapping import mapping_routes
from cvelens.web.reviewing import review_routes
from cvelens.web.schema import Health, Problem, components, content, refuse_unknown, reply
from cvelens.web.viewing import view_routes
from cvelens.writers import html

_SCRIPTS = (
    *("widgets.js", "client.js"),
    *("picker.js", "decisions.js", "block.js", "hierarchy.js", "result.js", "describe.js"),
    *("folders.js", "kept.js", "scan.js"),
    *("worklist.js", "review.js", "decided.js"),
    "workbench.js",
)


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
    decisions = Decisions(store)
    for router in (
        entry_routes(analyzer),
        view_routes(analyzer, decisions),
        review_routes(analyzer, decisions),
    ):
        app.include_router(router, prefix="/v1", dependencies=[Depends(refuse_unknown)])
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


async def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        causes = (f"{'.'.join(map(str, found['loc'][1:2]))}: {found['msg']}" for found in error.errors()[:5])
        return reply(Problem(one_line("; ".join(causes))), 422)
    status = 422 if isinstance(error, OptionError) else 503 if isinstance(error, StoreError) else 400
    return reply(Problem(one_line(str(error))), status)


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
