"""The values that the options of an analysis take. The options are in analyzer/options.py."""

from enum import StrEnum
from importlib.util import find_spec


class Question(StrEnum):
    CWE = "cwe"
    ATTACK = "attack"
    CVSS = "cvss"


class Scope(StrEnum):
    """Which CWE entries may be predicted."""

    ALLOWED = "allowed"
    ALL = "all"
    FINE = "fine"
    NVD = "nvd"


class Labeller(StrEnum):
    """Whose choice of CWE to predict: that of today's CNAs, CISA and NVD together, or NVD's."""

    ANY = "any"
    NVD = "nvd"


class AttackEngine(StrEnum):
    FAST = "fast"
    TRACE = "trace"

    @property
    def downloads(self) -> bool:
        """Whether it may download a model on first use."""
        return self is AttackEngine.TRACE


class CweEngine(StrEnum):
    CAREFUL = "careful"
    """The word model, and a sentence encoder for each text that it may have misread."""
    FAST = "fast"
    """The word model alone."""
    V2W = "v2w"
    """V2W-LLM: a language model writes the weakness's definition."""

    @classmethod
    def best_installed(cls) -> CweEngine:
        """`careful`, unless onnxruntime is missing: it is built for a new Python some months late."""
        return cls.CAREFUL if find_spec("onnxruntime") else cls.FAST

    @property
    def downloads(self) -> bool:
        """Whether it may download a model on first use."""
        return self is CweEngine.V2W


class Strategy(StrEnum):
    """What V2W-LLM's language model learns to write."""

    A = "A"
    """The weakness's definition."""
    B = "B"
    """Its definition, with its name as a hint during training only."""
    C = "C"
    """Its name, then its definition."""
    ID = "id"
    """Its id: the ablation without generation and retrieval."""
