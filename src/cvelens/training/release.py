"""The shipped recipe: both models from one data folder."""

from collections.abc import Callable
from pathlib import Path

import msgspec
import polars as pl

from cvelens.analyzer.models import save_models
from cvelens.domain.errors import CvelensError
from cvelens.domain.report import Role
from cvelens.knowledge.curated import Curated, CuratedLabel
from cvelens.models.folder import Provenance
from cvelens.training.corpus import Corpus
from cvelens.training.technique_labels import ANALYST_SETS, CURATED_SETS, MODEL_SET, labelled_records
from cvelens.training.techniques import DEFAULT_CONVENTION, TechniqueRecipe, TechniqueTrainer
from cvelens.training.weakness_network import WeaknessRecipe
from cvelens.training.weaknesses import train_weaknesses


class Recipe(msgspec.Struct, frozen=True):
    weaknesses: WeaknessRecipe = WeaknessRecipe()
    techniques: TechniqueRecipe = TechniqueRecipe()


def train_release(
    corpus: Corpus,
    folder: Path,
    recipe: Recipe,
    *,
    seed: int = 0,
    convention: str = DEFAULT_CONVENTION,
    advance: Callable[[float], None] = lambda share: None,
) -> None:
    knowledge = corpus.knowledge()
    records = labelled_records(corpus, knowledge).filter(pl.col("dataset").is_in([*ANALYST_SETS, MODEL_SET]))
    conventions = sorted(set(records["dataset"]) - {"kev-july"})
    if convention not in conventions:
        raise CvelensError(f"no dataset named {convention!r}; choose from {', '.join(conventions)}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CvelensError(f"cannot write {folder}: {error.strerror}") from error
    encoder = train_weaknesses(corpus, knowledge, recipe.weaknesses, seed=seed, advance=advance)
    engine = TechniqueTrainer(records, encoder, knowledge, recipe.techniques, seed).engine_for_users(
        convention
    )
    settings = {**msgspec.to_builtins(recipe), "convention": convention}
    save_models(
        folder, engine, _curated(records), Provenance(seed, knowledge.versions, corpus.checksums, settings)
    )


def _curated(records: pl.DataFrame) -> Curated:
    """Where CTID mapped a CVE twice, the later mapping stands."""
    return {
        cve: [CuratedLabel(label["technique"], label["role"] and Role(label["role"])) for label in labels]
        for dataset in reversed(CURATED_SETS)
        for cve, labels in records.filter(dataset=dataset).select("id", "labels").iter_rows()
    }
