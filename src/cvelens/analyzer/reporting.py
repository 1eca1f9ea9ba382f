"""The second half of a run: checking a report, applying gates to it, and writing it."""

import os
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from cvelens.analyzer.completeness import Completeness
from cvelens.analyzer.options import ReportOptions
from cvelens.analyzer.outcome import Outcome, exit_code
from cvelens.analyzer.planning import Planning, Scan
from cvelens.defences.gatekeeper import Gatekeeper
from cvelens.defences.gates import Gate
from cvelens.domain.errors import CvelensError
from cvelens.domain.report import Report, Settings, Status
from cvelens.knowledge import Knowledge
from cvelens.readers import ReadOptions
from cvelens.writers import Format, Layout, Stream, open_output

if TYPE_CHECKING:
    from cvelens.defences.coverage import Coverage

_LONGEST_LISTING = 30


class Reporter:
    """Checks, gates and writes one report.

    Make it before reading any input, so that a bad format, gate or option's file is refused at once.
    """

    def __init__(
        self, options: ReportOptions, knowledge: Knowledge, stream: Stream | None, reading: ReadOptions
    ) -> None:
        self._options, self._stream = options, stream
        self._format = options.chosen_format or (stream.format if stream else None)
        self.gates: list[Gate] = []
        self._coverage: Coverage | None = None
        if options.fail_on:
            from cvelens.defences.gate_parsing import parse_gate

            self.gates = [parse_gate(condition, knowledge) for condition in options.fail_on]
        if options.coverage:
            from cvelens.defences import coverage

            for file in coverage.files_of(options.coverage):
                refuse_to_replace(file, options.output, "your coverage")
            self._coverage = coverage.Coverage.read(options.coverage).current(knowledge)
        for name in ("assets", "baseline", "vex"):
            for given in getattr(options, name):
                refuse_to_replace(given, options.output, f"the file of --{name}")
        shows_plan = options.asks_for_summary or bool(self._format and self._format.holds_plan)
        self.planning = Planning(options, reading, with_plan=shows_plan or not stream)

    @property
    def wants_evidence(self) -> bool:
        if self._options.explain is not None:
            return self._options.explain
        return self._format is None or self._format.holds_evidence

    def finish(
        self,
        parts: Iterable[Report],
        total: int,
        scan: Scan,
        completeness: Completeness,
        settings: Settings | None,
    ) -> Outcome:
        """Take a report of `total` results through planning, the checks and the gates, and write it.

        `settings` tell the gates which answers the report may lack.
        """
        options, layout = self._options, self._layout(total)
        # A saved report may be someone else's, so its own marks of what is known waive nothing.
        gatekeeper = Gatekeeper(
            self.gates, settings, only_new=bool(options.baseline), only_fixable=options.only_fixable
        )
        statuses, kept = Counter[Status](), list[Report]()

        def checked() -> Iterator[Report]:
            planned = map(completeness.marked, self.planning.marked(parts, scan))
            for part in map(self._coverage.marked, planned) if self._coverage else planned:
                gatekeeper.add(part)
                statuses.update(result.status for result in part)
                if not self._stream:
                    kept.append(part)
                yield part
            incomplete = [*completeness.found(gatekeeper.needed), *gatekeeper.left_out()]
            gates = gatekeeper.results(incomplete, options.allowed_causes)
            # A last part without results carries what is known only now.
            last = replace(part, results=[], catalogue={}, incomplete=incomplete, gates=gates)
            kept.append(self.planning.concluded(last, scan))
            yield kept[-1]

        self._write(checked(), layout)
        whole = Report.join(kept)
        code = exit_code(whole.gates, refused_rows=options.strict and Status.INVALID in statuses)
        return Outcome(code, statuses, layout, whole, has_results=not self._stream)

    def _layout(self, total: int) -> Layout:
        """The table sums up unasked for a long report, coverage or a baseline, unless --explain is on.

        A short report is listed after its plan.
        """
        options, format = self._options, self._format
        is_unasked = options.summary is None and not options.explain
        if not (format and format.summarises_on_request):
            summary = False
        elif format.name != "table":
            summary = options.asks_for_summary
        elif is_unasked:
            summary = total > _LONGEST_LISTING or bool(options.coverage or options.baseline)
        else:
            summary = bool(options.summary)
        return Layout(
            total,
            summary=summary,
            paths=bool(options.explain),
            coverage=self._coverage,
            plan=is_unasked and not summary,
            only_changes=bool(options.baseline) and not options.asks_for_summary,
            cve_metrics=options.cve_metrics,
            needs_cwe=True,
        )

    def _write(self, parts: Iterable[Report], layout: Layout) -> None:
        format, output = self._format, self._options.output
        if format and output:
            with open_output(output) as out:
                format.write(self._summarised(parts, format, layout), out, layout)
        elif format and self._stream:
            format.write(self._summarised(parts, format, layout), self._stream.file, layout)
            self._stream.file.flush()
        else:
            deque(parts, maxlen=0)  # Nothing is written, but every part must pass the gates.

    def _summarised(self, parts: Iterable[Report], format: Format, layout: Layout) -> Iterable[Report]:
        """The summary is gathered once: by the writer if it shows one, and otherwise here, on request."""
        if self._options.asks_for_summary and not (format.holds_summary or layout.summary):
            return layout.fleet.watching(parts)
        return parts


def refuse_to_replace(source: object, output: Path | None, what: str) -> None:
    """Raises if `source` is the path of `output`, or of a folder that holds it."""
    # Path's own tests raise on a name that is too long or forbidden.
    if not (output and isinstance(source, os.PathLike) and os.path.isfile(output) and os.path.exists(source)):  # noqa: PTH110, PTH113
        return
    if any(place.samefile(source) for place in (output, *output.resolve().parents)):
        raise CvelensError(f"{output}: writing there would replace {what}; choose another name")


def refuse_own_baseline(source: object, baselines: Iterable[object]) -> None:
    """Raises if `source` is the path of a baseline, or lies in one: nothing in it could then be new."""
    if isinstance(source, os.PathLike):
        scan = Path(source).resolve()
        if any(
            isinstance(old, os.PathLike) and scan.is_relative_to(Path(old).resolve()) for old in baselines
        ):
            raise CvelensError(f"{source}: --baseline holds this input too, so nothing in it could be new")
