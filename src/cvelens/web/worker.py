"""The process that maps one large request.

A thread would hold the interpreter lock against small requests. A process also gives its memory back,
and can be stopped when its client has left. It shares a private folder with the server: the job and the
inputs go in, and the reply or a refusal comes out.

Standard input is a pipe from the server. One byte on it says that the folder is ready. It closes however
the server ends, and then the worker removes the folder and stops.
"""

import os
import shutil
import sys
import tempfile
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


def _main(folder: Path) -> int:
    if sys.platform != "win32":
        os.nice(10)
    # A writer's scratch files then go with the folder, even if this process is killed.
    tempfile.tempdir = str(folder)
    if not os.read(sys.stdin.fileno(), 1):
        _end_with_the_server(folder)
    Thread(target=_end_with_the_server, args=[folder], daemon=True).start()
    return _run(folder)


def _run(folder: Path) -> int:
    job = msgspec.json.decode((folder / JOB).read_bytes(), type=Job)
    try:
        with ExitStack() as stack, (folder / OUTPUT).open("wb") as out:
            paths = sorted(folder.glob(f"{INPUTS}/*"), key=lambda path: int(path.name))
            files = [stack.enter_context(path.open("rb")) for path in paths]
            headers = job.run(job.rows(files), files, Resources(job.models, Store(job.home)), out)
    except CvelensError as error:
        (folder / REFUSAL).write_text(str(error), "utf-8", "replace")
        return EXIT_BAD_STORE if isinstance(error, StoreError) else EXIT_BAD_INPUT
    (folder / HEADERS).write_bytes(msgspec.json.encode(headers))
    return 0


def _end_with_the_server(folder: Path) -> None:
    """Wait for the server's pipe to close, then remove the folder and end the process."""
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


if __name__ == "__main__":
    sys.exit(_main(Path(sys.argv[1])))
