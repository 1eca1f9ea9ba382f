"""The trace engine's options, which `train` and `evaluate` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from cvelens.cli.engine_options import Preset
from cvelens.store import Store

if TYPE_CHECKING:
    from cvelens.techniques.trace.cache import Cache
    from cvelens.training.corpus import Corpus
    from cvelens.training.trace import TraceRecipe


PhraseEncoder = Annotated[
    str | None,
    Option("--phrase-encoder", metavar="NAME", help="trace: replaces Step 1's encoder."),
]
ContextEncoder = Annotated[
    str | None,
    Option("--context-encoder", metavar="NAME", help="trace: replaces Step 2's encoder."),
]


def recipe(preset: Preset, phrases: str | None, context: str | None) -> TraceRecipe:
    from cvelens.techniques.trace.reading import PRESETS, Encoders
    from cvelens.training.trace import TraceRecipe

    usual = PRESETS[preset]
    return TraceRecipe(Encoders(phrases or usual.phrases, context or usual.context))


def cache() -> Cache:
    from cvelens.techniques.trace.cache import Cache

    return Cache(Store().home / "trace-cache.sqlite")


def train(corpus: Corpus, output: Path, chosen: TraceRecipe, seed: int) -> None:
    from cvelens.training.trace import train_trace

    train_trace(corpus, output, chosen, cache=cache(), seed=seed)
