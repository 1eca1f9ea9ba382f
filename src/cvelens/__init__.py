"""Map vulnerabilities to CWE weaknesses and MITRE ATT&CK techniques, offline and with evidence."""

from typing import TYPE_CHECKING

from cvelens.domain.errors import CvelensError
from cvelens.domain.report import Report, Result, Technique, Weakness

if TYPE_CHECKING:
    from cvelens.analyzer.analyzer import Analyzer

__all__ = ["Analyzer", "CvelensError", "Report", "Result", "Technique", "Weakness"]
__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    # On first use, so that `cvelens --help` does not wait for NumPy and SciPy.
    if name == "Analyzer":
        from cvelens.analyzer.analyzer import Analyzer

        return Analyzer
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
