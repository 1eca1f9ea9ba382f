"""Access control and size limits for every request."""

import hmac
import re
from dataclasses import dataclass
from ipaddress import ip_address

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cvelens.writers import html

MAX_OTHER_BODY_MB = 16
_BULK_PATHS = ("/v1/map", "/v1/upload", "/v1/export")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^:\[\]]+))(?::\d+)?")


def is_loopback(host: str) -> bool:
    """Whether the host is `localhost` or a loopback address. Other names are not resolved: DNS can rebind."""
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


@dataclass
class Guard:
    """Middleware that checks each request's origin, token and size, and adds security headers.

    The token is a header and not a cookie, so a browser never sends it on another site's behalf.
    """

    app: ASGIApp
    token: str | None
    max_upload_mb: int

    def __post_init__(self) -> None:
        # The workbench parses HTML reports, whose style sheet is inline.
        styles = f"'self' {html.digest(html.asset('report.css'))}"
        self._headers = {
            "Content-Security-Policy": f"default-src 'none'; script-src 'self'; style-src {styles}; "
            "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
            "Cross-Origin-Resource-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._headers)
            await send(message)

        headers, path = Headers(scope=scope), scope["path"]
        limit_mb = self.max_upload_mb if path in _BULK_PATHS else MAX_OTHER_BODY_MB
        trusted = scope.setdefault("state", {})["trusted"] = self._has_token(headers)
        try:
            self._check_site(headers, path)
            if path.startswith("/v1/") and not trusted:
                advice = "send the server's token as `Authorization: Bearer TOKEN`"
                raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})
            _check_size(int(headers.get("content-length", 0)), limit_mb)
        except HTTPException as refusal:
            reply = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            await reply(scope, receive, send_with_headers)
        else:
            await self.app(scope, _limited(receive, limit_mb), send_with_headers)

    def _has_token(self, headers: Headers) -> bool:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        return self.token is None or (
            scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), self.token.encode())
        )

    def _check_site(self, headers: Headers, path: str) -> None:
        host = headers.get("host", "").lower()
        name = _HOST.fullmatch(host)
        if self.token is None and not (name and is_loopback(name[1] or name[2])):
            raise HTTPException(
                403, "without a token, this server answers only to localhost and its addresses"
            )
        if headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
            raise HTTPException(403, "requests from other web sites are refused")
        # Another site may link to the workbench, and do no more.
        if path != "/" and headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
            raise HTTPException(403, "requests from other web sites are refused")


def _check_size(size: int, limit_mb: int) -> None:
    if size > limit_mb * 1_000_000:
        raise HTTPException(413, f"the request is over the limit of {limit_mb:,} MB")


def _limited(receive: Receive, limit_mb: int) -> Receive:
    """A chunked body states no length, so it is counted as it comes."""
    size = 0

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        _check_size(size, limit_mb)
        return message

    return counting
