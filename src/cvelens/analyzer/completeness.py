"""Finding what a run could not check, so that no report looks clean by mistake."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime

from msgspec.structs import replace

from cvelens.defences.risk import is_exposed
from cvelens.domain.ids import is_cve, public_id
from cvelens.domain.incomplete import EXAMPLES, Cause, Incomplete, causes_of, first_ids
from cvelens.domain.report import NO_FLAW_REASONS, Report, Result, Status
from cvelens.store.store import date_in
from cvelens.text.display import counted

_DATA_NAMES = {Cause.KEV: "CISA's KEV", Cause.EPSS: "EPSS"}


class _Tally:
    """A count, with the first few of what was counted."""

    def __init__(self) -> None:
        self.count = 0
        self.examples: tuple[str, ...] = ()

    def add(self, example: str) -> None:
        self.count += 1
        if self.count <= EXAMPLES:
            self.examples += (example,)


class Completeness:
    """Watches a report go by, and then says what in it was incomplete.

    `scans` is what the readers found, and `data` what `outdated_data` did.
    """

    def __init__(self, scans: Iterable[Incomplete], data: Iterable[Incomplete]) -> None:
        self._scans, self._data = list(scans), list(data)
        self._scan_causes = causes_of(self._scans)
        self._cve_causes = causes_of(self._scans + self._data)
        self._invalid, self._unresolved = _Tally(), _Tally()
        self._has_exposed_cve = False
        self._results = self._stray_texts = self._bare_texts = self._unsure_texts = 0

    def marked(self, part: Report) -> Report:
        """The part, with each result's `incomplete` set."""
        return replace(part, results=list(map(self._marked, part)))

    def found(self, needed: set[Cause]) -> list[Incomplete]:
        """KEV and EPSS matter only to an exposed CVE, or to a gate that has `needed` them."""
        data = [source for source in self._data if self._has_exposed_cve or source.cause in needed]
        return [*self._scans, *self._unmapped(), *self._wrong_input(needed), *data]

    def _marked(self, result: Result) -> Result:
        causes = self._scan_causes
        self._results += 1
        if result.status is Status.INVALID:
            self._invalid.add(result.reason or result.id)
        elif is_exposed(result):
            if _lacks_answers(result):
                self._unresolved.add(result.id)
            elif not (result.findings or public_id(result.id)):
                self._bare_texts += 1
                self._unsure_texts += result.status is Status.UNSURE and not result.cwe
                self._stray_texts += result.reason in NO_FLAW_REASONS
            if self._data and is_cve(result.id):
                self._has_exposed_cve, causes = True, self._cve_causes
        return result if result.incomplete == causes else replace(result, incomplete=causes)

    def _unmapped(self) -> Iterator[Incomplete]:
        if invalid := self._invalid.count:
            message = f"{counted(invalid, 'row')} could not be read; correct the input and map it again"
            yield Incomplete(Cause.INVALID, message, self._invalid.examples)
        if unresolved := self._unresolved.count:
            ids = self._unresolved.examples
            named = first_ids(ids, unresolved)
            update = ", or run `cvelens update`" if any(map(is_cve, ids)) else ""
            number = counted(unresolved, "exposed vulnerability has", "exposed vulnerabilities have")
            message = f"{number} too little to map ({named}); give a description or a CWE{update}"
            yield Incomplete(Cause.UNRESOLVED, message, ids)

    def _wrong_input(self, needed: set[Cause]) -> Iterator[Incomplete]:
        """Text in a scan's place. The models may see a flaw in an error message, so gates ask for more."""
        if not self._results or self._bare_texts < self._results:
            return
        if self._stray_texts == self._results:
            why = "nothing in the input reads as a vulnerability or a scan"
        elif needed & _DATA_NAMES.keys():
            why = "the input is no scan, and has no CVE id to look up in KEV or EPSS"
        elif Cause.INPUT in needed and self._unsure_texts == self._results:
            why = "the input is no scan, and nothing in it could be mapped with confidence"
        else:
            return
        yield Incomplete(Cause.INPUT, f"{why}; check that it is the right one")


def _lacks_answers(result: Result) -> bool:
    """A question that was asked has no answer, as when CTID maps a CVE whose description is missing."""
    return not result.description and bool(
        result.status is Status.UNRESOLVED
        or (result.weakness_verdict and not result.weaknesses)
        or (result.technique_verdict and not result.techniques)
    )


def found_by_readers(saved: Report) -> list[Incomplete]:
    """What a saved report says was incomplete, and cannot be worked out again from its results."""
    causes = {Cause.SCAN, Cause.SBOM}
    if all(result.status is not Status.INVALID for result in saved):
        causes.add(Cause.INVALID)
    return [item for item in saved.incomplete if item.cause in causes]


def outdated_data(versions: Mapping[str, str], max_age: int, *, saved: bool) -> Iterator[Incomplete]:
    """KEV and EPSS where they are too old by the dates in a report's `versions`, and KEV where it is missing.

    A missing EPSS score shows as missing, but without KEV every CVE would seem not to be exploited.
    """
    next_step = "run `cvelens update`" + (", then `cvelens map` on the saved report" if saved else "")
    for cause, name in _DATA_NAMES.items():
        if cause not in versions:
            if cause is Cause.KEV:
                why = "the report was made without it" if saved else "the store has no copy"
                yield Incomplete(cause, f"{name} was not checked, as {why}; {next_step}")
        elif (published := date_in(versions[cause])) is None:
            yield Incomplete(cause, f"the copy of {name} states no date; {next_step}")
        elif (age := (datetime.now(UTC).date() - published).days) > max_age:
            old = f"{counted(age, 'day')} old, where --max-age is {max_age}"
            yield Incomplete(cause, f"the copy of {name} is of {published}, {old}; {next_step}")
