"""Calling a function in other processes, since threads share one interpreter lock.

`multiprocessing` would need semaphores, which some containers lack, and its workers outlive a parent that
is killed. These end when their standard input closes. Run as a module, this file is one of them.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Self, cast

# Each process has a core, so threads inside BLAS would only compete.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")


class Processes[Given, Done]:
    """Stands in for `work` within a `with` block. Each call waits for an idle process, and runs there.

    `rebuild` is pickled, and makes the same function in each process. Where one fails, its calls run
    here instead, so that an error is raised as it would have been and no work is lost.
    """

    def __init__(
        self, work: Callable[[Given], Done], rebuild: Callable[[], Callable[[Given], Done]], count: int
    ) -> None:
        self._work, self._all = work, [_Process(rebuild) for _ in range(count)]
        self._idle = SimpleQueue[_Process]()
        for process in self._all:
            self._idle.put(process)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._all:
            process.stop()

    def __call__(self, given: Given) -> Done:
        process = self._idle.get()
        try:
            return cast(Done, process.call(given))
        except OSError, EOFError, pickle.UnpicklingError:
            process.stop()
            return self._work(given)
        finally:
            self._idle.put(process)


class _Process:
    """It starts with its first call."""

    def __init__(self, rebuild: object) -> None:
        self._rebuild = rebuild
        self._running: subprocess.Popen[bytes] | None = None
        self._stopped = False

    def call(self, given: object) -> object:
        if self._stopped:
            raise BrokenPipeError
        messages = [given] if self._running else [self._rebuild, given]
        self._running = running = self._running or _start()
        assert running.stdin and running.stdout
        running.stdin.writelines(map(pickle.dumps, messages))
        running.stdin.flush()
        return pickle.load(running.stdout)

    def stop(self) -> None:
        self._stopped = True
        if self._running:
            with suppress(OSError), self._running:
                self._running.kill()


def _start() -> subprocess.Popen[bytes]:
    # With this process's path and no other, it imports the same modules.
    environment = os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment,
    )


def _serve() -> None:
    gc.set_threshold(200_000)
    calls, replies = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr
    work = pickle.load(calls)()
    while True:
        replies.write(pickle.dumps(work(pickle.load(calls))))
        replies.flush()


if __name__ == "__main__":
    with suppress(EOFError):
        _serve()
