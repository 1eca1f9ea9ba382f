"""The one way from inputs and options to an outcome. The command, HTTP and Python all call `run`."""

from collections.abc import Callable, Iterator
from itertools import islice, tee
from os import PathLike
from pathlib import Path

from msgspec.structs import replace

from cvelens.analyzer.completeness import Completeness, found_by_readers, outdated_data
from cvelens.analyzer.mapper import Mapper
from cvelens.analyzer.options import AnalysisOptions, Options, ReadingOptions, ReportOptions
from cvelens.analyzer.outcome import Outcome
from cvelens.analyzer.planning import Scan
from cvelens.analyzer.reporting import Reporter, refuse_own_baseline, refuse_to_replace
from cvelens.analyzer.resources import Resources
from cvelens.defences.advisor import Advisor
from cvelens.defences.credibility import CREDIBLE
from cvelens.defences.gates import EntryGate, Gate
from cvelens.domain.errors import CvelensError
from cvelens.domain.options import Question
from cvelens.domain.report import Report, Settings
from cvelens.domain.vulnerability import Vulnerability
from cvelens.readers import Inventory, ReadOptions
from cvelens.readers.columns import chosen_columns
from cvelens.readers.values import Input, read_values
from cvelens.writers import Stream

Watcher = Callable[[Report, list[Vulnerability], int], None]
"""Called with each part of a report, the vulnerabilities behind it, and the size of the whole report."""


def run(
    inputs: Input,
    options: Options | None = None,
    resources: Resources | None = None,
    *,
    stream: Stream | None = None,
    watch: Watcher | None = None,
) -> Outcome:
    """Read and merge the inputs, map them, apply the gates, and write the report if `options` name a file.

    An input is a description, an id, a row as a dict, a `Path`, a table, or a list of those. Without
    `resources`, the models are loaded for this run alone; an `Analyzer` keeps them.
    """
    options = options or Options()
    resources = resources or Resources(options.models)
    reading = reading_of(options)
    reporter = Reporter(options, resources.models.knowledge, stream, reading)
    least_credible = _least_confidence_needed(reporter.gates, options.only)
    inputs = _checked(inputs, options) if options.output or options.baseline else inputs
    with Inventory(reporter.planning.noting(read_values(inputs, reading))) as inventory:
        mapper = resources.mapper(options, explain=reporter.wants_evidence, least_credible=least_credible)
        data_versions = resources.data_versions()
        settings = Settings(least_credible, options.only, options.curated, options.decisions)
        mapped = _watched(mapper, inventory, watch) if watch else mapper.reports(inventory, len(inventory))
        parts = (replace(part, versions=part.versions | data_versions, settings=settings) for part in mapped)
        data = outdated_data(data_versions, options.max_age, saved=False)
        # --no-curated and --no-decisions do not block a gate of the same run, as the user chose both.
        # They do in `convert`, where the report may be someone else's.
        for_gates = Settings(least_credible, options.only)
        scan = Scan(inventory.scanned, resources.store, mapper.reports)
        completeness = Completeness(inventory.incomplete, data)
        return reporter.finish(parts, len(inventory), scan, completeness, for_gates)


def convert(
    saved: Report | str | PathLike[str],
    options: ReportOptions | None = None,
    resources: Resources | None = None,
    *,
    stream: Stream | None = None,
) -> Outcome:
    """As `run`, for a finished report or its JSON file. No answer changes, nor does the KEV used."""
    from cvelens.writers.json_report import read_report

    options, resources = options or ReportOptions(), resources or Resources()
    reporter = Reporter(options, resources.models.knowledge, stream, ReadOptions())
    if not isinstance(saved, Report):
        refuse_to_replace(Path(saved), options.output, "the report")
        refuse_own_baseline(Path(saved), options.baseline)
        saved = read_report(Path(saved))
    saved = Advisor(resources.models.knowledge).completed(saved)
    data = outdated_data(saved.versions, options.max_age, saved=True)
    completeness = Completeness(found_by_readers(saved), data)
    asked = AnalysisOptions(only=saved.settings.only if saved.settings else None)
    scan = Scan(saved.assets, resources.store, lambda records: resources.mapper(asked).reports(records))
    answers = replace(saved, incomplete=[], gates=[], assets=[], plan=[], unfixed=[])
    return reporter.finish([answers], len(saved), scan, completeness, saved.settings)


def reading_of(options: ReadingOptions) -> ReadOptions:
    """The options in the form that the readers take."""
    return ReadOptions(options.lines, chosen_columns(options.column), options.sheet)


def _checked(inputs: Input, options: ReportOptions) -> Input:
    """The same inputs, lazily. Reading one raises an error if the output or the baseline overlaps it."""
    if isinstance(inputs, list | tuple | set | Iterator):
        return (_checked(item, options) for item in inputs)
    refuse_to_replace(inputs, options.output, "an input")
    refuse_own_baseline(inputs, options.baseline)
    return inputs


def _watched(mapper: Mapper, inventory: Inventory, watch: Watcher) -> Iterator[Report]:
    ahead, behind = tee(inventory)
    for part in mapper.reports(ahead, len(inventory)):
        watch(part, list(islice(behind, len(part))), len(inventory))
        yield part


def _least_confidence_needed(gates: list[Gate], only: Question | None) -> float:
    """The lowest confidence that any gate counts. Raises if a gate needs answers that `only` leaves out."""
    on_entries = [gate for gate in gates if isinstance(gate, EntryGate)]
    for gate in on_entries:
        if only not in (None, gate.question):
            answers = "weaknesses" if gate.question is Question.CWE else "techniques"
            raise CvelensError(f"--fail-on {gate.condition} needs {answers}, which --only leaves out")
    return min([CREDIBLE, *(gate.threshold for gate in on_entries)])
