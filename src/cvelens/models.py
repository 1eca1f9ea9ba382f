"""Loading and saving the default models, with the catalogue graph that they answer from."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from cvelens.assets import SHIPPED
from cvelens.assets.folder import ModelFolder, Provenance
from cvelens.domain.errors import ModelError
from cvelens.knowledge import Knowledge
from cvelens.store import Store
from cvelens.store.catalogues import refreshed
from cvelens.techniques import packing
from cvelens.techniques.answers import Curated
from cvelens.techniques.engine import TechniqueEngine
from cvelens.techniques.fast import FastTechniques
from cvelens.weaknesses.fast import FastWeaknesses, WeaknessSettings

if TYPE_CHECKING:
    from cvelens.llm import Endpoint

_KNOWLEDGE = "knowledge.json"


class Models:
    """A folder that `cvelens train` wrote, by default the one in the wheel. Parts load on first use.

    Given newer `knowledge`, the models also answer with its new entries. Given a `store`, they take
    newer releases and MITRE's prose from there.
    """

    def __init__(
        self, folder: Path = SHIPPED, knowledge: Knowledge | None = None, store: Store | None = None
    ) -> None:
        self._folder, self._newer, self.store = folder, knowledge, store
        self._weaknesses, self._techniques = (
            ModelFolder(folder / "weaknesses"),
            ModelFolder(folder / "techniques"),
        )

    @cached_property
    def knowledge(self) -> Knowledge:
        if self._newer:
            return self._newer
        try:
            built_in = msgspec.json.decode((self._folder / _KNOWLEDGE).read_bytes(), type=Knowledge)
        except (OSError, msgspec.DecodeError) as error:
            raise ModelError(
                f"{self._folder}: not a folder of cvelens models; cannot read {_KNOWLEDGE}"
            ) from error
        return refreshed(built_in, self.store) if self.store else built_in

    @cached_property
    def weaknesses(self) -> FastWeaknesses:
        return FastWeaknesses.unpack(*self._weaknesses.load(WeaknessSettings)).extended(self.knowledge)

    @cached_property
    def _technique_model(self) -> tuple[FastTechniques, Curated]:
        tensors, settings = self._techniques.load(packing.TechniqueSettings)
        if settings.encoder != self._weaknesses.manifest().version:
            raise ModelError(f"{self._folder}: the two models were not trained together; train them again")
        return packing.unpack(tensors, settings, self.weaknesses, self.knowledge), settings.curated

    @property
    def techniques(self) -> FastTechniques:
        return self._technique_model[0]

    @property
    def curated(self) -> Curated:
        return self._technique_model[1]

    def trace(self, llm: "Endpoint | None" = None) -> tuple[TechniqueEngine, dict[str, str]]:
        """The trace engine, and what it changes in `versions`."""
        from cvelens.techniques import trace

        engine = trace.load(self._folder, self.knowledge, llm)
        versions = {"technique_model": f"trace-{trace.version(self._folder)}"}
        return engine, versions | ({"llm": llm.model} if llm else {})

    @cached_property
    def versions(self) -> dict[str, str]:
        return {
            "weakness_model": self._weaknesses.manifest().version,
            "technique_model": self._techniques.manifest().version,
            **self.knowledge.versions,
        }

    def save(self, techniques: FastTechniques, curated: Curated, provenance: Provenance) -> None:
        """Write a technique engine, its encoder and its graph to the folder."""
        self._weaknesses.save(techniques.encoder.pack(), techniques.encoder.settings, provenance)
        tensors, settings = packing.pack(techniques)
        encoder = self._weaknesses.manifest().version
        self._techniques.save(
            tensors, msgspec.structs.replace(settings, encoder=encoder, curated=curated), provenance
        )
        (self._folder / _KNOWLEDGE).write_bytes(msgspec.json.encode(techniques.knowledge.without_prose()))
