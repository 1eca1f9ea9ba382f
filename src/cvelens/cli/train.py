"""`cvelens train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cvelens.cli.console import needs_extra, note, progress


def train(
    data: Annotated[Path, Argument(help="A data folder; docs/training.md describes it.")],
    output: Annotated[Path, Option("--output", "-o", help="The folder to write the models to.")],
    seed: int = 0,
    convention: Annotated[
        str, Option(help="The dataset whose way of labelling techniques to follow.")
    ] = "kev",
) -> None:
    """Train both default models, for use with `cvelens map --models`."""
    with needs_extra("training", "train"):
        from cvelens.training.corpus import Corpus
        from cvelens.training.release import Recipe, train_release

    corpus = Corpus.load(data)
    with progress("Training", 1) as advance:
        train_release(corpus, output, Recipe(), seed=seed, convention=convention, advance=advance)
    note(f"models written to {output}")
