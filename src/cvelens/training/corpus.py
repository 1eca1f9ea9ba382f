"""A data folder: CVEs with their CWE labels, analysts' ATT&CK labels, and the catalogues."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from cvelens.domain.errors import InputError
from cvelens.knowledge import Knowledge
from cvelens.knowledge.files import read_catalogues

if TYPE_CHECKING:
    from scipy.sparse import csr_array

LABELLERS = ("cwe_nvd", "cwe_top25", "cwe_cisa", "cwe_cna")
MODEL_WRITTEN = Path(__file__).parent / "data"
WORDING = pl.col("description").str.to_lowercase().str.replace_all("[^a-z]", "")
"""Equal for descriptions that differ only in digits, case or punctuation."""
_COLUMNS = {
    "cves.parquet": ("id", "description", "cvss", "rejected", *LABELLERS, "capec_cna", "split"),
    "attack_labels.parquet": ("dataset", "cve", "technique", "role", "fold", "circl_test"),
}
_TEXTS = {"id": pl.String, "labeller": pl.String, "kind": pl.String, "text": pl.String, "split": pl.String}


@dataclass(frozen=True)
class Corpus:
    cves: pl.DataFrame
    attack_labels: pl.DataFrame
    catalogues: Callable[[str | None], Knowledge]
    """From a version of ATT&CK, or None for the newest."""
    checksums: dict[str, str]
    folder: Path | None = None
    """The data folder, which may hold further tables. None for the store."""

    @classmethod
    def load(cls, folder: Path) -> Corpus:
        cves, attack_labels = (_read(folder / name, columns) for name, columns in _COLUMNS.items())
        catalogues = partial(read_catalogues, folder / "catalogues")
        sources = [*(folder / name for name in _COLUMNS), *folder.glob("texts.parquet")]
        return replace(cls.of(cves, attack_labels, catalogues, sources), folder=folder)

    @classmethod
    def of(
        cls,
        cves: pl.DataFrame,
        attack_labels: pl.DataFrame,
        catalogues: Callable[[str | None], Knowledge],
        sources: Sequence[Path],
    ) -> Corpus:
        """From the two tables of a data folder, and the files that they came from."""
        cves = cves.with_columns(
            pl.col(*LABELLERS, "capec_cna").fill_null([]),
            pl.col("description").fill_null(""),
            year=pl.col("id").str.slice(4, 4).cast(pl.Int32),
        )
        written = {
            file.relative_to(MODEL_WRITTEN).as_posix(): file for file in sorted(MODEL_WRITTEN.rglob("*.*"))
        }
        files = {file.name: file for file in sources} | written
        checksums = {name: hashlib.sha256(file.read_bytes()).hexdigest() for name, file in files.items()}
        return cls(cves, attack_labels, catalogues, checksums)

    @property
    def published_checksums(self) -> dict[str, str]:
        """Without those of the project's model-written files."""
        return {
            name: digest for name, digest in self.checksums.items() if not (MODEL_WRITTEN / name).exists()
        }

    @property
    def weakness_checksums(self) -> dict[str, str]:
        """Without those of the files that hold techniques."""
        return {
            name: digest
            for name, digest in self.checksums.items()
            if not name.startswith(("attack", "technique"))
        }

    @cached_property
    def texts(self) -> pl.DataFrame:
        """Titles and advisories with a CWE, where the data folder has them. Only a CVE's has a year."""
        texts = self.optional_table("texts.parquet", [*_TEXTS, "cwe"])
        if texts is None:
            texts = pl.DataFrame(schema={**_TEXTS, "cwe": pl.List(pl.String)})
        return texts.with_columns(year=pl.col("id").str.extract(r"^CVE-(\d{4})-").cast(pl.Int32))

    def optional_table(self, name: str, columns: Sequence[str]) -> pl.DataFrame | None:
        path = self.folder and self.folder / name
        return _read(path, columns) if path and path.is_file() else None

    def knowledge(self, attack_version: str | None = None) -> Knowledge:
        return self.catalogues(attack_version)

    def live(self, *conditions: pl.Expr) -> pl.DataFrame:
        """The CVEs that are not rejected and meet the conditions."""
        return self.cves.filter(~pl.col("rejected"), *conditions)


def label_matrix(labels: pl.Series, ids: Sequence[str]) -> csr_array:
    """Rows by `ids`, from a list of labels for each row. Labels outside `ids` are left out."""
    # `cvelens v2w data` reads a corpus without the train extra.
    from scipy.sparse import csr_array

    cells = (
        labels.to_frame("label")
        .with_row_index()
        .explode("label")
        .join(pl.DataFrame({"label": ids}).with_row_index("column"), on="label")
        .unique()
    )
    places = (cells["index"].to_numpy(), cells["column"].to_numpy())
    return csr_array((np.ones(len(cells), np.float32), places), (len(labels), len(ids)))


def gold_weaknesses(cves: pl.DataFrame, ids: Sequence[str]) -> csr_array:
    """Rows by `ids`: what any source says."""
    return label_matrix(cves.select(pl.concat_list(LABELLERS)).to_series(), ids)


def _read(path: Path, columns: Sequence[str]) -> pl.DataFrame:
    if not path.is_file():
        raise InputError(path, "no such file; docs/training.md describes the data folder")
    try:
        return pl.read_parquet(path, columns=list(columns))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(path, f"expected Parquet with the columns {', '.join(columns)}") from error
