"""Large inputs are mapped by a process of their own.

A thread would hold the interpreter lock against small requests. A process also gives its memory back,
and can be stopped when its client has left. It shares a private folder with the server: the job and the
inputs go in, and the reply or a refusal comes out.
"""

import os
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path
from threading import Thread

import msgspec

from cvelens.analyzer.resources import Resources
from cvelens.domain.errors import CvelensError
from cvelens.store import Store
from cvelens.store.database import StoreError
from cvelens.web.jobs import Job

JOB, INPUTS, OUTPUT, HEADERS, REFUSAL = "job", "inputs", "output", "headers", "refusal"
EXIT_BAD_INPUT, EXIT_BAD_STORE = 2, 3


def _run(folder: Path) -> int:
    job = msgspec.json.decode((folder / JOB).read_bytes(), type=Job)
    try:
        with ExitStack() as stack, (folder / OUTPUT).open("wb") as out:
            paths = sorted((folder / INPUTS).iterdir(), key=lambda path: int(path.name))
            files = [stack.enter_context(path.open("rb")) for path in paths]
            headers = job.run(job.rows(files), files, Resources(job.models, Store(job.home)), out)
    except CvelensError as error:
        (folder / REFUSAL).write_text(str(error), "utf-8", "replace")
        return EXIT_BAD_STORE if isinstance(error, StoreError) else EXIT_BAD_INPUT
    (folder / HEADERS).write_bytes(msgspec.json.encode(headers))
    return 0


def _end_with_the_server(folder: Path) -> None:
    """Standard input is a pipe from the server, which closes however the server ends."""
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


if __name__ == "__main__":
    if sys.platform != "win32":
        os.nice(10)
    Thread(target=_end_with_the_server, args=[Path(sys.argv[1])], daemon=True).start()
    sys.exit(_run(Path(sys.argv[1])))
