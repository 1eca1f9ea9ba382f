"""V2W-LLM: write a weakness's text, then retrieve the nearest entry. This module needs no extra."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from cvelens.domain.errors import MissingExtraError
from cvelens.knowledge import Kind, Knowledge
from cvelens.weaknesses.engine import WeaknessEngine

if TYPE_CHECKING:
    from cvelens.llm import Endpoint
    from cvelens.weaknesses.v2w.engine import V2wWeaknesses

SUBFOLDER = "v2w"


def require_extra() -> None:
    if not all(map(find_spec, ("faiss", "peft", "sentence_transformers"))):
        raise MissingExtraError("the v2w engine", "v2w")


@dataclass(frozen=True)
class V2w:
    """How to run the engine."""

    llm: Endpoint | None = None
    """Writes in place of the model in this process."""
    free: bool = False
    """Write each answer to its end, as the paper does. An endpoint always does."""
    encoder: str | None = None
    """Replaces the sentence encoder that the model names."""

    def load(
        self,
        folder: Path,
        knowledge: Knowledge,
        gate: WeaknessEngine | None = None,
        cache: Path | None = None,
    ) -> V2wWeaknesses:
        """The engine in a folder of models. It answers with the `gate`'s entries, in their order."""
        require_extra()
        from cvelens.weaknesses.v2w.adapter import Adapter
        from cvelens.weaknesses.v2w.engine import V2wWeaknesses
        from cvelens.weaknesses.v2w.generation import RemoteGenerator
        from cvelens.weaknesses.v2w.index import SentenceEncoder, current_index

        adapter = Adapter.load(folder / SUBFOLDER)
        settings, ids = adapter.settings, gate.ids if gate else knowledge.ids(Kind.WEAKNESS, retired=True)
        wording, encoder = settings.wording, SentenceEncoder(self.encoder or settings.encoder)
        index = current_index(folder / SUBFOLDER, cache, knowledge, ids, wording, encoder)
        generate = (
            RemoteGenerator(self.llm, wording.instruction)
            if self.llm
            else adapter.generator(knowledge, ids, free=self.free)
        )
        return V2wWeaknesses(ids, settings.calibration, wording, generate, encoder, index, gate)
