"""Technique labels, from analysts and model-labelled, as one table in one ATT&CK release's terms."""

import polars as pl

from cvelens.domain.report import Role
from cvelens.knowledge import Knowledge, Relation
from cvelens.training.corpus import LABELLERS, MODEL_WRITTEN, WORDING, Corpus

ANALYST_SETS = ("kev", "kev-july", "atcm", "atcm-early", "cve2attack", "smet")
MODEL_SET = "model"
CURATED_SETS = ("kev", "kev-july", "atcm", "atcm-early")
"""CTID's own mappings."""
FOLDS = 5

_ROLES = {"exploitation_technique": Role.EXPLOITATION.value, "uncategorized": None}


def labelled_records(corpus: Corpus, knowledge: Knowledge) -> pl.DataFrame:
    """A row for each dataset and CVE: the record, its `parents`, and its `labels` as published.

    `wording` is equal for descriptions that differ only in digits, case or punctuation.
    """
    analysts = corpus.attack_labels.with_columns(pl.col("role").replace(_ROLES)).rename({"cve": "id"})
    labels = pl.concat([analysts, _model_labels(corpus, knowledge)], how="diagonal")
    published = labels["technique"].unique().to_list()
    labels = labels.with_columns(
        parent=pl.col("technique").replace_strict({t: knowledge.parent_technique(t) for t in published}),
        technique=pl.col("technique").replace_strict({t: knowledge.current(t) for t in published}),
    ).drop_nulls("parent")
    rows = labels.group_by("dataset", "id", maintain_order=True).agg(
        pl.col("fold", "circl_test", "text").first(),
        parents=pl.col("parent").unique(maintain_order=True),
        labels=pl.struct("technique", "parent", "role").unique(maintain_order=True),
    )
    return _with_records(rows, corpus)


def exposure_records(corpus: Corpus) -> pl.DataFrame:
    """The rows model-labelled by the guide: each record, with lists `product`, `way_in` and `impact`.

    They are real CVEs that are in no dataset, and invented descriptions for what few of those show.
    """
    real = pl.read_csv(MODEL_WRITTEN / "technique_exposure.csv").rename({"cve": "id"})
    invented = pl.read_csv(MODEL_WRITTEN / "technique_exposure_examples.csv")
    invented = invented.with_columns(id=pl.format("written-{}", pl.int_range(pl.len())))
    labels = pl.col("product", "way_in", "impact").fill_null("").str.extract_all(r"\S+")
    rows = _with_records(pl.concat([real, invented], how="diagonal").with_columns(labels), corpus)
    in_a_dataset = corpus.cves.filter(pl.col("id").is_in(corpus.attack_labels["cve"].implode()))
    return rows.filter(~pl.col("wording").is_in(in_a_dataset.select(WORDING).to_series().implode()))


def _with_records(rows: pl.DataFrame, corpus: Corpus) -> pl.DataFrame:
    """Join rows to their CVEs by `id`. One that the corpus lacks is dropped, unless it has its own `text`."""
    # The CWE that a record shows first: NVD's, else another source's.
    weaknesses = (pl.col(source).list.filter(pl.element().str.contains(r"^CWE-\d")) for source in LABELLERS)
    stated = pl.coalesce(pl.when(cwe.list.len() > 0).then(cwe) for cwe in weaknesses)
    records = corpus.cves.filter(pl.col("id").is_in(rows["id"].implode())).select(
        "id", "description", "cvss", cwe=stated, capec="capec_cna"
    )
    return (
        rows.join(records, on="id", how="left", maintain_order="left")
        .with_columns(pl.col("cwe", "capec").fill_null([]), description=pl.coalesce("description", "text"))
        .drop_nulls("description")
        .with_columns(wording=WORDING)
        .drop("text")
    )


def _model_labels(corpus: Corpus, knowledge: Knowledge) -> pl.DataFrame:
    """CVEs that are in no dataset, and invented descriptions for techniques that few CVEs show."""
    real = pl.read_csv(MODEL_WRITTEN / "technique_labels.csv").rename({"cve": "id"})
    real = real.filter(~pl.col("id").is_in(corpus.attack_labels["cve"].implode()))
    invented = pl.read_csv(MODEL_WRITTEN / "technique_examples.csv")
    invented = invented.with_columns(id=pl.format("written-{}", pl.int_range(pl.len())))
    labels = (
        pl.concat([real, invented], how="diagonal")
        .unpivot(
            [role.value for role in Role], index=["id", "text"], variable_name="role", value_name="technique"
        )
        .with_columns(pl.col("technique").str.extract_all(r"T[\d.]+"), dataset=pl.lit(MODEL_SET))
        .explode("technique")
        .drop_nulls("technique")
    )
    newer = [technique for technique in labels["technique"].unique() if technique not in knowledge]
    if not newer:
        return labels
    # An older release knows a new technique by the one that it replaced.
    newest = corpus.knowledge()
    former = {new: old for new in newer for old in newest.sources(Relation.REVOKED_BY, new)}
    return labels.with_columns(pl.col("technique").replace(former))
