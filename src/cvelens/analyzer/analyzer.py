"""The Python interface."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import structs

from cvelens.analyzer.models import Models
from cvelens.analyzer.options import Options
from cvelens.analyzer.outcome import Outcome
from cvelens.analyzer.resources import Resources
from cvelens.analyzer.run import reading_of, run
from cvelens.defences.priority import prioritised
from cvelens.domain.decision import Decision
from cvelens.domain.errors import CvelensError
from cvelens.domain.options import CweEngine
from cvelens.domain.report import Report
from cvelens.domain.vulnerability import Vulnerability
from cvelens.readers.values import Input
from cvelens.store import Store
from cvelens.store.decisions import Decisions
from cvelens.weaknesses.v2w import V2w

if TYPE_CHECKING:
    import polars as pl

    from cvelens.knowledge.pages import Page
    from cvelens.llm import Endpoint


class Analyzer:
    """Maps vulnerabilities to CWE and ATT&CK. Make one and keep it: it is safe to share between threads.

    It takes `Options`, or their fields as keywords: `Analyzer(top=5, only="cwe")`. `cwe_engine` may also be
    a `V2w`. `models`, `store`, `llm` and `advise` are described under `Resources`. Nothing is sent out
    unless `online` allows CVE ids to be looked up: all, or those named.
    """

    def __init__(
        self,
        options: Options | None = None,
        /,
        *,
        models: Models | Path | str | None = None,
        store: Store | bool = True,
        llm: Endpoint | None = None,
        advise: Callable[[str], None] = lambda advice: None,
        **fields: Any,
    ) -> None:
        if isinstance(v2w := fields.get("cwe_engine"), V2w):
            fields |= {"cwe_engine": CweEngine.V2W, "free_decoding": v2w.free, "encoder": v2w.encoder}
            llm = llm or v2w.llm
        if isinstance(llm, str):
            fields["llm"], llm = llm, None
        self.options = replace(options or Options(), **fields)
        self.resources = Resources(models or self.options.models, store, llm, advise)
        self.models, self.store = self.resources.models, self.resources.store
        self._mapper = self.resources.mapper(self.options, explain=self.options.explain is not False)

    def run(self, *inputs: Input, **changes: Any) -> Outcome:
        """The report with its summary, its gates and what was incomplete.

        Inputs are as for `map`. Keywords change options for this run: `run(path, fail_on="kev")`.
        """
        return run(inputs, replace(self.options, **changes) if changes else self.options, self.resources)

    def map(
        self, *inputs: Input, text: str | None = None, cwe: str | None = None, cvss: str | None = None
    ) -> Report:
        """One result for each distinct vulnerability.

        An input is a description, an id, a row as a dict, a `Path`, a table, a Series, or a list of those.
        `text`, `cwe` and `cvss` give one more row.
        """
        extra = [] if text is cwe is cvss is None else [{"description": text, "cwe": cwe, "cvss": cvss}]
        return self.run(*inputs, *extra).report

    def stream(self, vulnerabilities: Iterable[Vulnerability]) -> Iterator[Report]:
        """Results in parts, in order and in bounded memory. Nothing is merged, planned or gated."""
        for part in self._mapper.reports(vulnerabilities):
            yield structs.replace(part, results=list(map(prioritised, part)))

    def map_table(self, table: object, *, flat: bool = False) -> pl.DataFrame:
        """The fastest way in: one row out for each row in, without evidence.

        Takes whatever exports an Arrow stream (Polars, PyArrow, pandas, DuckDB), and returns one too.
        `flat` gives plain columns, such as `top_weakness`, in place of lists, and the suggested CVSS.
        """
        from cvelens.analyzer.table import as_table, flattened
        from cvelens.readers.tables import read_table

        rows = read_table(table, "table", reading_of(self.options).columns)
        # Programs such as the Spark example cast the nested table to a fixed schema, so it gains no column.
        mapped = as_table(self._mapper.analyses(rows), with_supporting=flat)
        return flattened(mapped) if flat else mapped

    def show(self, entry: str) -> Page:
        """An entry of CWE, CAPEC or ATT&CK with its links. A revoked id gives its successor."""
        from cvelens.analyzer.entries import entry_page

        return entry_page(self._mapper, entry)

    def decide(self, decision: Decision) -> Decision:
        """Record an analyst's decision in the store, for every later run. Returns it as it was kept."""
        from cvelens.analyzer.decisions import checked

        if self.store is None:
            raise CvelensError("decisions are kept in the store, and this Analyzer has none")
        return Decisions(self.store).record(checked(decision, self.models.knowledge))
