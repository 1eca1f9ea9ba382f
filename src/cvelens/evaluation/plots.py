"""Plots of an evaluation: confidence, V2W-LLM's confusion matrix, and its loss curves."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from cvelens.domain.errors import CvelensError
from cvelens.evaluation import metrics
from cvelens.evaluation.figures import Scores


def plot(scores: Scores, path: Path) -> None:
    panels: list[Callable[[Axes, Scores], None]] = [
        *([_reliability, _coverage] if scores.first_answers else []),
        *([_confusion] if scores.confusion else []),
        *([_losses] if scores.losses else []),
    ]
    if not panels:
        raise CvelensError("nothing to plot: only recent, shipped, v2w and v2w-strategies have plots")
    figure = Figure(figsize=(5 * len(panels), 4.6), dpi=110, layout="constrained")
    for place, draw in enumerate(panels, 1):
        draw(figure.add_subplot(1, len(panels), place), scores)
    try:
        figure.savefig(path)
    except (OSError, ValueError) as error:
        raise CvelensError(f"cannot write {path}: {error}") from error


def _reliability(axes: Axes, scores: Scores) -> None:
    axes.plot([0, 1], [0, 1], color="grey", linestyle=":", label="perfect")
    for name, (confidence, right) in scores.first_answers.items():
        mass, mean_confidence, accuracy = metrics.reliability(confidence, right, np.ones(len(right)))
        (line,) = axes.plot(mean_confidence, accuracy, label=name)
        axes.scatter(mean_confidence, accuracy, s=8 + 400 * mass / mass.sum(), color=line.get_color())
    axes.set(title="Reliability of the first answer", xlabel="Confidence", ylabel="Share right")
    _in_percent(axes)


def _coverage(axes: Axes, scores: Scores) -> None:
    for name, (confidence, right) in scores.first_answers.items():
        axes.plot(*metrics.precision_by_coverage(confidence, right, np.ones(len(right))), label=name)
    axes.set(
        title="Precision against coverage", xlabel="Share answered", ylabel="Precision", ylim=(0.4, 1.01)
    )
    _in_percent(axes)


def _confusion(axes: Axes, scores: Scores) -> None:
    assert scores.confusion
    ids, counts = scores.confusion
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(
            float(column),
            float(row),
            str(counts[row, column]),
            ha="center",
            va="center",
            size=6.5,
            color=colour,
        )
    numbers = [cwe.removeprefix("CWE-") for cwe in ids]
    axes.set_xticks(range(len(ids)), numbers, rotation=90)
    axes.set_yticks(range(len(ids)), numbers)
    axes.set(title="CVEs of common16", xlabel="Predicted CWE", ylabel="NVD's CWE")


def _losses(axes: Axes, scores: Scores) -> None:
    for name, points in scores.losses.items():
        axes.plot(*np.array(points).T, label=name)
    axes.set(title="Training loss", xlabel="Step", ylabel="Loss on an answer's token", yscale="log")
    axes.grid(alpha=0.25)
    axes.legend(frameon=False)


def _in_percent(axes: Axes) -> None:
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(alpha=0.25)
    axes.legend(frameon=False)
