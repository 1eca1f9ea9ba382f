"""GET requests and resumable downloads, for publishers that throttle, fail and cut replies short."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import httpx
import msgspec

from cvelens import network
from cvelens.domain.errors import CvelensError
from cvelens.network import RequestError, TransientError
from cvelens.store.database import as_store_error
from cvelens.store.services import redacted
from cvelens.store.unpack import MAX_FILE_BYTES
from cvelens.store.updating import UpdateLog

# Together they outlast the 30 seconds over which NVD counts requests.
WAITS = (1.0, 2.0, 4.0, 8.0, 16.0)
_MAX_REPLY_BYTES = 1 << 28


class ServiceError(CvelensError):
    """A service that cannot be reached, or that answers with an error. `status` is its HTTP status."""

    def __init__(self, address: str, cause: str, status: int | None = None) -> None:
        super().__init__(f"{redacted(address)}: {cause}")
        self.status = status


@dataclass(frozen=True)
class Client:
    """Retries a transient failure after each of `waits`, in seconds. Make one with `Client.open`."""

    http: httpx.Client
    log: UpdateLog
    timeout: float
    waits: tuple[float, ...]
    sleep: Callable[[float], None]
    # NVD answers 403 when it throttles.
    transient_statuses: frozenset[int] = network.TRANSIENT_STATUSES | {403}

    @classmethod
    @contextmanager
    def open(
        cls,
        log: UpdateLog,
        waits: tuple[float, ...] = WAITS,
        timeout: float = 60,
        sleep: Callable[[float], None] = time.sleep,
    ) -> Iterator[Self]:
        """`timeout` is the longest silence that it waits through. `log` hears of retries and progress."""
        try:
            http = network.open_client(timeout)
        except RequestError as error:
            raise CvelensError(str(error)) from error
        with http:
            yield cls(http, log, timeout, waits, sleep)

    def also_retrying(self, status: int) -> Self:
        """A client on the same connections, for a service where `status` is transient too."""
        return replace(self, transient_statuses=self.transient_statuses | {status})

    def retrying_once(self) -> Self:
        """A client on the same connections, for a file that can also be had elsewhere."""
        return replace(self, waits=self.waits[:1])

    def get[Reply](
        self,
        address: str,
        decode: Callable[[bytes], Reply],
        query: Mapping[str, str | int] | None = None,
        secret_headers: Mapping[str, str] | None = None,
    ) -> Reply:
        """Fetch a short reply and `decode` it. A reply that does not decode is fetched again.

        With `secret_headers`, redirects are not followed, so that no other host is sent them.
        """

        def attempt() -> Reply:
            with self._stream(address, secret_headers or {}, query, follow=not secret_headers) as response:
                body = network.read_body(response, _MAX_REPLY_BYTES, 2 * self.timeout)
            try:
                return decode(body)
            except (ValueError, RecursionError, msgspec.DecodeError) as error:
                raise TransientError(f"the reply is cut short or of another kind ({error})") from error

        return self._with_retries(address, attempt)

    def download(self, address: str, target: Path, known_tag: str | None = None) -> str | None:
        """Fetch a file to `target`, resuming from whatever an earlier try left there.

        Returns the tag (ETag or Last-Modified) of this version of the file, or None if the server's file
        is still the one with `known_tag`.
        """
        tag_file = target.with_suffix(".tag")

        def size() -> int:
            return target.stat().st_size if target.is_file() else 0

        def attempt() -> str | None:
            # A range counts the bytes as they are sent, so the server must not compress them.
            headers = {"Accept-Encoding": "identity"}
            tag = tag_file.read_text("latin-1") if tag_file.is_file() else ""
            if size() and tag:
                headers |= {"Range": f"bytes={size()}-", "If-Range": tag}
            elif known_tag:
                headers["If-None-Match" if known_tag.startswith('"') else "If-Modified-Since"] = known_tag
            with self._stream(address, headers, expected=(200, 206, 304, 416)) as response:
                if response.status_code == 304:
                    return None
                if response.status_code == 200:
                    target.write_bytes(b"")
                    tag_file.write_text(tag := _tag(response), "latin-1")
                elif not response.headers.get("Content-Range", "").startswith(f"bytes {size()}-"):
                    target.unlink(missing_ok=True)
                    raise TransientError("the server cannot resume the download")
                self._append(response, target)
            return tag

        with as_store_error(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            return self._with_retries(address, attempt, size)

    def _append(self, response: httpx.Response, target: Path) -> None:
        length = int(response.headers.get("Content-Length", "0").partition(",")[0])
        with target.open("ab") as file, self.log.progress(target.stem, length or None) as advance:
            for chunk in response.iter_raw():
                advance(file.write(chunk))
                if max(length, file.tell()) > MAX_FILE_BYTES:
                    file.truncate(0)
                    raise RequestError(f"the file is over the limit of {MAX_FILE_BYTES >> 30} GiB")

    def _with_retries[Reply](
        self, address: str, attempt: Callable[[], Reply], progress: Callable[[], int] = lambda: 0
    ) -> Reply:
        def pause(error: TransientError, seconds: float) -> None:
            self.log.say(f"{redacted(address)}: {error}; trying again in {seconds:g} s")
            self.sleep(seconds)

        try:
            return network.with_retries(attempt, self.waits, pause, progress)
        except RequestError as error:
            raise ServiceError(address, str(error), error.status) from error

    @contextmanager
    def _stream(
        self,
        address: str,
        headers: Mapping[str, str],
        query: Mapping[str, str | int] | None = None,
        follow: bool = True,
        expected: tuple[int, ...] = (200,),
    ) -> Iterator[httpx.Response]:
        with (
            network.as_request_error(self.timeout),
            self.http.stream(
                "GET", address, params=query, headers=headers, follow_redirects=follow
            ) as response,
        ):
            if response.status_code not in expected:
                # NVD gives its reason in a `message` header.
                reason = response.headers.get("message") or response.reason_phrase
                raise network.status_error(response, reason, self.transient_statuses)
            yield response


def _tag(response: httpx.Response) -> str:
    """The strong ETag, or else the date: HTTP does not let a weak ETag resume a download."""
    etag = str(response.headers.get("ETag", ""))
    tag = etag if etag.startswith('"') else str(response.headers.get("Last-Modified", ""))
    return tag if tag.isascii() else ""
