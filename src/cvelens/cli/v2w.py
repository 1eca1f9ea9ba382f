"""`cvelens v2w`: V2W-LLM's data and models, for other tools."""

from pathlib import Path
from typing import Annotated

import msgspec
from typer import Option, Typer

from cvelens.assets import SHIPPED
from cvelens.cli import engine_options, v2w_options
from cvelens.cli.console import note
from cvelens.cli.train import Data, load_corpus
from cvelens.domain.errors import CvelensError
from cvelens.writers import open_output

app = Typer(no_args_is_help=True, help="Export V2W-LLM's instruction set or its merged model.")


@app.command()
def data(
    data: Data = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write the instruction set here, as Alpaca JSON.")
    ] = None,
    split: Annotated[str, Option(help="The rows to write: train, val or test.")] = "train",
    preset: engine_options.PresetChoice = engine_options.Preset.PAPER,
    strategy: v2w_options.StrategyChoice = None,
) -> None:
    """Count the pairs of CVE and CWE texts, as the paper's Table 1 does, and export them.

    \b
    cvelens v2w data -o v2w.json
    """
    from cvelens.training.v2w.pairs import Pairs, alpaca

    corpus, recipe = load_corpus(data), v2w_options.recipe(preset, strategy=strategy)
    knowledge = corpus.knowledge()
    pairs = Pairs.construct(corpus, knowledge, recipe)
    if (rows := pairs.split(split)).is_empty():
        raise CvelensError(f"no pairs in a split named {split!r}; choose train, val or test")
    for phase, count in {**pairs.counts, f"Of those, {split}": len(rows)}.items():
        print(f"{phase:<24}{count:>10,}")
    if output:
        with open_output(output) as out:
            instructions = alpaca(rows, knowledge, recipe, hints=split == "train")
            out.write(msgspec.json.format(msgspec.json.encode(instructions)) + b"\n")


@app.command()
def export(
    output: Annotated[Path, Option("--output", "-o", help="A new or empty folder.")],
    models: Annotated[
        Path, Option(help="A folder written by `cvelens train`.", show_default=False)
    ] = SHIPPED,
) -> None:
    """Merge the adapter into its language model, for vLLM, Ollama or llama.cpp.

    \b
    cvelens v2w export -o merged
    """
    from cvelens.weaknesses.v2w import SUBFOLDER, require_extra

    require_extra()
    from cvelens.weaknesses.v2w.adapter import Adapter

    try:
        if output.exists() and any(output.iterdir()):
            raise CvelensError(f"{output} is not empty; name a new folder")
        Adapter.load(models / SUBFOLDER).export(output)
    except OSError as error:
        raise CvelensError(f"cannot write {output}: {error.strerror}") from error
    note(f"model written to {output}")
