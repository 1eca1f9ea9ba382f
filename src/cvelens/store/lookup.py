"""Fetching a few CVEs by id during a run. A user is waiting, so timeouts are short and nothing is retried."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from cvelens.domain.cve_record import CveRecord
from cvelens.domain.errors import CvelensError
from cvelens.readers.cve_feeds import cve5_record, nvd2_record
from cvelens.store.client import Client, ServiceError
from cvelens.store.database import StoreError
from cvelens.store.feeds import BY_CVE_PROGRAM, BY_NVD, CveRow, cve_row, merge_cves
from cvelens.store.services import NVD_NOTICE, Service, nvd_key
from cvelens.store.store import Store
from cvelens.store.updating import UpdateLog

MAX_LOOKUPS = 100
TIMEOUT_SECONDS = 4.0
_NVD_REQUESTS, _NVD_REQUESTS_WITH_KEY = 5, 50


class _NvdReply(msgspec.Struct):
    vulnerabilities: list[dict[str, Any]]


def _from_nvd(client: Client, cve: str) -> CveRecord | None:
    def decode(content: bytes) -> CveRecord | None:
        return next(map(nvd2_record, msgspec.json.decode(content, type=_NvdReply).vulnerabilities), None)

    return client.get(Service.NVD_API.address(), decode, {"cveId": cve}, nvd_key())


def _from_cve_program(client: Client, cve: str) -> CveRecord | None:
    address = f"{Service.CVE_API.address()}/{cve}"
    return client.get(address, lambda content: cve5_record(msgspec.json.decode(content)))


@dataclass
class _Registry:
    """A service that has CVE records. `own_lists` are the lists of labels that it publishes itself."""

    fetch: Callable[[Client, str], CveRecord | None]
    own_lists: tuple[str, ...]
    requests_left: int
    notice: str | None = None


class Lookup:
    """Serves one run. NVD is asked within its rate limit, and then the CVE Program, until either fails."""

    def __init__(self, store: Store | None, advise: Callable[[str], None]) -> None:
        self._store, self._advise, self._left = store, advise, MAX_LOOKUPS
        self._registries = (
            _Registry(_from_nvd, BY_NVD, _NVD_REQUESTS_WITH_KEY if nvd_key() else _NVD_REQUESTS, NVD_NOTICE),
            _Registry(_from_cve_program, BY_CVE_PROGRAM, MAX_LOOKUPS),
        )

    def records(self, cves: list[str]) -> list[CveRecord]:
        """The records that could be found, which are also cached in the store. A failure gives advice."""
        if len(cves) > self._left:
            self._advise(f"at most {MAX_LOOKUPS} ids are looked up in one run")
        cves = cves[: self._left]
        self._left -= len(cves)
        try:
            with Client.open(UpdateLog(), waits=(), timeout=TIMEOUT_SECONDS) as client:
                found = [answer for cve in cves if (answer := self._find(client, cve))]
        except CvelensError as error:
            self._advise(f"the look-up failed: {error}")
            return []
        self._cache([row for _, row in found])
        return [record for record, _ in found]

    def _find(self, client: Client, cve: str) -> tuple[CveRecord, CveRow] | None:
        for registry in self._registries:
            if not registry.requests_left:
                continue
            registry.requests_left -= 1
            try:
                record = registry.fetch(client, cve)
            except ServiceError as error:
                if error.status != 404:
                    registry.requests_left = 0
                    self._advise(f"the look-up failed at {str(error).replace(f'/{cve}', '')}")
                continue
            if record and record.id == cve:
                if registry.notice:
                    self._advise(registry.notice)
                return record, cve_row(record, registry.own_lists)
        return None

    def _cache(self, rows: list[CveRow]) -> None:
        """The run goes on without the cache if the store is read-only, full or busy."""
        if self._store and rows:
            with suppress(StoreError), self._store.writing(timeout=0.5) as database:
                merge_cves(database, rows)
                stamps = [(time.time(), row[0]) for row in rows]
                database.executemany("UPDATE cves SET looked_up = ? WHERE id = ?", stamps)
