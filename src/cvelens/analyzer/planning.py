"""From a report's answers to the work that it calls for: VEX, priorities, changes and the plan."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from cvelens.analyzer.options import ReportOptions
from cvelens.defences.assets import AssetTable
from cvelens.defences.plan import Planner
from cvelens.defences.priority import prioritised
from cvelens.domain.asset import Asset
from cvelens.domain.incomplete import Cause
from cvelens.domain.report import Report
from cvelens.domain.vulnerability import Row, Vulnerability
from cvelens.readers import ReadOptions
from cvelens.store import Store

if TYPE_CHECKING:
    from cvelens.analyzer.baseline import BaselineFiles
    from cvelens.analyzer.vex import Vex
    from cvelens.defences.baseline import Baseline

# With any of these, a finding may be missing from a scan without having been fixed.
_GAPS_IN_A_SCAN = frozenset({Cause.INVALID, Cause.SCAN, Cause.SBOM, Cause.INPUT})


class Scan(NamedTuple):
    """What planning needs besides a report's results."""

    assets: Sequence[Asset]
    """Those that the input says were scanned. The findings may name more."""
    store: Store | None
    mapped: Callable[[list[Vulnerability]], Iterable[Report]]
    """Maps what only the baseline has."""


class Planning:
    """Serves one report. It reads the files that the options name when it is made."""

    def __init__(self, options: ReportOptions, reading: ReadOptions, *, with_plan: bool) -> None:
        self._planner = Planner() if with_plan else None
        self._table = AssetTable()
        self._assets: dict[str, Asset] = {}
        self._vex: Vex | None = None
        self._baseline_files: BaselineFiles | None = None
        self._baseline: Baseline | None = None
        if options.assets:
            from cvelens.readers.asset_table import read_assets

            self._table = AssetTable(read_assets(options.assets))
        if options.vex:
            from cvelens.analyzer import vex

            self._vex = vex.Vex.read(options.vex)
        if options.baseline:
            from cvelens.analyzer import baseline

            self._baseline_files = baseline.BaselineFiles(options.baseline, reading)

    def noting(self, rows: Iterable[Row]) -> Iterable[Row]:
        """The input's rows, of which VEX needs more than a report keeps."""
        return self._vex.noting(rows) if self._vex else rows

    def marked(self, parts: Iterable[Report], scan: Scan) -> Iterator[Report]:
        """Each part with the statements applied, and with its results' `priority` and `change`."""
        self._assets = {asset.name: self._table.describe(asset) for asset in scan.assets}
        if self._baseline_files:
            self._baseline = self._baseline_files.baseline(scan.store, scan.assets)
        for part in map(self._vex.applied, parts) if self._vex else parts:
            self._note_assets(part)
            results = [prioritised(result, self._assets) for result in part]
            if self._baseline:
                results = list(map(self._baseline.marked, results))
            marked = replace(part, results=results)
            if self._planner:
                self._planner.add(marked)
            yield marked

    def concluded(self, last: Report, scan: Scan) -> Report:
        """A report's last part, with what is known only once all results have been marked."""
        plan, unfixed = self._planner.steps(self._assets) if self._planner else ([], [])
        last = replace(last, assets=list(self._assets.values()), plan=plan, unfixed=unfixed)
        if self._vex:
            last = replace(last, vex=self._vex.summary())
        if self._baseline:
            is_complete = _GAPS_IN_A_SCAN.isdisjoint(item.cause for item in last.incomplete)
            changes = self._baseline.changes(self._assets, scan.mapped, is_complete=is_complete)
            last = replace(last, changes=changes)
        return last

    def _note_assets(self, part: Report) -> None:
        for result in part:
            for finding in result.findings:
                if finding.asset and finding.asset not in self._assets:
                    self._assets[finding.asset] = self._table.describe(Asset(finding.asset))
