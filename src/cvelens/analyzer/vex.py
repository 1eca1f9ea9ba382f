"""Applying the documents of `--vex` to a report. They change the state of findings, and add none."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

from msgspec.structs import replace

from cvelens.domain.errors import InputError
from cvelens.domain.files import NamedFile
from cvelens.domain.ids import is_cve, public_id
from cvelens.domain.report import Report, Result
from cvelens.domain.vex import RuledOut, VexStatement, VexSummary
from cvelens.domain.vulnerability import Finding, Row, Vulnerability
from cvelens.readers.merging import Place, place_of
from cvelens.readers.statements import Origin, Statement, Statements, restated, ruling, statements_in
from cvelens.readers.values import read_values

_UNMATCHED_LISTED = 100
_NOT_VEX = (
    "holds no VEX statements; --vex takes OpenVEX, CSAF, or CycloneDX with an `analysis` that cvelens "
    "did not write"
)


class _Source(NamedTuple):
    """A document, and the names that it gives to one vulnerability."""

    document: str
    names: tuple[str, ...]


class Vex:
    """The statements of some documents, and what they have done so far. It serves one report."""

    def __init__(self) -> None:
        self._statements: defaultdict[_Source, list[Statement]] = defaultdict(list)
        self._sources_naming: defaultdict[str, dict[_Source, None]] = defaultdict(dict)
        self._origins: defaultdict[Place, set[Origin]] = defaultdict(set)
        self._matched: set[tuple[_Source, Statement]] = set()
        self._suppressed: list[RuledOut] = []

    @classmethod
    def read(cls, documents: Iterable[Path | NamedFile]) -> Self:
        """Raises if a document cannot be read in full, or is something else, such as a scan."""
        vex = cls()
        for document in documents:
            rows = [row for row in read_values(document) if isinstance(row, Vulnerability)]
            if error := next((row.error for row in rows if row.error), None):
                raise InputError(document, error)
            if rows and not any(row.is_vex for row in rows):
                raise InputError(document, _NOT_VEX)
            for row in rows:
                vex._add(_Source(Path(document.name).name, (row.id, *row.aliases)), statements_in(row))
        return vex

    def noting(self, rows: Iterable[Row]) -> Iterator[Row]:
        """The same rows. What they say of their products is kept, since a report's findings lack it."""
        for row in rows:
            if isinstance(row, Vulnerability) and any(origin := Origin.of(row)):
                for finding in row.findings:
                    self._origins[place_of(finding)].add(origin)
            yield row

    def applied(self, part: Report) -> Report:
        """The part, with each covered finding in its statement's state."""
        return replace(part, results=[self._restated(result) for result in part])

    def summary(self) -> VexSummary:
        every = [(source, each) for source, listed in self._statements.items() for each in listed]
        unmatched = [pair for pair in every if pair not in self._matched]
        first = [
            VexStatement(source.names[0], source.document, statement.subject)
            for source, statement in islice(unmatched, _UNMATCHED_LISTED)
        ]
        return VexSummary(len(every), self._suppressed, len(unmatched), first)

    def _add(self, source: _Source, statements: list[Statement]) -> None:
        self._statements[source] += statements
        for name in source.names:
            self._sources_naming[name][source] = None

    def _restated(self, result: Result) -> Result:
        sources_of: defaultdict[Statement, list[_Source]] = defaultdict(list)
        for source in self._sources_on(result):
            for statement in self._statements[source]:
                sources_of[statement].append(source)
        if not sources_of:
            return result
        statements, findings = Statements(sources_of, anywhere=True), []
        for finding in result.findings:
            if covering := self._covering(statements, finding):
                standing = ruling(covering)
                was_exposed, finding = finding.exposed, restated(finding, standing)
                self._matched.update((source, each) for each in covering for source in sources_of[each])
                if was_exposed and not finding.exposed:
                    self._suppressed.append(RuledOut(result.id, sources_of[standing][0].document, finding))
            findings.append(finding)
        return replace(result, findings=tuple(findings))

    def _sources_on(self, result: Result) -> list[_Source]:
        names = (result.id, *result.aliases)
        sources = dict.fromkeys(source for name in names for source in self._sources_naming.get(name, ()))
        return [source for source in sources if _is_about(source.names, result)]

    def _covering(self, statements: Statements, finding: Finding) -> list[Statement]:
        """Scans of two releases can give one finding, and then both must be covered."""
        origins = sorted(self._origins.get(place_of(finding)) or {Origin()})
        each = [statements.covering(finding, origin) for origin in origins]
        return [statement for covering in each for statement in covering] if all(each) else []


def _is_about(names: tuple[str, ...], result: Result) -> bool:
    """Whether names that overlap with a result's are its own. Several flaws can share an advisory."""
    if is_cve(result.id) and any(map(is_cve, names)):
        return result.id in names
    own = (result.id, *result.aliases)
    # A bulletin such as a DSA is no synonym: ruling out one of its CVEs does not rule out the rest.
    return names[0] in own or any(public_id(name) and name in own for name in names)
