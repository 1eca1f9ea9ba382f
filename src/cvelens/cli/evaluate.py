"""`cvelens evaluate`."""

from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
from typer import Argument, Option

from cvelens.cli import engine_options, trace_options, v2w_options
from cvelens.cli.console import needs_extra, note
from cvelens.cli.train import load_corpus
from cvelens.domain.errors import CvelensError
from cvelens.writers import open_output

if TYPE_CHECKING:
    from cvelens.evaluation.setup import Setup

_LINE = "{:<20}{:<40}{:<31}{:>6}{:>8}{:>15}{:>10}"


class Split(StrEnum):
    TEST = "test"
    VAL = "val"


def evaluate(
    arguments: Annotated[
        list[str] | None,
        Argument(
            metavar="[DATA] BENCHMARK",
            help="By default, the store and every benchmark that it has the data for.",
        ),
    ] = None,
    split: Annotated[
        Split, Option(help="Score val rows to choose a design, test rows to report.")
    ] = Split.TEST,
    models: Annotated[Path | None, Option(help="A folder written by `cvelens train`.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Also write the figures as JSON.")] = None,
    plot: Annotated[Path | None, Option(help="Draw the plots of recent, shipped and v2w.")] = None,
    seed: int = 0,
    train_encoder: Annotated[
        bool, Option("--train-encoder", help="Score careful on the benchmarks that stop at 2023: hours.")
    ] = False,
    folds: Annotated[int, Option(min=1, max=5, help="How many folds TRACE's tables run on.")] = 5,
    preset: engine_options.PresetChoice = engine_options.Preset.SMALL,
    sample: Annotated[int | None, Option(min=1, help="v2w: score this many rows of each set.")] = None,
    free_decoding: v2w_options.Free = False,
    language_model: v2w_options.LanguageModel = None,
    encoder: v2w_options.Encoder = None,
    tokens: v2w_options.Tokens = None,
    phrase_encoder: trace_options.PhraseEncoder = None,
    context_encoder: trace_options.ContextEncoder = None,
    llm: engine_options.LlmModel = None,
    llm_url: engine_options.LlmUrl = None,
) -> None:
    """Measure accuracy on the benchmarks.

    Each figure has a 95% interval, and stands beside that of always giving the most frequent answer.

    \b
    cvelens evaluate data/ recent rare --plot confidence.png

    \b
    CWE:     common16 year2021 year2024 recent rare flags bounty typed
    Record:  cvss capec
    ATT&CK:  paper paper-analysts-only shipped circl procedures exposure
    Both:    new-entries
    The papers' tables, only when named:
             v2w v2w-strategies
             trace trace-ablations trace-sensitivity trace-llm paper-tables withheld
    """
    with needs_extra("evaluation", "train"):
        from cvelens.analyzer.models import Models
        from cvelens.evaluation.benchmarks import BENCHMARKS
        from cvelens.evaluation.plots import plot as draw
        from cvelens.evaluation.setup import Setup
        from cvelens.weaknesses.v2w import V2w

    named = list(arguments or ())
    data = Path(named.pop(0)) if named and named[0] not in BENCHMARKS else None
    for name in named:
        if name not in BENCHMARKS:
            raise CvelensError(f"no benchmark named {name!r}; choose from {', '.join(BENCHMARKS)}")
    if data and not data.is_dir():
        raise CvelensError(f"{data}: neither a data folder nor one of {', '.join(BENCHMARKS)}")
    endpoint = engine_options.endpoint(llm, llm_url)
    setup = Setup(
        load_corpus(data),
        Models(models) if models else Models(),
        split.value,
        seed=seed,
        folds=folds,
        trace=trace_options.recipe(preset, phrase_encoder, context_encoder),
        cache=trace_options.cache(),
        llm=endpoint,
        v2w=v2w_options.recipe(preset, language_model=language_model, encoder=encoder, tokens=tokens),
        v2w_run=V2w(endpoint, free_decoding, encoder),
        sample=sample,
        trains_encoder=train_encoder,
    )
    benchmarks = _runnable(setup, named)
    if not (data or models):
        note("the shipped models may have learned from the store's held-out CVEs; prefer your own --models")
    figures = setup.scores.figures
    with ExitStack() as stack:
        # Opened first, so that a bad path is not found after the work is done.
        out = stack.enter_context(open_output(output)) if output else None
        print(_LINE.format("benchmark", "subset", "metric", "CVEs", "value", "95% interval", "frequent"))
        for name in benchmarks:
            shown = len(figures)
            BENCHMARKS[name](setup, name)
            for f in figures[shown:]:
                frequent = "" if f.baseline is None else f"{f.baseline:.3f}"
                numbers = (f"{f.cves:,}", f"{f.value:.3f}", f"{f.low:.3f}-{f.high:.3f}", frequent)
                print(_LINE.format(f.benchmark, f.subset, f.metric, *numbers).rstrip(), flush=True)
        if out:
            out.write(msgspec.json.format(msgspec.json.encode(figures)) + b"\n")
    if plot:
        draw(setup.scores, plot)
        note(f"plots written to {plot}")


def _runnable(setup: Setup, named: list[str]) -> list[str]:
    """A benchmark without its data is refused if it was named, and skipped if not."""
    from cvelens.evaluation.benchmarks import USUAL
    from cvelens.evaluation.requirements import lacking

    runnable = []
    for name in named or USUAL:
        if not (cause := lacking(setup, name)):
            runnable.append(name)
        elif named:
            raise CvelensError(f"cannot run {name}: {cause}")
        else:
            note(f"skipped {name}: {cause}")
    if not runnable:
        raise CvelensError("no benchmark can run on this data")
    return runnable
