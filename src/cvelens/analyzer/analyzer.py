"""The public face of the pipeline."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cvelens.analyzer.batches import Done, in_batches
from cvelens.analyzer.models import Models
from cvelens.analyzer.pipeline import Pipeline
from cvelens.assets import SHIPPED
from cvelens.domain.decision import Decision
from cvelens.domain.errors import CvelensError
from cvelens.domain.options import AttackEngine, CweEngine, Labeller, Question, Scope
from cvelens.domain.report import Report
from cvelens.domain.vulnerability import Vulnerability
from cvelens.models.stage import Stage
from cvelens.readers import Inventory
from cvelens.readers.values import Input, read_values
from cvelens.store import Store
from cvelens.store.decisions import Decisions
from cvelens.store.resolver import Resolver
from cvelens.techniques.answers import TechniqueAnswers
from cvelens.version import __version__
from cvelens.weaknesses.answers import WeaknessAnswers
from cvelens.weaknesses.v2w import V2w

if TYPE_CHECKING:
    import polars as pl

    from cvelens.knowledge.pages import Page
    from cvelens.llm import Endpoint

_TOP_WEAKNESSES, _TOP_TECHNIQUES = 3, 5


class Analyzer:
    """Maps vulnerabilities to CWE and ATT&CK. Make one and keep it: it is safe to share between threads.

    `top` is the length of both lists (by default 3 weaknesses and 5 techniques), `scope` limits the CWE
    entries that may be predicted, `labeller` says whose choice of CWE to predict, and `only` skips one
    question. `curated` puts CTID's mapping first where there is one. `models` is a folder written by
    `cvelens train`, or loaded Models to share. An `llm` writes for `cwe_engine="v2w"`, or reranks the pool
    of `attack_engine="trace"`.

    `store` fills in what inputs lack. By default it is the user's, or the one that loaded Models were given;
    False does without. Nothing is sent out unless `online` allows CVE ids to be looked up: all, or those
    named. `advise` is told how to get what is still missing. `decisions` applies those that analysts
    have recorded in the store.
    """

    def __init__(
        self,
        *,
        top: int | None = None,
        scope: Scope | str = Scope.ALLOWED,
        labeller: Labeller | str = Labeller.ANY,
        only: Question | str | None = None,
        cwe_engine: CweEngine | V2w | str = CweEngine.FAST,
        attack_engine: AttackEngine | str = AttackEngine.FAST,
        llm: "Endpoint | None" = None,
        explain: bool = True,
        curated: bool = True,
        decisions: bool = True,
        models: Models | Path | str | None = None,
        store: Store | bool = True,
        online: bool | Collection[str] = False,
        advise: Callable[[str], None] = lambda advice: None,
    ) -> None:
        if top is not None and top < 1:
            raise CvelensError(f"top must be at least 1, not {top}")
        if isinstance(store, Store):
            self.store: Store | None = store
        else:
            self.store = (models.store if isinstance(models, Models) else Store()) if store else None
        if not isinstance(models, Models):
            models = Models(Path(models or SHIPPED), store=self.store)
        self._online, self._advise = online, advise
        only = Question(only) if only else None
        self.models, self._top = models, top or _TOP_TECHNIQUES
        traced = AttackEngine(attack_engine) is AttackEngine.TRACE and only is not Question.CWE
        if not isinstance(cwe_engine, V2w) and CweEngine(cwe_engine) is CweEngine.V2W:
            cwe_engine = V2w()
        v2w = cwe_engine if isinstance(cwe_engine, V2w) else None
        if llm and traced == bool(v2w):
            raise CvelensError(
                "an LLM serves one engine: give either --cwe-engine v2w or --attack-engine trace"
            )
        weaknesses, written_by = (
            models.v2w(replace(v2w, llm=llm or v2w.llm))
            if v2w
            else (models.weaknesses.following(Labeller(labeller)), {})
        )
        engine, versions = models.trace(llm) if traced else (None, {})
        versions |= written_by
        self._slow = traced or bool(v2w)
        weakness_stage = WeaknessAnswers(weaknesses, models.knowledge, Scope(scope), top or _TOP_WEAKNESSES)
        stages: list[Stage] = [] if only is Question.ATTACK else [weakness_stage]
        if only is not Question.CWE:
            ctid = models.curated if curated else {}
            engine = engine or models.techniques
            stages.append(TechniqueAnswers(engine, weakness_stage, models.knowledge, ctid, self._top))
        self._pipeline = Pipeline(
            stages,
            is_relevant=weakness_stage.is_relevant,
            explain=explain,
            knowledge=models.knowledge,
            versions={"cvelens": __version__, **models.versions, **versions},
            decisions=Decisions(self.store).standing if self.store and decisions else lambda records: {},
        )

    def map(
        self, *inputs: Input, text: str | None = None, cwe: str | None = None, cvss: str | None = None
    ) -> Report:
        """One result for each distinct vulnerability.

        An input is a description, an id, a row as a dict, a `Path`, or a list of those. `text`, `cwe` and
        `cvss` give one more row.
        """
        extra = [] if text is cwe is cvss is None else [{"description": text, "cwe": cwe, "cvss": cvss}]
        with Inventory(read_values([*inputs, *extra])) as inventory:
            return Report.join(list(self.stream(inventory)))

    def stream(self, vulnerabilities: Iterable[Vulnerability]) -> Iterator[Report]:
        """The report in one or more parts, in order and in bounded memory. Nothing is merged here."""
        return self._in_batches(self._pipeline.report, vulnerabilities)

    def map_table(self, table: object) -> "pl.DataFrame":
        """The fastest way in: one row out for each row in, without evidence.

        Takes whatever exports an Arrow stream (Polars, PyArrow, pandas, DuckDB), and returns one too.
        """
        from cvelens.analyzer.table import as_table
        from cvelens.readers.tables import read_table

        return as_table(self._in_batches(self._pipeline.analyse, read_table(table, "table")))

    def show(self, entry: str) -> "Page":
        """An entry of CWE, CAPEC or ATT&CK with its links. A revoked id gives its successor."""
        from cvelens.analyzer.entries import entry_page

        return entry_page(self, entry)

    def decide(self, decision: Decision) -> Decision:
        """Record an analyst's decision in the store, for every later run. Returns it as it was kept."""
        from cvelens.analyzer.review import checked

        if self.store is None:
            raise CvelensError("decisions are kept in the store, and this Analyzer has none")
        return Decisions(self.store).record(checked(decision, self.models.knowledge))

    def _in_batches(
        self, work: Callable[[list[Vulnerability]], Done], rows: Iterable[Vulnerability]
    ) -> Iterator[Done]:
        resolver = Resolver(self.store, self._online, self._advise)
        return in_batches(lambda part: work(resolver.fill(part)), rows, self._top, slow=self._slow)
