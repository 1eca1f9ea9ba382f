"""The shipped models and catalogue graph."""

from pathlib import Path

SHIPPED = Path(__file__).parent
