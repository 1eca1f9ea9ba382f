"""What every HTTP request needs: a client, limits on the reply, and retries of errors that may pass.

httpx is imported in each function, because most runs make no request and should not wait for it to load.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import httpx


LONGEST_WAIT_SECONDS = 120
# 520 to 524 are Cloudflare's, for a server behind it that is down or slow.
TRANSIENT_STATUSES = frozenset({408, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524})


class RequestError(Exception):
    """A request that failed. The caller adds the address before a user sees the message."""

    def __init__(self, cause: str, status: int | None = None) -> None:
        super().__init__(cause)
        self.status = status


class TransientError(RequestError):
    """A failure that may pass. `retry_after` is how many seconds the server asked us to wait."""

    def __init__(self, cause: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(cause, status)
        self.retry_after = retry_after


class UnreachableError(TransientError):
    """No connection could be made. It is retried only once, so that an offline machine is told soon."""


def with_retries[Value](
    attempt: Callable[[], Value],
    waits: Sequence[float],
    pause: Callable[[TransientError, float], None] = lambda error, seconds: time.sleep(seconds),
    progress: Callable[[], int] = lambda: 0,
) -> Value:
    """Return what `attempt` returns, calling it again after each of `waits` while its errors are transient.

    `pause` does the waiting. `progress` tells how far the work has come, such as the bytes of a download:
    an attempt that fails further on than any before it starts the waits anew.
    """
    failures, furthest = 0, progress()
    while True:
        try:
            return attempt()
        except TransientError as error:
            if progress() > furthest:
                failures, furthest = 0, progress()
            allowed_waits = waits[:1] if isinstance(error, UnreachableError) else waits
            if failures >= len(allowed_waits) or error.retry_after > LONGEST_WAIT_SECONDS:
                raise
            pause(error, max(waits[failures], error.retry_after))
            failures += 1


def open_client(timeout: float, headers: Mapping[str, str] | None = None) -> httpx.Client:
    """A client that gives up after `timeout` seconds of silence. Proxies come from the environment."""
    import httpx

    try:
        return httpx.Client(
            headers={"User-Agent": "cvelens", **(headers or {})},
            timeout=httpx.Timeout(timeout, connect=timeout / 2),
        )
    except (ValueError, ImportError, OSError, httpx.InvalidURL) as error:
        # The error's own text can hold the proxy's password.
        advice = "check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE"
        raise RequestError(f"cannot set up connections ({type(error).__name__}); {advice}") from error


@contextmanager
def as_request_error(timeout: float) -> Iterator[None]:
    """Turn httpx's exceptions into RequestError, transient where another try could succeed."""
    import httpx

    try:
        yield
    except (httpx.UnsupportedProtocol, httpx.InvalidURL, UnicodeError) as error:
        raise RequestError("not an http or https address") from error
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
        raise UnreachableError(f"cannot connect ({error})") from error
    except httpx.TimeoutException as error:
        raise TransientError(f"no answer in {timeout:g} s") from error
    except httpx.HTTPError as error:
        raise TransientError(f"the reply was cut short ({error})") from error


def status_error(
    response: httpx.Response, reason: str, transient: frozenset[int] = TRANSIENT_STATUSES
) -> RequestError:
    """The error for a reply with an unwanted status, which the server explained with `reason`."""
    cause = f"HTTP {response.status_code} {reason}"
    if response.status_code not in transient:
        return RequestError(cause, response.status_code)
    seconds = response.headers.get("Retry-After", "")
    return TransientError(cause, response.status_code, float(seconds) if seconds.isdecimal() else 0)


def read_body(response: httpx.Response, max_bytes: int, max_seconds: float) -> bytes:
    """The whole body of a streamed reply, unless it is too large or trickles in for too long."""
    body, deadline = bytearray(), time.monotonic() + max_seconds
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > max_bytes:
            raise RequestError(f"the reply is over {max_bytes >> 20} MiB")
        if time.monotonic() > deadline:
            raise TransientError("the reply is too slow")
    return bytes(body)
