"""Which labelled CVEs each ATT&CK benchmark learns from, and which it scores."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import polars as pl

from cvelens.training.technique_labels import ANALYST_SETS, CURATED_SETS, FOLDS, MODEL_SET
from cvelens.training.trace import VALIDATION_SETS

TRACE_SETS = ("kev", "atcm", "enisa")
REPORTED_SETS = ("kev", "atcm", "cve2attack", "smet")
_FOLD, _DATASET, _CIRCL_TEST = pl.col("fold"), pl.col("dataset"), pl.col("circl_test")


@dataclass(frozen=True)
class Fold:
    number: int
    train: pl.DataFrame
    scored: pl.DataFrame
    validation: pl.DataFrame = field(default_factory=pl.DataFrame)

    def with_model_labels(self, records: pl.DataFrame) -> Fold:
        """Model-labelled CVEs are in no dataset; one worded like a scored CVE is left out too."""
        extra = records.filter(
            _DATASET == MODEL_SET, ~pl.col("wording").is_in(self.scored["wording"].implode())
        )
        return replace(self, train=pl.concat([self.train, extra]))

    def datasets(self) -> Iterator[tuple[str, pl.DataFrame]]:
        """The scored rows of each."""
        for (name,), rows in self.scored.partition_by("dataset", as_dict=True).items():
            yield name, rows


def in_training_folds(fold: int) -> pl.Expr:
    """The rows to learn from when `fold` is tested and the next one validates."""
    return ~_FOLD.is_in([fold, (fold + 1) % FOLDS])


def paper_folds(records: pl.DataFrame, split: str) -> Iterator[Fold]:
    """TRACE's protocol. Its other datasets are scored on every CVE that it did not develop on."""
    internal = _DATASET.is_in(TRACE_SETS)
    for fold in range(FOLDS):
        train = records.filter(_DATASET.is_in(["kev", "atcm"]), in_training_folds(fold))
        developed = records.filter(internal, fold != _FOLD)["id"].implode()
        tested = pl.when(internal).then(fold == _FOLD).otherwise(~pl.col("id").is_in(developed))
        scored = tested if split == "test" else (fold + 1) % FOLDS == _FOLD
        yield Fold(fold, train, records.filter(_DATASET.is_in([*REPORTED_SETS, "cgvm2", "enisa"]), scored))


def trace_folds(records: pl.DataFrame, split: str) -> Iterator[Fold]:
    """`paper_folds`, learning from enisa too and with the validation rows that choose a checkpoint."""
    for fold in paper_folds(records, split):
        train = records.filter(_DATASET.is_in(TRACE_SETS), in_training_folds(fold.number))
        validation = records.filter(_DATASET.is_in(VALIDATION_SETS), (fold.number + 1) % FOLDS == _FOLD)
        yield Fold(fold.number, train, fold.scored, validation)


def shipped_folds(records: pl.DataFrame, split: str) -> Iterator[Fold]:
    for fold in range(FOLDS):
        scored = fold if split == "test" else (fold + 1) % FOLDS
        train = records.filter(_DATASET.is_in(ANALYST_SETS), ~_FOLD.is_in([fold, scored]))
        yield Fold(fold, train, records.filter(_DATASET.is_in(REPORTED_SETS), scored == _FOLD))


def circl_folds(records: pl.DataFrame, split: str) -> Iterator[Fold]:
    """VulnTrain's one split, where a CVE has the labels of all CTID's sets. Fold 0 stands in for `val`."""
    curated = records.filter(_DATASET.is_in(CURATED_SETS))
    held_out = _CIRCL_TEST if split == "test" else ~_CIRCL_TEST & (_FOLD == 0)
    scored = curated.filter(held_out).with_columns(
        pl.col("parents").explode().unique(maintain_order=True).implode().over("id"), dataset=pl.lit("circl")
    )
    yield Fold(
        0, curated.filter(~_CIRCL_TEST, ~held_out), scored.unique("id", keep="first", maintain_order=True)
    )
