"""Filling in what an input lacks, from the store and, where allowed, by an online look-up."""

import time
from collections.abc import Callable, Collection
from functools import cached_property
from threading import Lock
from typing import TYPE_CHECKING

from msgspec.structs import replace

from cvelens.domain.cve_record import CveRecord
from cvelens.domain.ids import is_cve, public_id
from cvelens.domain.vulnerability import Vulnerability
from cvelens.store.store import Store, StoredCve

if TYPE_CHECKING:
    from cvelens.store.lookup import Lookup

_LOOKUP_EXPIRY_SECONDS = 7 * 24 * 3600
_REJECTED = "the CVE Program has rejected this id"
_NOT_STORED = "no description: the CVE is not in the store"
_GET_CVES = "to describe CVEs by their ids, run `cvelens update`"
_OR_ONLINE = ", or allow their ids to be looked up with --online"
_GET_ADVISORIES = "only CVE ids are looked up: for another id, map its OSV record or the scanner's report"


class Resolver:
    """Serves one run, from any thread. What an input states stands, but for a lower EPSS score.

    `online` says which CVE ids may be sent out: all, none, or those named. `advise` is called with a hint
    for the user on how to get what is still missing.
    """

    def __init__(
        self, store: Store | None, online: bool | Collection[str], advise: Callable[[str], None]
    ) -> None:
        self._store, self._online, self._advise = store, online, advise
        self._store_exists = store is not None and store.exists()
        self._lookup_lock = Lock()

    def fill(self, rows: list[Vulnerability]) -> list[Vulnerability]:
        """The rows, in order, with each missing description, CWE, CVSS vector, KEV flag and EPSS score."""
        known: dict[str, StoredCve] = {}
        if self._store and self._store_exists:
            known = self._store.known(row.id for row in rows if is_cve(row.id))
        if self._online:
            known |= self._look_up(
                [row.id for row in rows if _needs_description(row) and is_cve(row.id)], known
            )
        if known:
            rows = [_filled_in(row, known[row.id]) if row.id in known else row for row in rows]
        return [row if row.description else self._with_advice(row) for row in rows]

    def _look_up(self, cves: list[str], known: dict[str, StoredCve]) -> dict[str, StoredCve]:
        wanted = [cve for cve in dict.fromkeys(cves) if self._may_send(cve) and _needs_lookup(known.get(cve))]
        if not wanted:
            return {}
        with self._lookup_lock:
            found = {record.id: StoredCve(record) for record in self._lookup.records(wanted)}
        for cve in found.keys() & known.keys():
            fresh, old = found[cve].record, known[cve]
            found[cve] = StoredCve(_with_cisas_facts(fresh, old.record), old.epss, kev_added=old.kev_added)
        return found

    @cached_property
    def _lookup(self) -> Lookup:
        from cvelens.store.lookup import Lookup

        return Lookup(self._store, self._advise)

    def _may_send(self, cve: str) -> bool:
        return self._online if isinstance(self._online, bool) else cve in self._online

    def _with_advice(self, row: Vulnerability) -> Vulnerability:
        """A row that still has no description, with a note on why. The user is told how to get one."""
        if not _needs_description(row) or not public_id(row.id) or _REJECTED in row.notes:
            return row
        if not is_cve(row.id):
            self._advise(_GET_ADVISORIES)
            return row
        self._advise(_GET_CVES if self._may_send(row.id) else _GET_CVES + _OR_ONLINE)
        return replace(row, notes=(*row.notes, _NOT_STORED))


def _needs_description(row: Vulnerability) -> bool:
    return not (row.description or row.rejected or row.error)


def _needs_lookup(known: StoredCve | None) -> bool:
    if known is None or not known.complete:
        return True
    return known.looked_up is not None and time.time() - known.looked_up > _LOOKUP_EXPIRY_SECONDS


def _with_cisas_facts[Record: (CveRecord, Vulnerability)](own: Record, stored: Record) -> Record:
    return replace(
        own,
        kev=own.kev or stored.kev,
        kev_due=own.kev_due or stored.kev_due,
        ransomware=own.ransomware or stored.ransomware,
        ssvc_points=own.ssvc_points or stored.ssvc_points,
    )


def _filled_in(row: Vulnerability, known: StoredCve) -> Vulnerability:
    if row.error:
        return row
    record = known.record.vulnerability()
    # Either score may be the stale one, and a gate must not pass on that.
    epss = max((score for score in (row.epss, known.epss) if score is not None), default=None)
    row = replace(_with_cisas_facts(row, record), epss=epss)
    is_reported = row.description or any(finding.exposed for finding in row.findings)
    if record.rejected and is_reported and not row.rejected:
        # A scanner's finding does not go away because its id was a duplicate.
        return replace(row, notes=(*row.notes, _REJECTED))
    return replace(
        row,
        # A text that a scanner gave for several CVEs at once yields to the CVE's own.
        description=(row.borrowed and record.description) or row.description or record.description,
        cwe=row.cwe or record.cwe,
        cvss=row.cvss or record.cvss,
        capec=row.capec or record.capec,
        rejected=row.rejected or record.rejected,
    )
