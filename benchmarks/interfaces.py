"""One piece of work, timed through the command line, Python or HTTP.

Run as a script, it is the Python program that is timed.
"""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

WARM_UP = "A buffer overflow in the parser lets attackers run code."
_POLL_SECONDS = 0.1


class Job(NamedTuple):
    """`action` is map, show or update. `options` are those of `cvelens map`, by their Python names."""

    action: str
    options: dict[str, Any]
    format: str = "jsonl"


class Cost(NamedTuple):
    seconds: list[float]
    """For each input in turn."""
    megabytes: int


@contextmanager
def peak_memory(pid: int) -> Iterator[list[int]]:
    """Of a process and its children, sampled. The list holds the megabytes once the block ends."""
    import psutil

    peak, done, process = [0], threading.Event(), psutil.Process(pid)

    def watch() -> None:
        while True:
            with suppress(psutil.Error):
                family = [process, *process.children()]
                peak[0] = max(peak[0], sum(member.memory_info().rss for member in family) // 10**6)
            if done.wait(_POLL_SECONDS):
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()


def run_python(*arguments: object, **environment: str) -> tuple[float, int, str]:
    """The seconds, megabytes and output of a whole process."""
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    pipe = subprocess.PIPE
    process = subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, env=os.environ | environment)
    with peak_memory(process.pid) as peak:
        output, errors = process.communicate()
        seconds = time.perf_counter() - start
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed: {errors}")
    return seconds, peak[0], output


def by_command(job: Job, inputs: list[Path], output: Path) -> Cost:
    flags = [
        f"--{'no-' * (value is False)}{name.replace('_', '-')}" + f"={value}" * isinstance(value, str)
        for name, value in job.options.items()
    ]
    runs = []
    for path in inputs[:1] if job.action == "show" else inputs:
        output.unlink(missing_ok=True)
        arguments = {
            "map": lambda path: [path, "-f", job.format, "-o", output, *flags],
            "show": lambda path: path.read_text().split(),
            "update": lambda path: ["--from", path],
        }[job.action](path)
        runs.append(run_python("-m", "cvelens", job.action, *arguments))
    return Cost([seconds for seconds, *_ in runs], runs[-1][1])


def by_python(job: Job, inputs: list[Path], output: Path) -> Cost:
    _, megabytes, printed = run_python(__file__, json.dumps(job), output, *inputs)
    return Cost(json.loads(printed), megabytes)


def by_http(job: Job, inputs: list[Path], server: tuple[int, int]) -> Cost | None:
    """None where the server does not offer the work."""
    import httpx

    if job.action == "update" or any(value in ("v2w", "trace") for value in job.options.values()):
        return None
    (port, pid), seconds = server, []
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}/v1", timeout=3600, trust_env=False)
    with client, peak_memory(pid) as peak:
        for path in inputs:
            start = time.perf_counter()
            if job.action == "show":
                for entry in path.read_text().split():
                    client.get(f"entries/{entry}").raise_for_status()
            else:
                query = {"format": job.format, **job.options}
                with (
                    path.open("rb") as file,
                    client.stream("POST", "upload", params=query, files={"file": file}) as reply,
                ):
                    assert sum(map(len, reply.raise_for_status().iter_raw()))
            seconds.append(time.perf_counter() - start)
    return Cost(seconds, peak[0])


def _in_this_process(job: Job, output: Path, inputs: list[Path]) -> Iterator[float]:
    """With the models loaded, as a long-lived program has them."""
    import cvelens
    from cvelens.store import Store
    from cvelens.store.local import update_from
    from cvelens.store.updating import UpdateLog
    from cvelens.writers import FORMATS

    options = {"explain": FORMATS[job.format].holds_evidence} | job.options
    lines = options.pop("lines", False)
    analyzer = cvelens.Analyzer(**options)
    cvelens.write(analyzer.map(WARM_UP), os.devnull, job.format)
    for path in inputs:
        output.unlink(missing_ok=True)
        start = time.perf_counter()
        if job.action == "update":
            update_from(Store(), path, UpdateLog())
        elif job.action == "show":
            list(map(analyzer.show, path.read_text().split()))
        else:
            report = analyzer.map(path.read_text("utf-8").split("\n") if lines else path)
            cvelens.write(report, output, job.format)
        yield time.perf_counter() - start


if __name__ == "__main__":
    asked, *paths = sys.argv[1:]
    print(list(_in_this_process(Job(*json.loads(asked)), Path(paths[0]), list(map(Path, paths[1:])))))
