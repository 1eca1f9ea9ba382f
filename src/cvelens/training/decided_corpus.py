"""A Corpus with the user's analysts' decisions as further labels."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import msgspec
import polars as pl

from cvelens.domain.decision import Decision
from cvelens.domain.entry_ids import IdKind, kind_of
from cvelens.domain.errors import CvelensError
from cvelens.store.standing import standing
from cvelens.training.corpus import LABELLERS, WORDING, Corpus

# `weaknesses` and `techniques` are the accepted ones.
_DECIDED = pl.Schema(
    {"key": str, "description": str, "weaknesses": list[str], "techniques": list[str], "rejected": list[str]}
)


def with_decisions(corpus: Corpus, history: Sequence[Decision], dataset: str) -> Corpus:
    """Each vulnerability with an accepted answer becomes a training row, whose techniques join `dataset`.

    What was rejected is struck from the labels that the corpus has for that CVE.
    """
    decided = _decided(corpus, history)
    accepts_any = pl.concat_list("weaknesses", "techniques").list.len() > 0
    examples = decided.filter(pl.col("description").is_not_null(), accepts_any)
    if examples.is_empty() and not decided["key"].is_in(corpus.cves["id"].implode()).any():
        raise CvelensError("no decision accepts an answer for a description, so there is nothing to add")
    # Models cite the ids of their examples, so these say nothing of the user's own.
    examples = examples.with_columns(id=pl.format("decision-{}", pl.int_range(1, pl.len() + 1)))
    rows = examples.select(
        "id",
        "description",
        **dict.fromkeys(("cwe_nvd", "cwe_top25", "cwe_cisa", "capec_cna"), pl.lit([], pl.List(str))),
        cwe_cna="weaknesses",
        rejected=False,
        split=pl.lit("train"),
        # The newest rows weigh the most.
        year=pl.lit(corpus.cves["year"].max()),
    )
    labels = (
        examples.select(cve="id", technique="techniques")
        .explode("technique")
        .drop_nulls("technique")
        .with_columns(dataset=pl.lit(dataset), role=pl.lit("uncategorized"), circl_test=False)
    )
    removed = decided.select(cve="key", technique="rejected").explode("technique")
    kept = corpus.attack_labels.join(removed, on=["cve", "technique"], how="anti", maintain_order="left")
    parent = pl.col("technique").str.head(len("T1059"))
    kept = kept.join(
        removed, left_on=["cve", parent], right_on=["cve", "technique"], how="anti", maintain_order="left"
    )
    return replace(
        corpus,
        cves=pl.concat([_corrected(corpus.cves, decided, examples), rows], how="diagonal_relaxed"),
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
        weaknesses = [answer for answer in accepted if kind_of(answer) is IdKind.CWE]
        techniques = [answer for answer in accepted if kind_of(answer) is IdKind.TECHNIQUE]
        rows.append((key, text or None, weaknesses, techniques, rejected))
    return pl.DataFrame(rows, _DECIDED, orient="row")


def _corrected(cves: pl.DataFrame, decided: pl.DataFrame, examples: pl.DataFrame) -> pl.DataFrame:
    """The CVEs without their rejected labels. Any worded like a new training row moves to `train`."""
    removed = decided.select(id="key", removed="rejected")
    learned = WORDING.is_in(examples.select(WORDING).to_series().implode())
    return (
        cves.join(removed, on="id", how="left", maintain_order="left")
        .with_columns(
            *(
                pl.when(pl.col("removed").is_null())
                .then(name)
                .otherwise(pl.col(name).list.set_difference("removed"))
                for name in LABELLERS
            ),
            split=pl.when(learned).then(pl.lit("train")).otherwise("split"),
        )
        .drop("removed")
    )
