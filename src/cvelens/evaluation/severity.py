"""The benchmarks of suggested CVSS vectors and of attack patterns. docs/severity.md defines them."""

from functools import partial

import numpy as np
import polars as pl

from cvelens.analyzer.analyzer import Analyzer
from cvelens.domain.cvss import CVSS_VALUES
from cvelens.domain.options import CweEngine, Question
from cvelens.domain.report import Verdict
from cvelens.domain.vulnerability import Severity, Vulnerability
from cvelens.evaluation import metrics
from cvelens.evaluation.figures import mean_of
from cvelens.evaluation.setup import Setup
from cvelens.models.arrays import Floats, Mask
from cvelens.severity.vectors import value_columns
from cvelens.training.attack_patterns import labelled_rows
from cvelens.training.severity_examples import scored
from cvelens.weaknesses.attack_patterns import searchable

_RECENT = pl.col("year") >= 2024
_RATING = "severity right"


def vector_rows(setup: Setup) -> pl.DataFrame:
    return scored(setup.corpus.live(pl.col("split") == setup.split, _RECENT))


def pattern_rows(setup: Setup) -> pl.DataFrame:
    return labelled_rows(setup.corpus, setup.knowledge, setup.split)


def cvss(setup: Setup, benchmark: str) -> None:
    """As users get it, from the description alone. No suggestion counts as the commonest vector."""
    rows = vector_rows(setup)
    seen = scored(setup.corpus.live(pl.col("split") == "train", _RECENT))
    commonest = (
        (seen if len(seen) else rows).group_by("vector", "score").len().sort("len", "vector").row(-1)[:2]
    )
    of_commonest, cves = _accuracies(rows, [commonest] * len(rows)), rows["id"].to_list()
    for engine in setup.engines:
        report = _analyzer(setup, engine, Question.CVSS).map(_unlabelled(rows))
        suggested = [result.suggested_cvss for result in report]
        answers = [(found.vector, found.score) if found else commonest for found in suggested]
        accuracies, add = _accuracies(rows, answers), partial(setup.scores.add, benchmark, engine)
        for metric, values in accuracies.items():
            add(metric, cves, mean_of(values), mean_of(of_commonest[metric]))
        answered = np.array([found is not None for found in suggested])
        add("suggested", cves, mean_of(answered))

        sure = np.array([result.cvss_verdict is Verdict.SURE for result in report])
        add("sure", cves, mean_of(sure))
        add("severity right when sure", rows["id"].filter(sure).to_list(), mean_of(accuracies[_RATING][sure]))
        confidence = np.array(
            [found.confidence[metric] for found in suggested if found for metric in CVSS_VALUES]
        )
        right = _right_metrics(rows, answers)[answered].ravel()
        owners = np.repeat(rows["id"].filter(answered), len(CVSS_VALUES)).tolist()
        add("metrics' calibration error", owners, partial(metrics.calibration_error, confidence, right))


def capec(setup: Setup, benchmark: str) -> None:
    """The patterns that a CVE block would list, against the CNA's own: with its CWE, and without.

    Some CNAs' tools paste the pattern's name into the description, so the other CVEs are also scored apart.
    """
    rows = pattern_rows(setup)
    ids, texts, gold = rows["id"], rows["description"], rows["capec_cna"].to_list()
    unnamed = np.array(
        [
            not any(searchable(setup.knowledge[id].name).strip() in searchable(text) for id in patterns)
            for text, patterns in zip(texts, gold, strict=True)
        ]
    )
    stating = [Vulnerability(cve, text, tuple(cwes)) for cve, text, cwes, _ in rows.iter_rows()]
    analyzer = _analyzer(setup, list(setup.engines)[-1], Question.CWE)
    for given, records in (("CWE stated", stating), ("text alone", _unlabelled(rows))):
        firsts = [next((pattern.id for pattern in r.attack_patterns), None) for r in analyzer.map(records)]
        listed = np.array([first is not None for first in firsts])
        right = np.array([first in patterns for first, patterns in zip(firsts, gold, strict=True)])
        for subset, among in ((given, np.ones_like(unnamed)), (f"{given}, pattern not named", unnamed)):
            add = partial(setup.scores.add, benchmark, subset)
            add("listed", ids.filter(among).to_list(), mean_of(listed[among]))
            add("right when listed", ids.filter(among & listed).to_list(), mean_of(right[among & listed]))
            add("listed and right", ids.filter(among).to_list(), mean_of(right[among]))


def _analyzer(setup: Setup, engine: CweEngine, only: Question) -> Analyzer:
    return Analyzer(only=only, explain=False, cwe_engine=engine, models=setup.models, store=False)


def _unlabelled(rows: pl.DataFrame) -> list[Vulnerability]:
    return [Vulnerability(cve, text) for cve, text in rows.select("id", "description").iter_rows()]


def _right_metrics(rows: pl.DataFrame, answers: list[tuple[str, float]]) -> Mask:
    """Rows by metrics, given a vector and its score for each row."""
    right: Mask = value_columns([vector for vector, _ in answers]) == value_columns(rows["vector"].to_list())
    return right


def _accuracies(rows: pl.DataFrame, answers: list[tuple[str, float]]) -> dict[str, Floats | Mask]:
    right, scores = _right_metrics(rows, answers), np.array([score for _, score in answers])
    ratings = zip(map(Severity.of_score, scores), map(Severity.of_score, rows["score"]), strict=True)
    return {
        "metrics right": right.mean(axis=1),
        "whole vector right": right.all(axis=1),
        _RATING: np.array([suggested is stated for suggested, stated in ratings]),
        "mean error of the score": np.abs(scores - rows["score"].to_numpy()),
    }
