"""Every benchmark by name. Each adds its figures to the setup's scores."""

from collections.abc import Callable

from cvelens.evaluation import techniques, weaknesses
from cvelens.evaluation.new_entries import new_entries
from cvelens.evaluation.setup import Setup

BENCHMARKS: dict[str, Callable[[Setup, str], None]] = {
    "common16": weaknesses.single_label,
    "year2021": weaknesses.single_label,
    "year2024": weaknesses.single_label,
    "recent": weaknesses.any_label,
    "rare": weaknesses.any_label,
    "flags": weaknesses.flags,
    "paper": techniques.paper,
    "paper-analysts-only": techniques.paper,
    "shipped": techniques.shipped,
    "circl": techniques.circl,
    "new-entries": new_entries,
}
