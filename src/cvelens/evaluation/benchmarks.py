"""Every benchmark by name. Each adds its figures to the setup's scores."""

from collections.abc import Callable

from cvelens.evaluation import exploitation, severity, tables, techniques, trace, typed, v2w, weaknesses
from cvelens.evaluation.new_entries import new_entries
from cvelens.evaluation.setup import Setup

BENCHMARKS: dict[str, Callable[[Setup, str], None]] = {
    "common16": weaknesses.single_label,
    "year2021": weaknesses.single_label,
    "year2024": weaknesses.single_label,
    "recent": weaknesses.any_label,
    "rare": weaknesses.any_label,
    "flags": weaknesses.flags,
    "bounty": typed.bounty,
    "typed": typed.typed,
    "cvss": severity.cvss,
    "capec": severity.capec,
    "paper": techniques.paper,
    "paper-analysts-only": techniques.paper,
    "shipped": techniques.shipped,
    "circl": techniques.circl,
    "procedures": exploitation.procedures,
    "exposure": exploitation.exposure,
    "new-entries": new_entries,
}
ON_REQUEST: dict[str, Callable[[Setup, str], None]] = {
    "v2w": v2w.main,
    "v2w-strategies": v2w.strategies,
    "paper-tables": tables.default_engine,
    "withheld": tables.withheld,
    "trace": trace.main,
    "trace-ablations": trace.ablations,
    "trace-sensitivity": trace.sensitivity,
    "trace-llm": trace.with_llm,
}
"""The papers' tables. They are slow or need an extra, so they run only when named."""
USUAL = tuple(BENCHMARKS)
BENCHMARKS |= ON_REQUEST
