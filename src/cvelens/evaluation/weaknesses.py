"""The CVE to CWE benchmarks. docs/evaluation.md defines each."""

from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np
import polars as pl

from cvelens.analyzer.analyzer import Analyzer
from cvelens.domain.options import CweEngine, Labeller, Scope
from cvelens.domain.report import FlagKind, Verdict
from cvelens.domain.vulnerability import Vulnerability
from cvelens.evaluation import metrics
from cvelens.evaluation.figures import mean_of
from cvelens.evaluation.setup import Setup
from cvelens.evaluation.typed import first_weakness
from cvelens.knowledge import Kind
from cvelens.models.arrays import Floats, Ints, Mask, best_columns, pick
from cvelens.training.corpus import LABELLERS, gold_weaknesses, label_matrix
from cvelens.training.v2w.recipe import COMMON16
from cvelens.training.weaknesses import SURE_PRECISION, score_texts
from cvelens.weaknesses.engine import WeaknessEngine
from cvelens.weaknesses.scope import admits

_RARE_BELOW = 50
_YEAR = pl.col("year")


def answerable(setup: Setup, benchmark: str) -> list[str]:
    """The entries that a benchmark's answers come from."""
    every = setup.knowledge.ids(Kind.WEAKNESS, retired=True)
    fine = [cwe for cwe in every if admits(Scope.FINE, setup.knowledge, cwe)]
    return {"common16": [cwe for cwe in every if cwe in COMMON16], "year2021": fine, "year2024": fine}.get(
        benchmark, every
    )


def scored_rows(setup: Setup, benchmark: str) -> pl.DataFrame:
    """A benchmark's rows, with their right answers in `gold`."""
    ids, held_out = answerable(setup, benchmark), pl.col("split") == setup.split
    if benchmark in ("recent", "rare"):
        gold = pl.concat_list(LABELLERS).list.unique().list.filter(pl.element().is_in(ids))
        rows = setup.corpus.live(held_out).with_columns(gold=gold).filter(pl.col("gold").list.len() > 0)
        if benchmark == "recent":
            return rows.filter(_YEAR >= 2024)
        common = [
            cwe for cwe, count in zip(ids, train_counts(setup, ids), strict=True) if count >= _RARE_BELOW
        ]
        return rows.filter(~pl.col("gold").list.eval(pl.element().is_in(common)).list.any())
    among = {
        "common16": held_out & (_YEAR <= 2023),
        "year2021": held_out & (_YEAR == 2021),
        "year2024": (_YEAR == 2024) & (held_out | (setup.split == "test")),
    }[benchmark]
    gold = pl.col("cwe_nvd").list.filter(~pl.element().str.starts_with("NVD-CWE"))
    single = (pl.col("gold").list.len() == 1) & pl.col("gold").list.first().is_in(ids)
    return setup.corpus.live(among).with_columns(gold=gold).filter(single)


def train_counts(setup: Setup, ids: Sequence[str], *among: pl.Expr) -> Floats:
    counts: Floats = gold_weaknesses(setup.corpus.live(pl.col("split") == "train", *among), ids).sum(axis=0)
    return counts


def gold_mask(rows: pl.DataFrame, ids: Sequence[str]) -> Mask:
    return label_matrix(rows["gold"], ids).toarray() > 0


def single_label(setup: Setup, benchmark: str) -> None:
    """V2W-LLM's benchmarks, with engines that have seen nothing after 2023."""
    rows, ids = scored_rows(setup, benchmark), answerable(setup, benchmark)
    gold = rows["gold"].list.first().replace_strict(ids, range(len(ids))).to_numpy()
    frequent = np.full_like(gold, train_counts(setup, ids, _YEAR <= 2023).argmax())
    for (name, engine), labeller in product(setup.engines_to_2023.items(), Labeller):
        predicted = _scores(engine.following(labeller), rows, ids).argmax(axis=1)
        add = partial(setup.scores.add, benchmark, f"{name}, labeller {labeller}")
        add("accuracy", rows["id"].to_list(), mean_of(predicted == gold), mean_of(frequent == gold))
        if benchmark == "common16":
            f1s = (
                partial(metrics.class_average, "F1", False, gold, answers)
                for answers in (predicted, frequent)
            )
            add("macro-F1", rows["id"].to_list(), *f1s)


def any_label(setup: Setup, benchmark: str) -> None:
    """The loaded engines, where any source's label is right."""
    rows, ids = scored_rows(setup, benchmark), answerable(setup, benchmark)
    cves, gold = rows["id"].to_list(), gold_mask(rows, ids)
    frequent = gold[:, np.argsort(-train_counts(setup, ids))[:3]]
    for name, engine in setup.engines.items():
        scores = _scores(engine, rows, ids)
        top: Ints = best_columns(scores, 3)
        hits, add = pick(gold, top), partial(setup.scores.add, benchmark, name)
        for metric, k in (("accuracy", 1), ("top-3 accuracy", 3)):
            add(metric, cves, mean_of(metrics.hit_at(hits, k)), mean_of(metrics.hit_at(frequent, k)))
        if benchmark == "recent":
            first = engine.calibration(pick(scores, top)[:, 0]), hits[:, 0]
            # The plot shows the default engine, which comes last.
            setup.scores.first_answers["CWE, recent"] = first
            add("answered at 90% precision", cves, partial(metrics.coverage_at, SURE_PRECISION, *first))
            add("calibration error", cves, partial(metrics.calibration_error, *first))
            _under_defaults(setup, rows, name)


def flags(setup: Setup, benchmark: str) -> None:
    """Flags on the CNA's or else NVD's label, against MITRE's Top 25 re-mapping of the same CVE."""
    stated = pl.when(pl.col("cwe_cna").list.len() > 0).then("cwe_cna").otherwise("cwe_nvd")
    rows = (
        setup.corpus.live(pl.col("split") == setup.split, pl.col("cwe_top25").list.len() > 0)
        .select("id", "description", stated.list.filter(pl.element().str.contains(r"^CWE-\d")), "cwe_top25")
        .rows()
    )
    report = Analyzer(only="cwe", explain=False, models=setup.models).map(
        Vulnerability(cve, text, tuple(cwes)) for cve, text, cwes, _ in rows
    )
    judged = []
    for result, (*_, remapped) in zip(report, rows, strict=True):
        raised = {flag.cwe: flag for flag in result.flags}
        for cwe in result.cwe:
            flag = raised.get(cwe)
            kind = "contradicted" if flag and flag.kind is FlagKind.CONTRADICTED else "bad usage"
            better = flag.better.id in remapped if flag and flag.better else None
            judged.append((result.id, kind if flag else "not flagged", cwe not in remapped, better))
    table = pl.DataFrame(judged, {"id": str, "kind": str, "dropped": bool, "better": bool}, orient="row")
    for (kind,), group in sorted(table.partition_by("kind", as_dict=True).items()):
        for column, metric in (
            ("dropped", "Top 25 dropped the label"),
            ("better", "Top 25 chose the better entry"),
        ):
            known = group.drop_nulls(column)
            setup.scores.add(
                benchmark, kind, metric, known["id"].to_list(), mean_of(known[column].to_numpy())
            )


def _under_defaults(setup: Setup, rows: pl.DataFrame, engine: CweEngine) -> None:
    analyzer = Analyzer(only="cwe", explain=False, cwe_engine=engine, models=setup.models)
    report = analyzer.map(rows.select("id", "description"))
    sure = np.array([result.weakness_verdict is Verdict.SURE for result in report])
    right = np.array(
        [first_weakness(r) in gold for r, gold in zip(report, rows["gold"].to_list(), strict=True)]
    )
    add = partial(setup.scores.add, "recent", f"{engine}, default settings")
    add("answered", rows["id"].to_list(), mean_of(sure))
    add("precision", rows["id"].filter(sure).to_list(), mean_of(right[sure]))


def _scores(engine: WeaknessEngine, rows: pl.DataFrame, ids: Sequence[str]) -> Floats:
    columns = {cwe: column for column, cwe in enumerate(engine.ids)}
    return score_texts(engine, rows["description"].to_list())[:, [columns[cwe] for cwe in ids]]
