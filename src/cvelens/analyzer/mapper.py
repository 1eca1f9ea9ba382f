"""Choosing the engines that the options name, and taking vulnerabilities through them in batches."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cvelens.analyzer.batches import in_batches, processes_for
from cvelens.analyzer.models import Models
from cvelens.analyzer.options import AnalysisOptions, endpoint
from cvelens.analyzer.pipeline import Analysis, Pipeline
from cvelens.defences.credibility import CREDIBLE
from cvelens.domain.errors import CvelensError
from cvelens.domain.options import AttackEngine, CweEngine, Question
from cvelens.domain.report import TOP_TECHNIQUES, TOP_WEAKNESSES, Report
from cvelens.domain.vulnerability import Vulnerability
from cvelens.models.stage import Stage
from cvelens.severity.answers import SeverityAnswers
from cvelens.store import Store
from cvelens.store.decisions import Decisions
from cvelens.store.resolver import Resolver
from cvelens.techniques.answers import TechniqueAnswers
from cvelens.version import __version__
from cvelens.weaknesses.answers import WeaknessAnswers
from cvelens.weaknesses.engine import WeaknessEngine
from cvelens.weaknesses.fast import FastWeaknesses
from cvelens.weaknesses.v2w import V2w

if TYPE_CHECKING:
    from cvelens.llm import Endpoint


class Mapper:
    """Fills in vulnerabilities from the store and maps them. It merges nothing, and threads can share it."""

    def __init__(
        self,
        options: AnalysisOptions,
        models: Models,
        store: Store | None,
        *,
        llm: Endpoint | None = None,
        advise: Callable[[str], None] = lambda advice: None,
        explain: bool = True,
        least_credible: float = CREDIBLE,
        processes: bool = False,
    ) -> None:
        """`processes` lets a large input be shared with others, which load the models from their folder."""
        self.models, self._store, self._online, self._advise = models, store, options.online or False, advise
        self._top = options.top or TOP_TECHNIQUES
        llm = llm or endpoint(options.llm, options.llm_url)
        asked = {options.only} if options.only else set(Question)
        uses_v2w = options.cwe_engine is CweEngine.V2W
        uses_trace = options.attack_engine is AttackEngine.TRACE and Question.ATTACK in asked
        if llm and uses_trace == uses_v2w:
            raise CvelensError(
                "an LLM serves one engine: give either --cwe-engine v2w or --attack-engine trace"
            )
        self._slow = uses_trace or uses_v2w

        engine, versions = _weakness_engine(options, models, llm)
        # An encoder runs without the interpreter lock, so threads give it every core, in less memory.
        self._wants_processes = processes and not self._slow and isinstance(engine, FastWeaknesses)
        home = store.home if store else None
        self._rebuild = partial(_rebuilt, options, models.folder, home, explain, least_credible)
        weaknesses = WeaknessAnswers(engine, models.knowledge, options.scope, options.top or TOP_WEAKNESSES)
        stages: list[Stage] = [weaknesses] if Question.CWE in asked else []
        supporting: list[Stage] = []
        if Question.CVSS in asked:
            # Beside other questions, a severity must not make a result `mapped`: gates rely on the status.
            (stages if options.only else supporting).append(SeverityAnswers(models.severity, weaknesses))
            versions["severity_model"] = models.severity_version
        if Question.ATTACK in asked:
            ranker, ranker_versions = models.trace(llm) if uses_trace else (models.techniques, {})
            curated = models.curated if options.curated else {}
            severity = None if uses_trace else SeverityAnswers(models.severity, weaknesses)
            stages.append(
                TechniqueAnswers(ranker, weaknesses, models.knowledge, curated, self._top, severity)
            )
            versions = ranker_versions | versions
        self._pipeline = Pipeline(
            stages,
            without_flaw=weaknesses.without_flaw,
            explain=explain,
            knowledge=models.knowledge,
            versions={"cvelens": __version__, **models.versions, **versions},
            decisions=Decisions(store).standing if store and options.decisions else lambda records: {},
            least_credible=least_credible,
            supporting=supporting,
            patterns=models.patterns if Question.CWE in asked else None,
            combines=not self._slow,
        )

    def reports(self, vulnerabilities: Iterable[Vulnerability], total: int = 0) -> Iterator[Report]:
        """The report in one or more parts, in order and in bounded memory. Give `total` if it is known."""
        if self._wants_processes and (count := processes_for(total)):
            from cvelens.analyzer.processes import Processes

            with Processes(self._pipeline.report, self._rebuild, count) as report:
                yield from self._in_batches(report, vulnerabilities, count)
        else:
            yield from self._in_batches(self._pipeline.report, vulnerabilities)

    def analyses(self, vulnerabilities: Iterable[Vulnerability]) -> Iterator[Analysis]:
        """The same answers as columns, without evidence."""
        return self._in_batches(self._pipeline.analyse, vulnerabilities)

    def _in_batches[Done](
        self, work: Callable[[list[Vulnerability]], Done], rows: Iterable[Vulnerability], processes: int = 0
    ) -> Iterator[Done]:
        resolver = Resolver(self._store, self._online, self._advise)
        return in_batches(
            lambda part: work(resolver.fill(part)), rows, self._top, slow=self._slow, processes=processes
        )


def _rebuilt(
    options: AnalysisOptions, folder: Path, home: Path | None, explain: bool, least_credible: float
) -> Callable[[list[Vulnerability]], Report]:
    """A mapper's work on one batch, made again in another process."""
    store = Store(home) if home else None
    mapper = Mapper(
        options, Models(folder, store=store), store, explain=explain, least_credible=least_credible
    )
    return mapper._pipeline.report


def _weakness_engine(
    options: AnalysisOptions, models: Models, llm: Endpoint | None
) -> tuple[WeaknessEngine, dict[str, str]]:
    """The engine that `cwe_engine` names, and what it changes in a report's `versions`."""
    match options.cwe_engine:
        case CweEngine.CAREFUL if models.has_encoder:
            return models.careful.following(options.labeller), {"encoder": models.encoder_version}
        case CweEngine.CAREFUL | CweEngine.FAST:
            return models.weaknesses.following(options.labeller), {}
        case CweEngine.V2W:
            return models.v2w(V2w(llm, options.free_decoding, options.encoder))
