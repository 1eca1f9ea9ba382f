"""Options that serve both of the papers' engines."""

from enum import StrEnum
from typing import Annotated

from typer import Option

from cvelens.analyzer.options import endpoint as endpoint


class Preset(StrEnum):
    SMALL = "small"
    PAPER = "paper"


PresetChoice = Annotated[Preset, Option("--preset", help="v2w or trace: small models, or the paper's.")]
LlmModel = Annotated[
    str | None,
    Option(
        "--llm",
        metavar="MODEL",
        help="Send descriptions to this model, to write for v2w or to choose from trace's pool.",
    ),
]
LlmUrl = Annotated[
    str | None,
    Option(
        "--llm-url",
        metavar="URL",
        envvar="CVELENS_LLM_URL",
        help="Its OpenAI-compatible endpoint, up to /v1. A key goes in CVELENS_LLM_KEY.",
    ),
]
