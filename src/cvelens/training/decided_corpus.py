"""A Corpus that also teaches what the user's analysts have decided."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import msgspec
import polars as pl

from cvelens.domain.decision import Decision, standing
from cvelens.domain.errors import CvelensError
from cvelens.training.corpus import LABELLERS, WORDING, Corpus

_DECIDED = pl.Schema({"key": str, "description": str, "accepted": list[str], "rejected": list[str]})


def with_decisions(corpus: Corpus, history: Sequence[Decision], dataset: str) -> Corpus:
    """Each vulnerability with an accepted answer becomes a training row, whose techniques join `dataset`.

    What was rejected is struck from the labels that the corpus has for that CVE.
    """
    decided = _decided(corpus, history)
    taught = decided.filter(pl.col("description").is_not_null(), pl.col("accepted").list.len() > 0)
    if taught.is_empty() and not decided["key"].is_in(corpus.cves["id"].implode()).any():
        raise CvelensError("no decision accepts an answer for a description, so there is nothing to add")
    # Models cite the ids of their examples, so these say nothing of the user's own.
    taught = taught.with_columns(id=pl.format("decision-{}", pl.int_range(1, pl.len() + 1)))
    rows = taught.select(
        "id",
        "description",
        **dict.fromkeys(("cwe_nvd", "cwe_top25", "cwe_cisa", "capec_cna"), pl.lit([], pl.List(str))),
        cwe_cna=pl.col("accepted").list.filter(pl.element().str.starts_with("CWE-")),
        rejected=False,
        split=pl.lit("train"),
        # The newest rows weigh the most.
        year=pl.lit(corpus.cves["year"].max()),
    )
    labels = (
        taught.select(cve="id", technique="accepted")
        .explode("technique")
        .filter(pl.col("technique").str.starts_with("T"))
        .with_columns(dataset=pl.lit(dataset), role=pl.lit("uncategorized"), circl_test=False)
    )
    struck = decided.select(cve="key", technique="rejected").explode("technique")
    kept = corpus.attack_labels.join(struck, on=["cve", "technique"], how="anti", maintain_order="left")
    parent = pl.col("technique").str.head(len("T1059"))
    kept = kept.join(
        struck, left_on=["cve", parent], right_on=["cve", "technique"], how="anti", maintain_order="left"
    )
    return replace(
        corpus,
        cves=pl.concat([_corrected(corpus.cves, decided, taught), rows], how="diagonal_relaxed"),
        attack_labels=pl.concat([kept, labels], how="diagonal_relaxed"),
        checksums=corpus.checksums | {"decisions": hashlib.sha256(msgspec.json.encode(history)).hexdigest()},
    )


def _decided(corpus: Corpus, history: Sequence[Decision]) -> pl.DataFrame:
    by_subject: defaultdict[str, list[Decision]] = defaultdict(list)
    for decision in history:
        by_subject[decision.key()].append(decision)
    known = dict(
        corpus.cves.filter(pl.col("id").is_in(list(by_subject))).select("id", "description").iter_rows()
    )
    rows = []
    for key, own in by_subject.items():
        text = next((d.description for d in reversed(own) if d.description.strip()), known.get(key))
        answers = standing(own)
        accepted = [answer for answer in answers if answers[answer]]
        rejected = [answer for answer in answers if not answers[answer]]
        rows.append((key, text or None, accepted, rejected))
    return pl.DataFrame(rows, _DECIDED, orient="row")


def _corrected(cves: pl.DataFrame, decided: pl.DataFrame, taught: pl.DataFrame) -> pl.DataFrame:
    """A text that is now learned from can no longer serve to calibrate."""
    struck = decided.select(id="key", struck="rejected")
    learned = WORDING.is_in(taught.select(WORDING).to_series().implode())
    return (
        cves.join(struck, on="id", how="left", maintain_order="left")
        .with_columns(
            *(
                pl.when(pl.col("struck").is_null())
                .then(name)
                .otherwise(pl.col(name).list.set_difference("struck"))
                for name in LABELLERS
            ),
            split=pl.when(learned).then(pl.lit("train")).otherwise("split"),
        )
        .drop("struck")
    )
