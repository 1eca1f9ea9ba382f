"""Writing the `careful` engine into a model folder: with the shipped encoder, or with one trained anew."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import msgspec
import polars as pl
import torch

from cvelens.analyzer.models import Models
from cvelens.assets import SHIPPED
from cvelens.knowledge import Knowledge
from cvelens.models.arrays import Tensors
from cvelens.models.folder import ModelFolder, Provenance
from cvelens.training.careful.blending import fit_blends
from cvelens.training.careful.recipe import EncoderRecipe
from cvelens.training.corpus import Corpus
from cvelens.weaknesses.careful.engine import CarefulWeaknesses
from cvelens.weaknesses.careful.settings import SUBFOLDER, CarefulSettings


def reuse_encoder(corpus: Corpus, knowledge: Knowledge, folder: Path, recipe: EncoderRecipe) -> None:
    """Copy the shipped encoder beside the folder's word model, and fit the two to each other."""
    shipped = ModelFolder(SHIPPED / SUBFOLDER)
    tensors, settings = shipped.load(CarefulSettings)
    settings = fitted(folder, tensors, settings, corpus, knowledge, recipe)
    ModelFolder(folder / SUBFOLDER).save(tensors, settings, shipped.manifest().provenance)


def train_encoder(
    corpus: Corpus,
    knowledge: Knowledge,
    folder: Path,
    recipe: EncoderRecipe,
    *,
    to_year: int | None = None,
    seed: int = 0,
    advance: Callable[[float], None] = lambda share: None,
) -> None:
    """Train an encoder for the folder's word model. An interrupted run goes on from its last checkpoint."""
    from cvelens.training.careful.export import export
    from cvelens.training.careful.fitting import fit
    from cvelens.training.careful.material import gather

    provenance = provenance_of(corpus, knowledge, recipe, to_year, seed)
    checkpoint = folder / f"checkpoint-{fingerprint(provenance)}.pt"
    material = gather(corpus, knowledge, Models(folder, knowledge).weaknesses, recipe, to_year, seed)
    torch.manual_seed(seed)
    network = material.base_network(recipe)
    fit(network, material.dataset, recipe, checkpoint, seed, advance)
    tensors = export(network, material)
    settings = fitted(folder, tensors, material.settings, corpus, knowledge, recipe, to_year)
    ModelFolder(folder / SUBFOLDER).save(tensors, settings, provenance)
    checkpoint.unlink()


def provenance_of(
    corpus: Corpus, knowledge: Knowledge, recipe: EncoderRecipe, to_year: int | None, seed: int
) -> Provenance:
    settings = {**msgspec.to_builtins(recipe), "to_year": to_year}
    return Provenance(seed, {"cwe": knowledge.versions["cwe"]}, corpus.weakness_checksums, settings)


def fingerprint(provenance: Provenance) -> str:
    """Differs between runs with other data or another recipe."""
    return hashlib.sha256(msgspec.json.encode(provenance)).hexdigest()[:12]


def fitted(
    folder: Path,
    tensors: Tensors,
    settings: CarefulSettings,
    corpus: Corpus,
    knowledge: Knowledge,
    recipe: EncoderRecipe,
    to_year: int | None = None,
) -> CarefulSettings:
    """The settings with the blend and the confidence for the folder's word model."""
    engine = CarefulWeaknesses.of(Models(folder, knowledge).weaknesses, lambda: tensors, settings, knowledge)
    among = pl.col("year") <= to_year if to_year else pl.lit(True)
    return fit_blends(engine, corpus, among, recipe.calibration_texts)
