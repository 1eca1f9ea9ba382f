"""The trace engine's options, which `map`, `train` and `evaluate` share."""

import os
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from cvelens.domain.errors import CvelensError
from cvelens.store import Store

if TYPE_CHECKING:
    from cvelens.llm import Endpoint
    from cvelens.techniques.trace.cache import Cache
    from cvelens.training.corpus import Corpus
    from cvelens.training.trace import TraceRecipe

_PANEL = "The trace engine"


class Preset(StrEnum):
    SMALL = "small"
    PAPER = "paper"


LlmModel = Annotated[
    str | None,
    Option(
        "--llm",
        metavar="MODEL",
        help="Let this model choose from the pool. Descriptions are sent to it.",
        rich_help_panel=_PANEL,
    ),
]
LlmUrl = Annotated[
    str | None,
    Option(
        "--llm-url",
        metavar="URL",
        envvar="CVELENS_LLM_URL",
        help="Its OpenAI-compatible endpoint, up to /v1. A key goes in CVELENS_LLM_KEY.",
        rich_help_panel=_PANEL,
    ),
]
PresetChoice = Annotated[Preset, Option("--preset", help="Which encoders to use.", rich_help_panel=_PANEL)]
PhraseEncoder = Annotated[
    str | None,
    Option("--phrase-encoder", metavar="NAME", help="Replaces Step 1's encoder.", rich_help_panel=_PANEL),
]
ContextEncoder = Annotated[
    str | None,
    Option("--context-encoder", metavar="NAME", help="Replaces Step 2's encoder.", rich_help_panel=_PANEL),
]


def endpoint(model: str | None, url: str | None) -> "Endpoint | None":
    """Only naming a model sends anything out: an address in the environment does not."""
    if not model:
        return None
    if not url:
        raise CvelensError("--llm needs the endpoint's address: give --llm-url or set CVELENS_LLM_URL")
    from cvelens.llm import Endpoint

    return Endpoint(url.strip(), model, os.environ.get("CVELENS_LLM_KEY", "").strip())


def recipe(preset: Preset, phrases: str | None, context: str | None) -> "TraceRecipe":
    from cvelens.techniques.trace.reading import PRESETS, Encoders
    from cvelens.training.trace import TraceRecipe

    usual = PRESETS[preset]
    return TraceRecipe(Encoders(phrases or usual.phrases, context or usual.context))


def cache() -> "Cache":
    from cvelens.techniques.trace.cache import Cache

    return Cache(Store().home / "trace-cache.sqlite")


def train(corpus: "Corpus", output: Path, chosen: "TraceRecipe", seed: int) -> None:
    from cvelens.training.trace import train_trace

    train_trace(corpus, output, chosen, cache=cache(), seed=seed)
