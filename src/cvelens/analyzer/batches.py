"""Cutting work into batches, and spreading them over the cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from cvelens.domain.vulnerability import Vulnerability

# Memory grows with the answers asked for and the text behind each, so both limit a batch.
_ANSWERS, _FEWEST_ANSWERS = 5_000, 5
# Threads do better with long arrays, but each process has memory of its own.
_ANSWERS_IN_A_PROCESS = 2_500
_CHARACTERS_A_RECORD = 600
_SLOW_RECORDS = 128
_MAX_WORKERS = 4
# A scan's findings and plan stay in memory beside the batches, and planning keeps the caller's thread busy.
_MAX_WORKERS_FOR_A_SCAN = 1
# With fewer records, a process takes longer to start than it saves.
_WORTH_PROCESSES = 10_000
_MAX_PROCESSES = 3


def processes_for(records: int) -> int:
    """How many processes should share the batches of so many records. With none, threads do."""
    cores = os.process_cpu_count() or 1
    return min(cores, _MAX_PROCESSES) if cores > 1 and records >= _WORTH_PROCESSES else 0


def in_batches[Done](
    work: Callable[[list[Vulnerability]], Done],
    records: Iterable[Vulnerability],
    top: int,
    *,
    slow: bool = False,
    processes: int = 0,
) -> Iterator[Done]:
    """The result of `work` on each batch of `records`, in order. No records make one empty batch.

    `top` is how many answers each record gets. `slow` is for a transformer, which uses the cores by itself:
    its batches run one at a time, and are small so that results keep coming. `processes` is how many others
    `work` hands its batches to.
    """
    answers = max(top, _FEWEST_ANSWERS)
    most_records = (_ANSWERS_IN_A_PROCESS if processes else _ANSWERS) // answers
    most_records = min(most_records, _SLOW_RECORDS) if slow else most_records
    batches = _cut(records, most_records, most_records * _CHARACTERS_A_RECORD)
    opening = list(islice(batches, 2))
    if len(opening) < 2:
        yield work(opening[0] if opening else [])
        return
    if slow:
        yield from map(work, chain(opening, batches))
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    from threadpoolctl import threadpool_limits

    is_scan = all(record.findings for record in opening[0])
    most_workers = _MAX_WORKERS_FOR_A_SCAN if is_scan and not processes else _MAX_WORKERS
    # One more than the cores, since a worker often waits for the interpreter.
    workers = min((os.process_cpu_count() or 1) + 1, most_workers)
    # NumPy releases the interpreter lock, so a thread a batch beats threads inside BLAS.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(workers) as pool:
        running: deque[Future[Done]] = deque()
        for batch in chain(opening, batches):
            running.append(pool.submit(work, batch))
            if len(running) > workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def _cut(
    records: Iterable[Vulnerability], most_records: int, most_characters: int
) -> Iterator[list[Vulnerability]]:
    batch, characters = [], 0
    for record in records:
        batch.append(record)
        characters += len(record.description)
        if len(batch) >= most_records or characters >= most_characters:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch
