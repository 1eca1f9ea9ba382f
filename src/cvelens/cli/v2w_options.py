"""The v2w engine's options, which `train`, `evaluate` and `v2w` share."""

from typing import TYPE_CHECKING, Annotated

import msgspec
from typer import Option

from cvelens.cli.engine_options import Preset
from cvelens.cli.options import option_of_map
from cvelens.domain.options import Strategy

if TYPE_CHECKING:
    from cvelens.training.v2w.recipe import V2wRecipe


Free = Annotated[bool, option_of_map("free_decoding")]
Encoder = Annotated[str | None, option_of_map("encoder")]
LanguageModel = Annotated[
    str | None, Option("--language-model", help="v2w: another causal language model.", metavar="NAME")
]
StrategyChoice = Annotated[
    Strategy | None,
    Option("--strategy", help="v2w: what it learns to write; C by default.", case_sensitive=False),
]
Rank = Annotated[int | None, Option("--rank", help="v2w: LoRA's rank.", min=1)]
Alpha = Annotated[float | None, Option("--alpha", help="v2w: LoRA's alpha.", min=0)]
Dropout = Annotated[float | None, Option("--dropout", help="v2w: LoRA's dropout.", min=0, max=1)]
Epochs = Annotated[float | None, Option("--epochs", help="v2w: passes over the pairs.", min=0.001)]
Tokens = Annotated[
    int | None, Option("--tokens", help="v2w: a budget for each epoch, spent on class-balanced pairs.", min=1)
]
Bf16 = Annotated[bool | None, Option("--bf16/--no-bf16", help="v2w: train in bfloat16; by default on a GPU.")]


def recipe(preset: Preset, **changes: object) -> V2wRecipe:
    from cvelens.training.v2w.recipe import PRESETS

    given = {name: value for name, value in changes.items() if value is not None}
    return msgspec.structs.replace(PRESETS[preset], **given)
