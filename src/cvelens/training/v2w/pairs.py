"""Data construction (3.1): CVE descriptions paired with the text of their weaknesses."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from cvelens.domain.errors import CvelensError
from cvelens.domain.options import Scope
from cvelens.knowledge import Kind, Knowledge
from cvelens.training.corpus import WORDING, Corpus
from cvelens.training.v2w.recipe import V2wRecipe
from cvelens.weaknesses.scope import admits


@dataclass(frozen=True)
class Pairs:
    rows: pl.DataFrame
    """`id`, `description`, `split` and `cwe`: one row for each of a CVE's NVD labels."""
    counts: dict[str, int]
    """The paper's Table 1."""

    @classmethod
    def construct(cls, corpus: Corpus, knowledge: Knowledge, recipe: V2wRecipe) -> Pairs:
        weaknesses = knowledge.ids(Kind.WEAKNESS, retired=True)
        kept = list(recipe.only) or [
            cwe for cwe in weaknesses if admits(Scope.FINE, knowledge, cwe) or cwe in recipe.also
        ]
        cves = corpus.live(pl.col("year") <= recipe.last_year, pl.col("description") != "")
        flat = cves.select("id", "description", "split", cwe="cwe_nvd").explode("cwe")
        rows = flat.filter(pl.col("cwe").is_in(kept)).unique(maintain_order=True)
        if not (rows["split"] == "train").any():
            raise CvelensError(f"no CVE to {recipe.last_year} has an NVD label to learn from")
        counts = {
            "Initial CWE": len(weaknesses),
            "Filtered CWE": len(kept),
            f"Initial CVE, to {recipe.last_year}": len(cves),
            "Filtered pairs": len(rows),
        }
        return cls(rows, counts)

    def split(self, name: str) -> pl.DataFrame:
        return self.rows.filter(pl.col("split") == name)


def balanced(rows: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Distinct rows, ordered so that in any prefix a class's share follows the square root of its size.

    Equal shares would teach that a class of five rows is as likely as cross-site scripting.
    """
    rows = rows.filter(pl.struct(WORDING, "cwe").is_first_distinct())
    random = np.random.default_rng(seed)
    rows = rows[random.permutation(len(rows))].with_columns(jitter=random.random(len(rows)))
    turn = ((pl.int_range(pl.len()) + pl.col("jitter")) / pl.len().sqrt()).over("cwe")
    return rows.sort(turn).drop("jitter")


def alpaca(
    rows: pl.DataFrame, knowledge: Knowledge, recipe: V2wRecipe, *, hints: bool
) -> list[dict[str, str]]:
    """The instruction set as LLaMA-Factory reads it. Strategy B has its `hints` in training only."""
    wording = recipe.wording
    return [
        {
            "instruction": wording.instruction,
            "input": wording.input(description, knowledge[cwe].name if hints else None),
            "output": "".join(wording.answer(knowledge, cwe)),
        }
        for description, cwe in rows.select("description", "cwe").iter_rows()
    ]
