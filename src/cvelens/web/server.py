"""Starting the server. It listens on loopback, or on any address if it has a token."""

import re
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn
from threadpoolctl import threadpool_limits

from cvelens.domain.errors import CvelensError
from cvelens.store import Store
from cvelens.web.app import create_app
from cvelens.web.guard import is_loopback

_TOKEN = re.compile(r"[!-~]{16,}")
_MAKE_ONE = "`openssl rand -hex 24` makes one"
_SHUTDOWN_SECONDS = 5


def check_access(host: str, token: str | None) -> None:
    if token is None and not is_loopback(host):
        raise CvelensError(f"others could reach {host!r}, so it needs a token in CVELENS_TOKEN; {_MAKE_ONE}")
    if token is not None and not _TOKEN.fullmatch(token):
        raise CvelensError(f"CVELENS_TOKEN must be 16 or more ASCII characters without spaces; {_MAKE_ONE}")


def serve(
    host: str,
    port: int,
    *,
    token: str | None,
    models: Path,
    max_upload_mb: int,
    announce: Callable[[str], None],
) -> None:
    """Serve until interrupted. `announce` is told the address once connections are accepted."""
    check_access(host, token)
    app = create_app(models, Store(), token=token, max_upload_mb=max_upload_mb)
    # No access log: even an address can hold a search or the id of a flaw under embargo.
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        server_header=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    with _listen(host, port) as listener, threadpool_limits(1, "blas"):
        announce(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        raise CvelensError(f"cannot listen on {host}, port {port}: {error}") from error
    # Connections inherit this. Without it, each reply waits 40 ms between its headers and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
