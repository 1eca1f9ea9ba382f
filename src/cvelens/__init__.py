"""Map vulnerabilities to CWE weaknesses and MITRE ATT&CK techniques, offline and with evidence."""

from importlib import import_module
from typing import TYPE_CHECKING

from cvelens.domain.errors import CvelensError
from cvelens.domain.report import Report, Result, Technique, Weakness
from cvelens.version import __version__ as __version__

if TYPE_CHECKING:
    from cvelens.analyzer.analyzer import Analyzer
    from cvelens.analyzer.options import Options
    from cvelens.analyzer.outcome import Outcome
    from cvelens.analyzer.run import convert, run
    from cvelens.writers.output import write

__all__ = [
    "Analyzer",
    "CvelensError",
    "Options",
    "Outcome",
    "Report",
    "Result",
    "Technique",
    "Weakness",
    "convert",
    "run",
    "write",
]
_LAZY = {
    "Analyzer": "cvelens.analyzer.analyzer",
    "Options": "cvelens.analyzer.options",
    "Outcome": "cvelens.analyzer.outcome",
    "convert": "cvelens.analyzer.run",
    "run": "cvelens.analyzer.run",
    "write": "cvelens.writers.output",
}


def __getattr__(name: str) -> object:
    # On first use, so that `cvelens --help` does not wait for NumPy.
    if name in _LAZY:
        return getattr(import_module(_LAZY[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
