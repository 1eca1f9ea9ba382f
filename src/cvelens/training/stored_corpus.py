"""A Corpus from the user's store, so that anyone can train after `cvelens update`."""

import hashlib
from functools import partial

import polars as pl

from cvelens.domain.errors import CvelensError
from cvelens.store import Store
from cvelens.store.catalogues import stored_knowledge
from cvelens.store.feeds import LISTS
from cvelens.training.corpus import WORDING, Corpus
from cvelens.training.technique_labels import FOLDS

_SPLITS = ("train",) * 8 + ("val", "test")
_CVES = {
    "id": str,
    "description": str,
    "cvss": str,
    "rejected": int,
    **dict.fromkeys(LISTS, str),
    "split": str,
}
_LABELS = {"dataset": str, "cve": str, "technique": str, "role": str, "fold": int, "circl_test": int}
_LABELS_QUERY = f"""
    SELECT {", ".join(_LABELS)} FROM attack_labels LEFT JOIN folds USING (cve)
    WHERE cve IN (SELECT id FROM cves WHERE description NOTNULL) ORDER BY dataset, attack_labels.rowid"""


def stored_corpus(store: Store) -> Corpus:
    """The store's CVEs and labels, with a split and a fold for each.

    One that was imported is kept, and shared by CVEs worded alike. The rest come from a hash of the wording.
    """
    rows = store.rows(f"SELECT {', '.join(_CVES)} FROM cves ORDER BY id")
    cves = pl.DataFrame(rows, _CVES, orient="row").with_columns(
        pl.col(LISTS).str.extract_all(r"\S+"),
        pl.col("rejected").cast(bool),
        pl.col("description").fill_null(""),
    )
    if cves.is_empty():
        raise CvelensError("the store has no CVEs; run `cvelens update`, or name a data folder")
    cves = cves.with_columns(wording=WORDING)
    labels = pl.DataFrame(store.rows(_LABELS_QUERY), _LABELS, orient="row").join(
        cves.select("wording", cve="id"), on="cve", maintain_order="left"
    )
    splits = _bucket(cves["wording"], b"split", len(_SPLITS)).replace_strict(dict(enumerate(_SPLITS)))
    return Corpus.of(
        _filled(cves, "split", splits),
        _filled(labels, "fold", _bucket(labels["wording"], b"fold", FOLDS)).with_columns(
            pl.col("circl_test").cast(bool).fill_null(False)
        ),
        partial(stored_knowledge, store),
        [store.path],
    )


def _bucket(wordings: pl.Series, purpose: bytes, count: int) -> pl.Series:
    """A number below `count` for each wording. Polars' own hash can change between its releases."""
    digests = (hashlib.blake2b(wording.encode(), digest_size=8, person=purpose) for wording in wordings)
    return pl.Series([int.from_bytes(digest.digest()) % count for digest in digests], dtype=pl.Int64)


def _filled(table: pl.DataFrame, column: str, drawn: pl.Series) -> pl.DataFrame:
    """Fill the column's gaps from rows worded alike or, failing that, from `drawn`."""
    stated = pl.col(column)
    return table.with_columns(pl.coalesce(stated, stated.max().over("wording"), drawn)).drop("wording")
