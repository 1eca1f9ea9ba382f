"""The shipped models and catalogue graph, and the format of a model's folder."""

from pathlib import Path

SHIPPED = Path(__file__).parent
