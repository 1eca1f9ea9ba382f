"""Map vulnerabilities to CWE weaknesses and MITRE ATT&CK techniques, offline and with evidence."""

from importlib import import_module
from typing import TYPE_CHECKING

from cvelens.domain.errors import CvelensError
from cvelens.domain.report import Report, Result, Technique, Weakness
from cvelens.version import __version__ as __version__

if TYPE_CHECKING:
    from cvelens.analyzer.analyzer import Analyzer
    from cvelens.writers.output import write

__all__ = ["Analyzer", "CvelensError", "Report", "Result", "Technique", "Weakness", "write"]
_LAZY = {"Analyzer": "cvelens.analyzer.analyzer", "write": "cvelens.writers.output"}


def __getattr__(name: str) -> object:
    # On first use, so that `cvelens --help` does not wait for NumPy and SciPy.
    if name in _LAZY:
        return getattr(import_module(_LAZY[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
