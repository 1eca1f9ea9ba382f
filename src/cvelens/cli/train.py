"""`cvelens train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from cvelens.cli import engine_options, trace_options, v2w_options
from cvelens.cli.console import needs_extra, note, progress
from cvelens.domain.errors import CvelensError
from cvelens.domain.options import AttackEngine, CweEngine
from cvelens.store import Store
from cvelens.store.decisions import Decisions

if TYPE_CHECKING:
    from cvelens.training.corpus import Corpus
    from cvelens.training.v2w.recipe import V2wRecipe

_LEAST_LABELLED = 50

Data = Annotated[Path | None, Argument(help="A data folder (docs/training.md). By default, the store.")]


def train(
    output: Annotated[Path, Option("--output", "-o", help="The folder to write the models to.")],
    data: Data = None,
    seed: int = 0,
    convention: Annotated[
        str, Option(help="The dataset whose way of labelling techniques to follow.")
    ] = "kev",
    decisions: Annotated[bool, Option(help="Also learn from the decisions in the store.")] = False,
    cwe_engine: Annotated[
        CweEngine,
        Option(help="With careful, train the encoder too, for hours. With v2w, train that engine instead."),
    ] = CweEngine.FAST,
    attack_engine: Annotated[
        AttackEngine, Option(help="With trace, add that engine to the folder's models.")
    ] = AttackEngine.FAST,
    preset: engine_options.PresetChoice = engine_options.Preset.SMALL,
    language_model: v2w_options.LanguageModel = None,
    encoder: v2w_options.Encoder = None,
    strategy: v2w_options.StrategyChoice = None,
    rank: v2w_options.Rank = None,
    alpha: v2w_options.Alpha = None,
    dropout: v2w_options.Dropout = None,
    epochs: v2w_options.Epochs = None,
    tokens: v2w_options.Tokens = None,
    bf16: v2w_options.Bf16 = None,
    phrase_encoder: trace_options.PhraseEncoder = None,
    context_encoder: trace_options.ContextEncoder = None,
) -> None:
    """Train models, for use with `cvelens map --models`.

    \b
    cvelens train -o my-models
    cvelens train -o my-models --cwe-engine careful
    cvelens train -o my-models --cwe-engine v2w --preset paper
    """
    papers = [
        engine for engine in (cwe_engine, attack_engine) if engine in (CweEngine.V2W, AttackEngine.TRACE)
    ]
    with needs_extra("training", ",".join(["train", *papers])):
        from cvelens.training.decided_corpus import with_decisions
        from cvelens.training.release import Recipe, train_release

    if cwe_engine is CweEngine.CAREFUL and attack_engine is AttackEngine.TRACE:
        raise CvelensError(
            "train with --cwe-engine careful first, then add --attack-engine trace to that folder"
        )
    corpus = load_corpus(data)
    if decisions:
        _make_private(output)
        corpus = with_decisions(corpus, Decisions(Store()).history(), convention)
    if cwe_engine is not CweEngine.V2W or attack_engine is AttackEngine.TRACE:
        _require_technique_labels(corpus)
    if cwe_engine is CweEngine.V2W:
        recipe = v2w_options.recipe(
            preset,
            language_model=language_model,
            encoder=encoder,
            strategy=strategy,
            rank=rank,
            alpha=alpha,
            dropout=dropout,
            epochs=epochs,
            tokens=tokens,
        )
        _train_v2w(corpus, output, recipe, seed, bf16)
    if attack_engine is AttackEngine.TRACE:
        trace_options.train(
            corpus, output, trace_options.recipe(preset, phrase_encoder, context_encoder), seed
        )
    elif cwe_engine is not CweEngine.V2W:
        with progress("Training", 1) as advance:
            train_release(
                corpus,
                output,
                Recipe(),
                seed=seed,
                convention=convention,
                new_encoder=cwe_engine is CweEngine.CAREFUL,
                advance=advance,
            )
    note(f"models written to {output}")


def _make_private(folder: Path) -> None:
    """Decisions hold embargoed descriptions, and a model keeps traces of their words."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
    except OSError as error:
        raise CvelensError(f"cannot write {folder}: {error.strerror}") from error


def load_corpus(data: Path | None) -> Corpus:
    from cvelens.training.corpus import Corpus
    from cvelens.training.stored_corpus import stored_corpus

    return Corpus.load(data) if data else stored_corpus(Store())


def _require_technique_labels(corpus: Corpus) -> None:
    if (labelled := corpus.attack_labels["cve"].n_unique()) < _LEAST_LABELLED:
        raise CvelensError(
            f"{labelled} CVEs have analysts' technique labels, and training needs {_LEAST_LABELLED}; "
            "`cvelens update` gets CTID's mappings and their CVEs"
        )


def _train_v2w(corpus: Corpus, output: Path, recipe: V2wRecipe, seed: int, bf16: bool | None) -> None:
    with needs_extra("the v2w engine", "v2w"):
        from cvelens.training.v2w.release import train_v2w

    train_v2w(corpus, corpus.knowledge(), output, recipe, seed=seed, bf16=bf16, note=note)
