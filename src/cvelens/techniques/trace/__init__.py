"""TRACE (Wei et al.) as its paper configures it. This module imports without the `trace` extra."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from cvelens.domain.errors import MissingExtraError, ModelError
from cvelens.knowledge import Knowledge
from cvelens.models.folder import ModelFolder
from cvelens.techniques.engine import TechniqueEngine

if TYPE_CHECKING:
    from cvelens.llm import Endpoint

SUBFOLDER = "trace"


def require_extra() -> None:
    if not all(map(find_spec, ("spacy", "torch", "transformers"))):
        raise MissingExtraError("the trace engine", "trace")


def load(folder: Path, knowledge: Knowledge, llm: Endpoint | None = None) -> TechniqueEngine:
    """The engine in a folder of models. An `llm` reorders each record's pool."""
    require_extra()
    from cvelens.techniques.trace.llm_reranker import LlmReranker
    from cvelens.techniques.trace.packing import TraceSettings, unpack

    engine = unpack(*_heads(folder).load(TraceSettings), knowledge)
    return LlmReranker(engine, knowledge, llm) if llm else engine


def _heads(folder: Path) -> ModelFolder:
    if not (folder / SUBFOLDER).is_dir():
        raise ModelError(f"{folder}: no trace model; add one with `cvelens train --attack-engine trace`")
    return ModelFolder(folder / SUBFOLDER)
