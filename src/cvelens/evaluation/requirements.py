"""What each benchmark needs that a corpus can lack."""

import polars as pl

from cvelens.domain.errors import CvelensError
from cvelens.evaluation import exploitation, folds, severity, techniques, typed, v2w, weaknesses
from cvelens.evaluation.benchmarks import BENCHMARKS, ON_REQUEST
from cvelens.evaluation.new_entries import new_entries
from cvelens.evaluation.setup import Setup
from cvelens.training.corpus import LABELLERS
from cvelens.training.techniques import DEFAULT_CONVENTION

_LEAST_WEAKNESSES = 200


def lacking(setup: Setup, benchmark: str) -> str | None:
    """Why the benchmark cannot run, if it cannot."""
    run, corpus = BENCHMARKS[benchmark], setup.corpus
    trained_on = corpus.live(pl.col("split") == "train")
    if run is weaknesses.single_label and not (trained_on["year"] <= 2023).any():
        return "the data has no CVEs up to 2023 to learn from"
    if run is new_entries:
        labels = trained_on.select(pl.concat_list(LABELLERS).explode()).to_series()
        if labels.n_unique() < _LEAST_WEAKNESSES:
            return "the data has too few kinds of weakness to withhold some"
    if run in (weaknesses.single_label, weaknesses.any_label):
        return (
            "the data has none of its CVEs" if weaknesses.scored_rows(setup, benchmark).is_empty() else None
        )
    if run in (v2w.main, v2w.strategies):
        return (
            "the data has no CVEs of common16"
            if weaknesses.scored_rows(setup, "common16").is_empty()
            else None
        )
    if run is severity.cvss:
        return "the data has no CVSS 3 vectors of 2024 on" if severity.vector_rows(setup).is_empty() else None
    if run is severity.capec:
        return "the data has no CAPEC labels" if severity.pattern_rows(setup).is_empty() else None
    if run is exploitation.procedures:
        named = exploitation.named_by_procedures(setup)
        return "ATT&CK's procedures name none of its CVEs" if named.is_empty() else None
    if run is typed.bounty:
        return "the data has no bounty_titles.parquet" if typed.bounty_titles(setup) is None else None
    if run is typed.typed:
        return "its cases have no val part" if setup.split == "val" else None
    if run is weaknesses.flags:
        remapped = corpus.live(pl.col("split") == setup.split, pl.col("cwe_top25").list.len() > 0)
        return "the data has no CWE Top 25 labels" if remapped.is_empty() else None
    if benchmark == "trace-llm" and not setup.llm:
        return "it needs a model, named with --llm"
    as_in_paper = run is techniques.paper or benchmark in ON_REQUEST
    needed = {*folds.TRACE_SETS, *folds.REPORTED_SETS} if as_in_paper else {DEFAULT_CONVENTION}
    if absent := needed - set(corpus.attack_labels["dataset"]):
        return f"the data has no technique labels from {', '.join(sorted(absent))}"
    if run is techniques.circl and not corpus.attack_labels["circl_test"].any():
        return "the data does not mark CIRCL's test CVEs"
    if as_in_paper:
        try:
            corpus.knowledge(techniques.TRACE_ATTACK_VERSION)
        except CvelensError:
            return f"the data has no ATT&CK {techniques.TRACE_ATTACK_VERSION}"
    return None
