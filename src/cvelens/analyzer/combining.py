"""Joining the small batches that threads bring at the same time, as a server's requests do.

A batch of one record costs as much as twenty more would, and an answer is the same in any batch.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from threading import Condition, Semaphore

from cvelens.domain.vulnerability import Vulnerability

# A larger batch would gain little, and would hold up those that it was joined with.
_FEW_RECORDS, _FEW_CHARACTERS = 8, 8_000
_LARGE_BATCHES_AT_ONCE = 4


@dataclass
class _Call[Done]:
    records: list[Vulnerability]
    is_over: bool = False
    done: list[Done] | None = None


class Combiner[Done]:
    """Stands in for `work`, which gives one item for each record.

    No call waits for company: those that come while one is served are served together, next.
    """

    def __init__(self, work: Callable[[list[Vulnerability]], list[Done]]) -> None:
        self._work = work
        self._waiting: list[_Call[Done]] = []
        self._is_busy = False
        self._changed = Condition()
        self._room = Semaphore(_LARGE_BATCHES_AT_ONCE)

    def __call__(self, records: list[Vulnerability]) -> list[Done]:
        if len(records) > _FEW_RECORDS or sum(len(r.description) for r in records) > _FEW_CHARACTERS:
            with self._room:
                return self._work(records)
        call = _Call[Done](records)
        if calls := self._turn(call):
            self._serve(calls)
        # Where the joint batch failed, each caller finds out alone whether its own records were the cause.
        return self._work(records) if call.done is None else call.done

    def _turn(self, call: _Call[Done]) -> list[_Call[Done]]:
        """Wait until another thread has served the call, or this one may. Gives the calls to serve."""
        with self._changed:
            self._waiting.append(call)
            self._changed.wait_for(lambda: call.is_over or not self._is_busy)
            if call.is_over:
                return []
            calls, self._waiting, self._is_busy = self._waiting, [], True
            return calls

    def _serve(self, calls: list[_Call[Done]]) -> None:
        try:
            with suppress(Exception):
                done = iter(self._work([record for call in calls for record in call.records]))
                for call in calls:
                    call.done = list(islice(done, len(call.records)))
        finally:
            with self._changed:
                self._is_busy = False
                for call in calls:
                    call.is_over = True
                self._changed.notify_all()
