"""Writing the `careful` engine into a model folder: with the shipped encoder, or with one trained anew."""

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

import msgspec
import polars as pl

from cvelens.analyzer.models import FIRST_STAGE_FOLDER, Models
from cvelens.assets import SHIPPED
from cvelens.knowledge import Knowledge
from cvelens.models.arrays import Tensors
from cvelens.models.folder import ModelFolder, Provenance
from cvelens.training.careful.blending import fit_blends
from cvelens.training.careful.recipe import EncoderRecipe
from cvelens.training.corpus import Corpus
from cvelens.training.weakness_network import WeaknessRecipe
from cvelens.training.weaknesses import train_weaknesses
from cvelens.weaknesses.careful.engine import CarefulWeaknesses
from cvelens.weaknesses.careful.settings import SUBFOLDER, CarefulSettings
from cvelens.weaknesses.fast import FastWeaknesses

_CHECKPOINTS = "checkpoints"


def reuse_encoder(corpus: Corpus, knowledge: Knowledge, folder: Path, recipe: EncoderRecipe) -> None:
    """Copy the shipped encoder beside the folder's word model, and fit the two to each other."""
    shipped = ModelFolder(SHIPPED / SUBFOLDER)
    words = Models(folder, knowledge).weaknesses
    tensors, settings = shipped.load(CarefulSettings)
    engine = CarefulWeaknesses.of(words, lambda: tensors, settings, knowledge)
    settings = fit_blends(engine, corpus, pl.lit(True), recipe.calibration_texts)
    ModelFolder(folder / SUBFOLDER).save(tensors, settings, shipped.manifest().provenance)


def train_encoder(
    corpus: Corpus,
    knowledge: Knowledge,
    folder: Path,
    recipe: EncoderRecipe,
    word_recipe: WeaknessRecipe,
    *,
    seed: int = 0,
    advance: Callable[[float], None] = lambda share: None,
) -> None:
    """Train an encoder for the folder's word model. An interrupted run goes on from its last checkpoint.

    The models of the first stage are kept in a subfolder, for the benchmarks that stop at 2023.
    """
    from cvelens.training.careful.trainer import EncoderTrainer

    provenance = Provenance(seed, knowledge.versions, corpus.checksums, msgspec.to_builtins(recipe))
    run = hashlib.sha256(msgspec.json.encode(provenance)).hexdigest()[:12]
    (folder / _CHECKPOINTS).mkdir(exist_ok=True)
    early_years = pl.col("year") <= recipe.first.to_year
    early = train_weaknesses(corpus, knowledge, word_recipe, seed=seed, among=early_years)
    ModelFolder(folder / FIRST_STAGE_FOLDER / "weaknesses").save(early.pack(), early.settings, provenance)
    trainer = EncoderTrainer(corpus, knowledge, early.ids, recipe, seed)
    stages = (
        ("first", recipe.first, early, early_years, folder / FIRST_STAGE_FOLDER),
        ("second", recipe.second, Models(folder, knowledge).weaknesses, pl.lit(True), folder),
    )
    for name, stage, words, among, target in stages:
        checkpoint = folder / _CHECKPOINTS / f"{run}-{name}.pt"
        tensors, settings = trainer.run(stage, words, checkpoint, lambda share: advance(share / len(stages)))
        settings = calibrated(words, tensors, settings, corpus, knowledge, among, recipe)
        ModelFolder(target / SUBFOLDER).save(tensors, settings, provenance)
    shutil.rmtree(folder / _CHECKPOINTS)


def calibrated(
    words: FastWeaknesses,
    tensors: Tensors,
    settings: CarefulSettings,
    corpus: Corpus,
    knowledge: Knowledge,
    among: pl.Expr,
    recipe: EncoderRecipe,
) -> CarefulSettings:
    engine = CarefulWeaknesses.of(words, lambda: tensors, settings, knowledge)
    return fit_blends(engine, corpus, among, recipe.calibration_texts)
