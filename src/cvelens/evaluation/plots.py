"""The reliability diagram and the precision-against-coverage plot."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from cvelens.evaluation import metrics
from cvelens.evaluation.figures import Scores


def plot_confidence(scores: Scores, path: Path) -> None:
    figure = Figure(figsize=(10, 4.2), dpi=110, layout="constrained")
    reliability, coverage = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2)
    reliability.plot([0, 1], [0, 1], color="grey", linestyle=":", label="perfect")
    for name, (confidence, right) in scores.first_answers.items():
        once = np.ones(len(right))
        mass, believed, achieved = metrics.reliability(confidence, right, once)
        (line,) = reliability.plot(believed, achieved, label=name)
        reliability.scatter(believed, achieved, s=8 + 400 * mass / mass.sum(), color=line.get_color())
        coverage.plot(*metrics.precision_by_coverage(confidence, right, once), label=name)
    reliability.set(title="Reliability of the first answer", xlabel="Confidence", ylabel="Share right")
    coverage.set(
        title="Precision against coverage", xlabel="Share answered", ylabel="Precision", ylim=(0.4, 1.01)
    )
    for axes in (reliability, coverage):
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.grid(alpha=0.25)
        axes.legend(frameon=False)
    figure.savefig(path)
