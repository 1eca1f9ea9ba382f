"""The benchmarks of what people type: bug bounty titles, and written cases such as denials and commits."""

import zlib
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from cvelens.analyzer.analyzer import Analyzer
from cvelens.domain.options import Scope
from cvelens.domain.report import NO_FLAW_REASONS, Result, Verdict
from cvelens.domain.vulnerability import Vulnerability
from cvelens.evaluation.figures import mean_of
from cvelens.evaluation.setup import Setup

CASES = Path(__file__).parent / "data" / "typed.jsonl"


class Case(msgspec.Struct, frozen=True):
    kind: str
    text: str
    flaws: list[list[str]]
    """For each separate flaw, the entries that an analyst would accept."""
    denied: list[str]


def bounty_titles(setup: Setup) -> pl.DataFrame | None:
    """The half of the titles for this split. Thresholds are set on the `val` half."""
    titles = setup.corpus.optional_table("bounty_titles.parquet", ["report", "title", "cwe"])
    if titles is None:
        return None
    is_test = np.array([zlib.crc32(report.encode()) % 2 == 1 for report in titles["report"]])
    return titles.filter(is_test == (setup.split == "test"))


def bounty(setup: Setup, benchmark: str) -> None:
    """With every entry in scope, since reports often name a class such as CWE-200."""
    titles = bounty_titles(setup)
    assert titles is not None
    reports = titles["report"]
    for engine in setup.engines:
        results = _map(setup, engine, titles["title"].to_list(), Scope.ALL)
        right = np.array([first_weakness(r) == cwe for r, cwe in zip(results, titles["cwe"], strict=True)])
        sure = np.array([result.weakness_verdict is Verdict.SURE for result in results])
        refused = np.array([result.reason in NO_FLAW_REASONS for result in results])
        add = partial(setup.scores.add, benchmark, engine)
        add("accuracy", reports.to_list(), mean_of(right))
        add("sure", reports.to_list(), mean_of(sure))
        add("right when sure", reports.filter(sure).to_list(), mean_of(right[sure]))
        add("taken for no vulnerability", reports.to_list(), mean_of(refused))


def typed(setup: Setup, benchmark: str) -> None:
    """Under default settings. The cases have no `val` part, so they serve only to report."""
    cases = msgspec.json.Decoder(Case).decode_lines(CASES.read_bytes())
    names, kinds = np.arange(len(cases)).astype(str), np.array([case.kind for case in cases])
    has_flaw = np.array([bool(case.flaws) for case in cases])
    denies = np.array([bool(case.denied) for case in cases])
    for engine in setup.engines:
        results = _map(setup, engine, [case.text for case in cases], Scope.ALLOWED)
        sure = list(map(sure_weaknesses, results))
        pairs = list(zip(cases, sure, strict=True))
        solved = np.array([is_solved(case, answers) for case, answers in pairs])
        of_denied = np.array([not set(case.denied).isdisjoint(answers) for case, answers in pairs])
        wrong = np.array(
            [not set(answers) <= {cwe for f in case.flaws for cwe in f} for case, answers in pairs]
        )
        rows = [
            ("right and sure", has_flaw, solved),
            ("sure and wrong", has_flaw, wrong),
            ("sure of a denied flaw", denies, of_denied),
            ("sure without a flaw", ~has_flaw, ~solved),
            *(
                (f"right and sure: {kind}", has_flaw & (kinds == kind), solved)
                for kind in dict.fromkeys(kinds)
            ),
        ]
        for metric, among, values in rows:
            setup.scores.add(benchmark, engine, metric, names[among].tolist(), mean_of(values[among]))


def first_weakness(result: Result) -> str | None:
    return result.weaknesses[0].id if result.weaknesses else None


def sure_weaknesses(result: Result) -> list[str]:
    """The first answer of each flaw that is `sure`."""
    if any(weakness.verdict for weakness in result.weaknesses):
        return [weakness.id for weakness in result.weaknesses if weakness.verdict is Verdict.SURE]
    return [result.weaknesses[0].id] if result.weakness_verdict is Verdict.SURE else []


def is_solved(case: Case, sure: list[str]) -> bool:
    """Each flaw has a right and sure answer, and there is no other."""
    return len(sure) == len(case.flaws) and all(not set(flaw).isdisjoint(sure) for flaw in case.flaws)


def _map(setup: Setup, engine: str, texts: list[str], scope: Scope) -> list[Result]:
    analyzer = Analyzer(only="cwe", explain=False, scope=scope, cwe_engine=engine, models=setup.models)
    return analyzer.map(Vulnerability(str(row), text) for row, text in enumerate(texts)).results
