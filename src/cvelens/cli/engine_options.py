"""Options that serve both of the papers' engines."""

from enum import StrEnum
from typing import Annotated

from typer import Option

from cvelens.analyzer.options import endpoint as endpoint
from cvelens.cli.options import option_of_map


class Preset(StrEnum):
    SMALL = "small"
    PAPER = "paper"


PresetChoice = Annotated[Preset, Option("--preset", help="v2w or trace: small models, or the paper's.")]
LlmModel = Annotated[str | None, option_of_map("llm")]
LlmUrl = Annotated[str | None, option_of_map("llm_url")]
