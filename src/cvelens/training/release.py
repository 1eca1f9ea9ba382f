"""The shipped recipe: the default models from one data folder."""

import shutil
from collections.abc import Callable
from pathlib import Path

import msgspec
import polars as pl

from cvelens.analyzer.models import PATTERNS_FILE, Models, save_models
from cvelens.domain.errors import CvelensError
from cvelens.domain.options import CweEngine
from cvelens.domain.report import Role
from cvelens.knowledge import Knowledge
from cvelens.knowledge.curated import Curated, CuratedLabel, with_procedures
from cvelens.models.folder import ModelFolder, Provenance
from cvelens.severity.settings import SUBFOLDER as SEVERITY_FOLDER
from cvelens.training.attack_patterns import train_patterns
from cvelens.training.careful.recipe import EncoderRecipe
from cvelens.training.careful.release import reuse_encoder, train_encoder
from cvelens.training.corpus import Corpus
from cvelens.training.severity import train_severity
from cvelens.training.severity_network import SeverityRecipe
from cvelens.training.technique_exposure import fit_exposure
from cvelens.training.technique_labels import (
    ANALYST_SETS,
    CURATED_SETS,
    MODEL_SET,
    exposure_records,
    labelled_records,
)
from cvelens.training.techniques import DEFAULT_CONVENTION, TechniqueRecipe, TechniqueTrainer
from cvelens.training.weakness_network import WeaknessRecipe
from cvelens.training.weaknesses import train_weaknesses

_WORD_SHARE_BESIDE_ENCODER = 0.04
_SEVERITY_SHARE_OF_WORDS = 0.2


class Recipe(msgspec.Struct, frozen=True):
    weaknesses: WeaknessRecipe = WeaknessRecipe()
    techniques: TechniqueRecipe = TechniqueRecipe()
    encoder: EncoderRecipe = EncoderRecipe()
    severity: SeverityRecipe = SeverityRecipe()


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
    severity_share = word_share * _SEVERITY_SHARE_OF_WORDS
    words = train_weaknesses(
        corpus,
        knowledge,
        recipe.weaknesses,
        seed=seed,
        advance=lambda share: advance(share * (word_share - severity_share)),
    )
    exposure = fit_exposure(exposure_records(corpus), words, knowledge, recipe.techniques.exposure)
    trainer = TechniqueTrainer(records, words, knowledge, recipe.techniques, seed, exposure)
    engine = trainer.engine_for_users(convention)
    settings = {**msgspec.to_builtins(recipe), "convention": convention}
    save_models(
        folder,
        engine,
        with_procedures(_curated(records), knowledge),
        Provenance(seed, knowledge.versions, corpus.checksums, settings),
    )
    write_severity(
        corpus, knowledge, folder, recipe.severity, seed, lambda share: advance(share * severity_share)
    )
    write_patterns(corpus, knowledge, folder)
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


def write_severity(
    corpus: Corpus,
    knowledge: Knowledge,
    folder: Path,
    recipe: SeverityRecipe,
    seed: int = 0,
    advance: Callable[[float], None] = lambda share: None,
) -> None:
    """A severity model for the folder's word model. With too few vectors, the folder is left without one."""
    models, target = Models(folder, knowledge), folder / SEVERITY_FOLDER
    version = models.versions["weakness_model"]
    if model := train_severity(corpus, models.weaknesses, version, recipe, seed=seed, advance=advance):
        provenance = Provenance(seed, {}, corpus.published_checksums, msgspec.to_builtins(recipe))
        ModelFolder(target).save(model.pack(), model.settings, provenance)
    elif target.exists():
        shutil.rmtree(target)


def write_patterns(corpus: Corpus, knowledge: Knowledge, folder: Path) -> None:
    """With too few CAPEC labels, the folder is left without a table."""
    if table := train_patterns(corpus, knowledge):
        (folder / PATTERNS_FILE).write_bytes(msgspec.json.encode(table))
    else:
        (folder / PATTERNS_FILE).unlink(missing_ok=True)


def _curated(records: pl.DataFrame) -> Curated:
    """Where CTID mapped a CVE twice, the later mapping stands."""
    return {
        cve: [CuratedLabel(label["technique"], label["role"] and Role(label["role"])) for label in labels]
        for dataset in reversed(CURATED_SETS)
        for cve, labels in records.filter(dataset=dataset).select("id", "labels").iter_rows()
    }
