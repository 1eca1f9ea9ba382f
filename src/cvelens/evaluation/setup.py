"""What the benchmarks of one run share."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import polars as pl

from cvelens.analyzer.models import Models
from cvelens.domain.options import CweEngine
from cvelens.evaluation.figures import Scores
from cvelens.knowledge import Knowledge
from cvelens.llm import Endpoint
from cvelens.models.folder import ModelFolder
from cvelens.store import Store
from cvelens.techniques.trace.cache import Cache
from cvelens.training.careful.release import fingerprint, provenance_of, train_encoder
from cvelens.training.corpus import Corpus
from cvelens.training.release import Recipe
from cvelens.training.technique_labels import FOLDS
from cvelens.training.trace import TraceRecipe
from cvelens.training.v2w.recipe import PRESETS, V2wRecipe
from cvelens.training.weaknesses import train_weaknesses
from cvelens.weaknesses.careful.engine import CarefulWeaknesses
from cvelens.weaknesses.careful.settings import SUBFOLDER
from cvelens.weaknesses.fast import FastWeaknesses
from cvelens.weaknesses.v2w import V2w

type Engine = FastWeaknesses | CarefulWeaknesses
_LAST_YEAR = 2023


@dataclass
class Setup:
    corpus: Corpus
    models: Models
    split: str = "test"
    """`val` is for choosing between designs, and `test` only for reporting."""
    recipe: Recipe = field(default_factory=Recipe)
    seed: int = 0
    scores: Scores = field(default_factory=Scores)
    folds: int = FOLDS
    """How many folds the benchmarks of TRACE's tables run on."""
    trace: TraceRecipe = field(default_factory=TraceRecipe)
    cache: Cache = field(default_factory=Cache)
    llm: Endpoint | None = None
    v2w: V2wRecipe = PRESETS["small"]
    v2w_run: V2w = field(default_factory=V2w)
    sample: int | None = None
    """How many rows of each set V2W-LLM's tables score."""
    runs: Path = field(default_factory=lambda: Store().home / "v2w-runs")
    """Keeps the models that those tables train."""
    trains_encoder: bool = False
    """Whether the benchmarks that stop at 2023 may train an encoder, which takes hours."""

    @cached_property
    def knowledge(self) -> Knowledge:
        return self.corpus.knowledge()

    @cached_property
    def engines(self) -> dict[CweEngine, Engine]:
        """The loaded weakness engines, the default last."""
        return _engines_of(self.models)

    @cached_property
    def engines_to_2023(self) -> dict[CweEngine, Engine]:
        """Engines that have seen nothing after 2023. An encoder is kept for later runs."""
        corpus, knowledge, recipe = self.corpus, self.knowledge, self.recipe
        provenance = provenance_of(corpus, knowledge, recipe.encoder, _LAST_YEAR, self.seed)
        folder = self.runs.with_name("encoder-runs") / fingerprint(provenance)
        if not (folder / SUBFOLDER).is_dir():
            among = pl.col("year") <= _LAST_YEAR
            words = train_weaknesses(corpus, knowledge, recipe.weaknesses, seed=self.seed, among=among)
            if not self.trains_encoder:
                return {CweEngine.FAST: words}
            ModelFolder(folder / "weaknesses").save(words.pack(), words.settings, provenance)
            train_encoder(corpus, knowledge, folder, recipe.encoder, to_year=_LAST_YEAR, seed=self.seed)
        return _engines_of(Models(folder, knowledge))


def _engines_of(models: Models) -> dict[CweEngine, Engine]:
    if models.has_encoder and CweEngine.best_installed() is CweEngine.CAREFUL:
        return {CweEngine.FAST: models.weaknesses, CweEngine.CAREFUL: models.careful}
    return {CweEngine.FAST: models.weaknesses}
