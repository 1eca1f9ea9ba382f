"""HTTP for services that throttle, fail and cut replies short. Proxies come from the environment."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import httpx
import msgspec

from cvelens.domain.errors import CvelensError
from cvelens.store.database import explained
from cvelens.store.services import shown
from cvelens.store.unpack import MAX_FILE_BYTES
from cvelens.store.updating import Journal

Reply = TypeVar("Reply")

# Together they outlast the 30 seconds over which NVD counts requests.
WAITS = (1.0, 2.0, 4.0, 8.0, 16.0)
_LONGEST_WAIT = 120
_MAX_REPLY_BYTES = 1 << 28
_PASSING = (403, 408, 429, 500, 502, 503, 504)


class ServiceError(CvelensError):
    """A service that cannot be reached, or that answers with something else."""

    def __init__(self, address: str, cause: str, status: int | None = None) -> None:
        super().__init__(f"{shown(address)}: {cause}")
        self.status = status


class _SetbackError(Exception):
    """A failure that may pass."""

    def __init__(self, cause: str, wait: float = 0, tries: int | None = None) -> None:
        super().__init__(cause)
        self.wait, self.tries = wait, tries


class Client:
    """Tries again after each of `waits`, in seconds. `timeout` is the longest silence that it bears."""

    def __init__(
        self,
        journal: Journal,
        waits: tuple[float, ...] = WAITS,
        timeout: float = 60,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self._journal, self._waits, self._timeout, self.sleep = journal, waits, timeout, sleep
        try:
            self._http = httpx.Client(
                headers={"User-Agent": "cvelens"},
                timeout=httpx.Timeout(timeout, connect=timeout / 2),
            )
        except (ValueError, ImportError, OSError, httpx.InvalidURL) as error:
            cause = "check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE"
            raise CvelensError(f"cannot set up connections ({type(error).__name__}); {cause}") from error

    def close(self) -> None:
        self._http.close()

    def get(
        self,
        address: str,
        decode: Callable[[bytes], Reply],
        query: Mapping[str, str | int] | None = None,
        secret: Mapping[str, str] | None = None,
    ) -> Reply:
        """A short reply. One that `decode` refuses counts as cut short. `secret` headers stay at the host."""

        def attempt() -> Reply:
            content, deadline = bytearray(), time.monotonic() + 2 * self._timeout
            with self._stream(address, secret or {}, query, follow=not secret) as response:
                for chunk in response.iter_bytes():
                    content += chunk
                    if len(content) > _MAX_REPLY_BYTES:
                        raise ServiceError(address, f"the reply is over {_MAX_REPLY_BYTES >> 20} MiB")
                    if time.monotonic() > deadline:
                        raise _SetbackError("the reply is too slow")
            try:
                return decode(bytes(content))
            except (ValueError, RecursionError, msgspec.DecodeError) as error:
                raise _SetbackError(f"the reply is cut short or of another kind ({error})") from error

        return self._persist(address, attempt)

    def download(self, address: str, target: Path, unless: str | None = None) -> str | None:
        """Fetch a file, going on from what an earlier try left at `target`.

        Returns the server's tag for this version of the file, or None if it is still the one tagged `unless`.
        """
        tag_file = target.with_suffix(".tag")

        def size() -> int:
            return target.stat().st_size if target.is_file() else 0

        def attempt() -> str | None:
            # Ranges count the bytes as sent, so those must be the file's own.
            headers = {"Accept-Encoding": "identity"}
            tag = tag_file.read_text("latin-1") if tag_file.is_file() else ""
            if size() and tag:
                headers |= {"Range": f"bytes={size()}-", "If-Range": tag}
            elif unless:
                headers["If-None-Match" if unless.startswith('"') else "If-Modified-Since"] = unless
            with self._stream(address, headers, also=(304, 416)) as response:
                if response.status_code == 304:
                    return None
                if response.status_code == 200:
                    target.write_bytes(b"")
                    tag_file.write_text(tag := _tag(response), "latin-1")
                elif not response.headers.get("Content-Range", "").startswith(f"bytes {size()}-"):
                    target.unlink(missing_ok=True)
                    raise _SetbackError("the server cannot go on from where it stopped")
                self._append(response, target, address)
            return tag

        with explained(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            return self._persist(address, attempt, size)

    def _append(self, response: httpx.Response, target: Path, address: str) -> None:
        length = int(response.headers.get("Content-Length", "0").partition(",")[0])
        with target.open("ab") as file, self._journal.progress(target.stem, length or None) as advance:
            for chunk in response.iter_raw():
                advance(file.write(chunk))
                if max(length, file.tell()) > MAX_FILE_BYTES:
                    file.truncate(0)
                    raise ServiceError(address, f"the file is over the limit of {MAX_FILE_BYTES >> 30} GiB")

    def _persist(
        self, address: str, attempt: Callable[[], Reply], gained: Callable[[], int] = lambda: 0
    ) -> Reply:
        """A try that gets further than any before it starts the count of failures anew."""
        failures, furthest = 0, gained()
        while True:
            try:
                return attempt()
            except _SetbackError as setback:
                if gained() > furthest:
                    failures, furthest = 0, gained()
                if failures >= len(self._waits[: setback.tries]) or setback.wait > _LONGEST_WAIT:
                    raise ServiceError(address, str(setback)) from setback
                wait = max(self._waits[failures], setback.wait)
                self._journal.say(f"{shown(address)}: {setback}; trying again in {wait:g} s")
                self.sleep(wait)
                failures += 1

    @contextmanager
    def _stream(
        self,
        address: str,
        headers: Mapping[str, str],
        query: Mapping[str, str | int] | None = None,
        follow: bool = True,
        also: tuple[int, ...] = (),
    ) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(
                "GET", address, params=query, headers=headers, follow_redirects=follow
            ) as response:
                if response.status_code not in (200, 206, *also):
                    raise _refusal(address, response)
                yield response
        except (httpx.UnsupportedProtocol, httpx.InvalidURL, UnicodeError) as error:
            raise ServiceError(address, "not an http or https address") from error
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            # A machine with no way out should learn that soon.
            raise _SetbackError(f"cannot connect ({error})", tries=1) from error
        except httpx.TimeoutException as error:
            raise _SetbackError(f"no answer in {self._timeout:g} s") from error
        except httpx.HTTPError as error:
            raise _SetbackError(f"the reply was cut short ({error})") from error


def _refusal(address: str, response: httpx.Response) -> Exception:
    """NVD gives its reason in a `message` header."""
    cause = f"HTTP {response.status_code} {response.headers.get('message') or response.reason_phrase}"
    if response.status_code not in _PASSING:
        return ServiceError(address, cause, response.status_code)
    asked = response.headers.get("Retry-After", "")
    return _SetbackError(cause, float(asked) if asked.isdecimal() else 0)


def _tag(response: httpx.Response) -> str:
    """A weak ETag cannot vouch for a range."""
    etag = str(response.headers.get("ETag", ""))
    tag = etag if etag.startswith('"') else str(response.headers.get("Last-Modified", ""))
    return tag if tag.isascii() else ""
