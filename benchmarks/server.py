"""Load a server of its own on loopback: one client, one beside a large upload, then many at once.

    python benchmarks/server.py [--seconds 60] [--clients 64] [--upload-rows 50000]

It stops by itself, and exits with 1 if any request failed.
"""

import argparse
import http.client
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

TIMEOUT_SECONDS, UPLOAD_TIMEOUT_SECONDS, ALONE_SECONDS = 30, 300, 5
EXAMPLES = Path(__file__).parent.parent / "examples" / "advisories.jsonl"
TEXTS = [
    row["description"] for row in map(json.loads, EXAMPLES.read_text().splitlines()) if row.get("description")
]

Timings = list[float | None]
"""Seconds for each request, or None for a failure."""


@contextmanager
def server(home: str) -> Iterator[tuple[int, int]]:
    """Its port and its process id."""
    command = [sys.executable, "-m", "cvelens", "serve", "--port", "0"]
    environment = os.environ | {"CVELENS_HOME": home, "CVELENS_TOKEN": ""}
    process = subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)
    try:
        greeting = process.stderr.readline()
        if not (address := re.search(r"127\.0\.0\.1:(\d+)", greeting)):
            sys.exit(greeting)
        yield int(address[1]), process.pid
    finally:
        process.terminate()
        print(process.communicate()[1], end="", file=sys.stderr)


def invented() -> Iterator[str]:
    while True:
        yield f"{random.choice(TEXTS)} It affects version {random.randrange(10**6)}."


def client(port: int, going: Callable[[], bool], texts: Iterator[str] | None = None) -> Timings:
    """One description a request, with evidence, over one connection."""
    timings: Timings = []
    texts = texts or invented()
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_SECONDS)) as connection:
        while going():
            body, start = json.dumps([{"description": next(texts)}]).encode(), time.perf_counter()
            try:
                connection.request("POST", "/v1/map", body, {"Content-Type": "application/json"})
                reply = connection.getresponse()
                answered = b'"weaknesses":[{' in reply.read() and reply.status == 200
            except OSError, http.client.HTTPException:
                connection.close()
                answered = False
            timings.append(time.perf_counter() - start if answered else None)
    return timings


def upload(port: int, lines: list[str]) -> bool:
    part = 'Content-Disposition: form-data; name="file"; filename="large.jsonl"'
    body = "\r\n".join(("--boundary", part, "", "\n".join(lines), "--boundary--", "")).encode()
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=UPLOAD_TIMEOUT_SECONDS)) as connection:
        headers = {"Content-Type": "multipart/form-data; boundary=boundary"}
        connection.request("POST", "/v1/upload?format=jsonl", body, headers)
        reply = connection.getresponse()
        return reply.status == 200 and sum(1 for _ in reply) == len(lines)


def during(seconds: float) -> Callable[[], bool]:
    end = time.monotonic() + seconds
    return lambda: time.monotonic() < end


def report(name: str, timings: Timings) -> int:
    times = sorted(1000 * seconds for seconds in timings if seconds is not None) or [float("nan")]
    errors = timings.count(None)
    print(
        f"{name:30} {len(timings):7,} requests, {errors} errors; median {statistics.median(times):.1f} ms, "
        f"99th percentile {times[int(0.99 * len(times))]:.1f} ms, slowest {times[-1]:.1f} ms"
    )
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--upload-rows", type=int, default=50_000)
    options = parser.parse_args()
    lines = [json.dumps({"description": text}) for text in islice(invented(), options.upload_rows)]
    with (
        tempfile.TemporaryDirectory() as home,
        server(home) as (port, _),
        ThreadPoolExecutor(options.clients + 1) as pool,
    ):
        errors = report("one client", client(port, during(min(options.seconds, ALONE_SECONDS))))

        start, large = time.perf_counter(), pool.submit(upload, port, lines)
        errors += report("one client, during an upload", client(port, lambda: not large.done()))
        errors += not large.result()
        outcome = "took" if large.result() else "FAILED after"
        print(f"the upload of {len(lines):,} rows {outcome} {time.perf_counter() - start:.1f} s")

        going = during(options.seconds)
        crowd = [pool.submit(client, port, going) for _ in range(options.clients)]
        timings = [timing for one in crowd for timing in one.result()]
        errors += report(f"{options.clients} clients for {options.seconds:g} s", timings)
    sys.exit(bool(errors))


if __name__ == "__main__":
    main()
