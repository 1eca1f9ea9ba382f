"""`cvelens train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cvelens.cli import trace_options
from cvelens.cli.console import needs_extra, note, progress
from cvelens.domain.errors import CvelensError
from cvelens.domain.options import AttackEngine
from cvelens.store import Store
from cvelens.store.decisions import Decisions

_LEAST_LABELLED = 50


def train(
    output: Annotated[Path, Option("--output", "-o", help="The folder to write the models to.")],
    data: Annotated[
        Path | None, Argument(help="A data folder (docs/training.md). By default, the store.")
    ] = None,
    seed: int = 0,
    convention: Annotated[
        str, Option(help="The dataset whose way of labelling techniques to follow.")
    ] = "kev",
    decisions: Annotated[bool, Option(help="Also learn from the decisions in the store.")] = False,
    attack_engine: Annotated[
        AttackEngine, Option(help="With trace, add that engine to the folder's models.")
    ] = AttackEngine.FAST,
    preset: trace_options.PresetChoice = trace_options.Preset.SMALL,
    phrase_encoder: trace_options.PhraseEncoder = None,
    context_encoder: trace_options.ContextEncoder = None,
) -> None:
    """Train both default models, for use with `cvelens map --models`."""
    with needs_extra("training", "train"):
        from cvelens.training.corpus import Corpus
        from cvelens.training.decided_corpus import with_decisions
        from cvelens.training.release import Recipe, train_release
        from cvelens.training.stored_corpus import stored_corpus

    corpus = Corpus.load(data) if data else stored_corpus(Store())
    if (labelled := corpus.attack_labels["cve"].n_unique()) < _LEAST_LABELLED:
        raise CvelensError(
            f"{labelled} CVEs have analysts' technique labels, and training needs {_LEAST_LABELLED}; "
            "`cvelens update` gets CTID's mappings and their CVEs"
        )
    if decisions:
        corpus = with_decisions(corpus, Decisions(Store()).history(), convention)
    if attack_engine is AttackEngine.TRACE:
        trace_options.train(
            corpus, output, trace_options.recipe(preset, phrase_encoder, context_encoder), seed
        )
    else:
        with progress("Training", 1) as advance:
            train_release(corpus, output, Recipe(), seed=seed, convention=convention, advance=advance)
    note(f"models written to {output}")
