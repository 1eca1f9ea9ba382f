"""Reading the files of `--baseline`, with what was known to be exploited when they were made."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from cvelens.defences.baseline import Baseline
from cvelens.domain.asset import Asset
from cvelens.domain.errors import InputError
from cvelens.domain.files import NamedFile
from cvelens.domain.ids import is_cve
from cvelens.domain.vulnerability import Row, Vulnerability
from cvelens.readers import Inventory, ReadOptions, read
from cvelens.readers.detect import PLAIN_TEXT, reader_for
from cvelens.readers.files import sources_in
from cvelens.readers.merging import names_of
from cvelens.store import Store

# The JSON report, or the first result of JSON Lines or of the HTTP API's array.
_OWN_JSON = re.compile(r'"cvelens_report"\s*:|"status"\s*:\s*"\w+",\s*"weaknesses"\s*:')
_NOT_A_SCAN = "not a baseline; give an earlier scan, or a report from `cvelens map -o report.json`"


class BaselineFiles:
    """Reads earlier reports or scans when it is made, so that a bad one is refused before any work."""

    def __init__(self, files: Iterable[Path | NamedFile], reading: ReadOptions) -> None:
        self._in_a_report: set[str] = set()
        """The ids for which a saved report tells whether they were in KEV."""
        with Inventory(row for file in files for row in self._rows(file, reading)) as inventory:
            self._records, self._scanned = list(inventory), inventory.scanned

    def baseline(self, store: Store | None, scanned_now: Sequence[Asset]) -> Baseline:
        """What to compare a scan of these assets with.

        Most scanners do not say what is in KEV. So in a scan, whatever KEV lists today counts as known at the
        time, unless it was added between the dates of the two scans.
        """
        unrecorded = [r.id for r in self._records if is_cve(r.id) and r.id not in self._in_a_report]
        stored = store.known(unrecorded) if unrecorded and store and store.exists() else {}
        today = datetime.now(UTC).date().isoformat()
        now = max((asset.scanned for asset in scanned_now if asset.scanned), default=today)
        then = min((asset.scanned for asset in self._scanned if asset.scanned), default=now)
        exploited = {
            cve
            for cve, known in stored.items()
            if known.record.kev and not (then < now and then <= (known.kev_added or "") <= now)
        }
        records = (
            replace(record, kev=True) if record.id in exploited else record for record in self._records
        )
        return Baseline(records, (asset.name for asset in self._scanned))

    def _rows(self, file: Path | NamedFile, reading: ReadOptions) -> Iterator[Row]:
        for source in sources_in(file.file if isinstance(file, NamedFile) else file, reading, file.name):
            if reader_for(source) is PLAIN_TEXT and not reading.lines:
                raise InputError(source.name, _NOT_A_SCAN)
            is_report = bool(_OWN_JSON.search(source.opening))
            for row in read(source.rewound(), ReadOptions() if is_report else reading, source.name):
                if is_report and isinstance(row, Vulnerability):
                    self._in_a_report.update(names_of(row))
                yield row
