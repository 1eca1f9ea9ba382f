"""From a corpus to a calibrated V2W-LLM model in a folder."""

import hashlib
import shutil
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import msgspec
import polars as pl

from cvelens.domain.errors import CvelensError
from cvelens.knowledge import Kind, Knowledge
from cvelens.models.folder import ModelFolder, Provenance
from cvelens.training.corpus import LABELLERS, Corpus
from cvelens.training.v2w.examples import batches, tokenized
from cvelens.training.v2w.finetune import fine_tune
from cvelens.training.v2w.pairs import Pairs
from cvelens.training.v2w.recipe import V2wRecipe
from cvelens.training.weaknesses import fit_calibration
from cvelens.weaknesses.v2w import SUBFOLDER, V2w
from cvelens.weaknesses.v2w.adapter import V2wSettings, load_language_model, load_tokenizer, pack_lora
from cvelens.weaknesses.v2w.index import Index, SentenceEncoder


def train_v2w(
    corpus: Corpus,
    knowledge: Knowledge,
    folder: Path,
    recipe: V2wRecipe,
    *,
    seed: int = 0,
    bf16: bool | None = None,
    note: Callable[[str], None] = lambda line: None,
) -> None:
    """Run again after an interruption, it goes on from its last checkpoint."""
    provenance = provenance_of(corpus, knowledge, recipe, seed)
    checkpoints = checkpoints_of(folder, provenance)
    try:
        checkpoints.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CvelensError(f"cannot write {folder}: {error.strerror}") from error
    pairs = Pairs.construct(corpus, knowledge, recipe)
    # Both models load before the hours of training, in case one cannot.
    model, encoder = load_language_model(recipe.language_model, bf16), SentenceEncoder(recipe.encoder)
    index = Index.build(knowledge, knowledge.ids(Kind.WEAKNESS, retired=True), recipe.wording, encoder)
    examples = tokenized(pairs.split("train"), knowledge, load_tokenizer(recipe.language_model), recipe, seed)
    counts = Counter(example.cwe for example in examples)
    note(f"learning {len(counts)} weaknesses from {len(examples):,} pairs")
    trainer = fine_tune(model, batches(examples, recipe.batch, seed), recipe, checkpoints, seed)
    if not trainer.is_world_process_zero():
        return
    losses = [(int(log["step"]), log["loss"]) for log in trainer.state.log_history if "loss" in log]
    settings = V2wSettings(
        recipe.language_model, recipe.encoder, recipe.wording, recipe.rank, recipe.alpha, counts, losses
    )
    tensors = pack_lora(trainer.model)
    del model, trainer
    index.save(folder / SUBFOLDER)
    ModelFolder(folder / SUBFOLDER).save(tensors, settings, provenance)
    if recipe.calibration_rows:
        note("calibrating")
        rows, labels = corpus.live(pl.col("split") == "val"), pl.concat_list(LABELLERS)
        fitted = fit_calibration(
            V2w().load(folder, knowledge), rows, labels, knowledge, recipe.calibration_rows
        )
        ModelFolder(folder / SUBFOLDER).save(
            tensors, msgspec.structs.replace(settings, calibration=fitted), provenance
        )
    shutil.rmtree(checkpoints)


def provenance_of(corpus: Corpus, knowledge: Knowledge, recipe: V2wRecipe, seed: int) -> Provenance:
    catalogues = {"cwe": knowledge.versions["cwe"]}
    return Provenance(seed, catalogues, corpus.published_checksums, msgspec.to_builtins(recipe))


def checkpoints_of(folder: Path, provenance: Provenance) -> Path:
    """Named for all that went in, so that a run with other options never goes on from them."""
    return folder / f"checkpoints-{hashlib.sha256(msgspec.json.encode(provenance)).hexdigest()[:12]}"
