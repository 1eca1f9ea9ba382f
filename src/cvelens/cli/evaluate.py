"""`cvelens evaluate`."""

from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import msgspec
from typer import Argument, Option

from cvelens.cli.console import needs_extra, note
from cvelens.domain.errors import CvelensError
from cvelens.writers import open_output

_LINE = "{:<20}{:<40}{:<31}{:>6}{:>8}{:>15}{:>10}"


class Split(StrEnum):
    TEST = "test"
    VAL = "val"


def evaluate(
    data: Annotated[Path, Argument(help="A data folder; docs/training.md describes it.")],
    benchmarks: Annotated[list[str] | None, Argument(help="By default, all.")] = None,
    split: Annotated[
        Split, Option(help="Score val rows to choose a design, test rows to report.")
    ] = Split.TEST,
    models: Annotated[Path | None, Option(help="A folder written by `cvelens train`.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Also write the figures as JSON.")] = None,
    plot: Annotated[Path | None, Option(help="Draw the confidence plots of recent and shipped.")] = None,
    seed: int = 0,
) -> None:
    """Measure accuracy, with 95% intervals, beside most-frequent-first.

    \b
    CWE:     common16 year2021 year2024 recent rare flags
    ATT&CK:  paper paper-analysts-only shipped circl
    Both:    new-entries
    """
    with needs_extra("evaluation", "train"):
        from cvelens.evaluation.benchmarks import BENCHMARKS
        from cvelens.evaluation.plots import plot_confidence
        from cvelens.evaluation.setup import Setup
        from cvelens.models import Models
        from cvelens.training.corpus import Corpus

    for name in benchmarks or ():
        if name not in BENCHMARKS:
            raise CvelensError(f"no benchmark named {name!r}; choose from {', '.join(BENCHMARKS)}")
    setup = Setup(Corpus.load(data), Models(models) if models else Models(), split.value, seed=seed)
    figures = setup.scores.figures
    with ExitStack() as stack:
        # Opened first, so that a bad path is not found after the work is done.
        out = stack.enter_context(open_output(output)) if output else None
        print(_LINE.format("benchmark", "subset", "metric", "CVEs", "value", "95% interval", "frequent"))
        for name in benchmarks or BENCHMARKS:
            shown = len(figures)
            BENCHMARKS[name](setup, name)
            for f in figures[shown:]:
                frequent = "" if f.baseline is None else f"{f.baseline:.3f}"
                numbers = (f"{f.cves:,}", f"{f.value:.3f}", f"{f.low:.3f}-{f.high:.3f}", frequent)
                print(_LINE.format(f.benchmark, f.subset, f.metric, *numbers).rstrip(), flush=True)
        if out:
            out.write(msgspec.json.format(msgspec.json.encode(figures)) + b"\n")
    if plot:
        plot_confidence(setup.scores, plot)
        note(f"plots written to {plot}")
