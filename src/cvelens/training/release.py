"""The shipped recipe: the default models from one data folder."""

from collections.abc import Callable
from pathlib import Path

import msgspec
import polars as pl

from cvelens.analyzer.models import save_models
from cvelens.domain.errors import CvelensError
from cvelens.domain.options import CweEngine
from cvelens.domain.report import Role
from cvelens.knowledge.curated import Curated, CuratedLabel, with_procedures
from cvelens.models.folder import Provenance
from cvelens.training.careful.recipe import EncoderRecipe
from cvelens.training.careful.release import recipe_for_this_machine, reuse_encoder, train_encoder
from cvelens.training.corpus import Corpus
from cvelens.training.technique_labels import ANALYST_SETS, CURATED_SETS, MODEL_SET, labelled_records
from cvelens.training.techniques import DEFAULT_CONVENTION, TechniqueRecipe, TechniqueTrainer
from cvelens.training.weakness_network import WeaknessRecipe
from cvelens.training.weaknesses import train_weaknesses

_WORD_SHARE_BESIDE_ENCODER = 0.04


class Recipe(msgspec.Struct, frozen=True):
    weaknesses: WeaknessRecipe = WeaknessRecipe()
    techniques: TechniqueRecipe = TechniqueRecipe()
    encoder: EncoderRecipe = msgspec.field(default_factory=recipe_for_this_machine)


def train_release(
    corpus: Corpus,
    folder: Path,
    recipe: Recipe,
    *,
    seed: int = 0,
    convention: str = DEFAULT_CONVENTION,
    new_encoder: bool = False,
    advance: Callable[[float], None] = lambda share: None,
) -> None:
    """Write every default model to the folder. The encoder is the shipped one, unless `new_encoder`."""
    knowledge = corpus.knowledge()
    records = labelled_records(corpus, knowledge).filter(pl.col("dataset").is_in([*ANALYST_SETS, MODEL_SET]))
    conventions = sorted(set(records["dataset"]) - {"kev-july"})
    if convention not in conventions:
        raise CvelensError(f"no dataset named {convention!r}; choose from {', '.join(conventions)}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CvelensError(f"cannot write {folder}: {error.strerror}") from error
    word_share = _WORD_SHARE_BESIDE_ENCODER if new_encoder else 1
    words = train_weaknesses(
        corpus, knowledge, recipe.weaknesses, seed=seed, advance=lambda share: advance(share * word_share)
    )
    engine = TechniqueTrainer(records, words, knowledge, recipe.techniques, seed).engine_for_users(convention)
    settings = {**msgspec.to_builtins(recipe), "convention": convention}
    save_models(
        folder,
        engine,
        with_procedures(_curated(records), knowledge),
        Provenance(seed, knowledge.versions, corpus.checksums, settings),
    )
    if new_encoder:
        train_encoder(
            corpus,
            knowledge,
            folder,
            recipe.encoder,
            seed=seed,
            advance=lambda share: advance(share * (1 - word_share)),
        )
    elif CweEngine.best_installed() is CweEngine.CAREFUL:
        reuse_encoder(corpus, knowledge, folder, recipe.encoder)


def _curated(records: pl.DataFrame) -> Curated:
    """Where CTID mapped a CVE twice, the later mapping stands."""
    return {
        cve: [CuratedLabel(label["technique"], label["role"] and Role(label["role"])) for label in labels]
        for dataset in reversed(CURATED_SETS)
        for cve, labels in records.filter(dataset=dataset).select("id", "labels").iter_rows()
    }
