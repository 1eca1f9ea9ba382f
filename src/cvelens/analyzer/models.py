"""Loading and saving the default models, with the catalogue graph that they answer from."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from cvelens.assets import SHIPPED
from cvelens.domain.errors import CvelensError, ModelError
from cvelens.domain.options import CweEngine
from cvelens.knowledge import Knowledge
from cvelens.knowledge.curated import EXPLOITS, Curated, CuratedLabel, with_procedures
from cvelens.models.folder import ModelFolder, Provenance
from cvelens.severity.model import SeverityModel
from cvelens.severity.settings import SUBFOLDER as SEVERITY_FOLDER
from cvelens.severity.settings import SeveritySettings
from cvelens.store import Store
from cvelens.store.catalogues import refreshed
from cvelens.store.curated import with_stored_mapping
from cvelens.techniques import packing, trace
from cvelens.techniques.engine import TechniqueEngine
from cvelens.techniques.fast import FastTechniques
from cvelens.weaknesses.attack_patterns import AttackPatterns, PatternTable
from cvelens.weaknesses.careful.engine import CarefulWeaknesses
from cvelens.weaknesses.careful.settings import SUBFOLDER as CAREFUL_FOLDER
from cvelens.weaknesses.careful.settings import CarefulSettings
from cvelens.weaknesses.engine import WeaknessEngine
from cvelens.weaknesses.fast import FastWeaknesses, WeaknessSettings
from cvelens.weaknesses.v2w import SUBFOLDER as V2W_FOLDER
from cvelens.weaknesses.v2w import V2w

if TYPE_CHECKING:
    from cvelens.llm import Endpoint

PATTERNS_FILE = "attack_patterns.json"
_KNOWLEDGE, _CURATED = "knowledge.json", "curated.json"


class _WithCurated(msgspec.Struct):
    """The technique model's settings as cvelens 0.2 wrote them, with CTID's mapping inside."""

    curated: dict[str, list[CuratedLabel]] | None = None


class Models:
    """A folder that `cvelens train` wrote, by default the one in the wheel. Parts load on first use.

    Given newer `knowledge`, the models also answer with its new entries. Given a `store`, they take
    newer releases and MITRE's prose from there. A folder with only a v2w model uses the wheel's others,
    and one without a severity model or attack patterns uses the wheel's.
    """

    def __init__(
        self, folder: Path = SHIPPED, knowledge: Knowledge | None = None, store: Store | None = None
    ) -> None:
        self.folder, self._newer, self.store = folder, knowledge, store
        v2w_alone = (folder / V2W_FOLDER).is_dir() and not (folder / "weaknesses").is_dir()
        self._folder = SHIPPED if v2w_alone else folder
        self._weaknesses, self._techniques = (
            ModelFolder(self._folder / "weaknesses"),
            ModelFolder(self._folder / "techniques"),
        )
        self._careful = ModelFolder(self._folder / CAREFUL_FOLDER)
        self._severity = ModelFolder(self._own_or_shipped(SEVERITY_FOLDER))

    @cached_property
    def knowledge(self) -> Knowledge:
        if self._newer:
            return self._newer
        built_in = _read(self._folder / _KNOWLEDGE, Knowledge)
        return refreshed(built_in, self.store) if self.store else built_in

    @cached_property
    def weaknesses(self) -> FastWeaknesses:
        return FastWeaknesses.unpack(*self._weaknesses.load(WeaknessSettings)).extended(self.knowledge)

    @property
    def has_encoder(self) -> bool:
        """A folder from before the encoder answers with its word model, whose confidence was fitted alone."""
        return self._careful.path.is_dir()

    @cached_property
    def careful(self) -> CarefulWeaknesses:
        if CweEngine.best_installed() is not CweEngine.CAREFUL:
            raise CvelensError(
                "the careful engine needs onnxruntime, which is not installed; "
                "use Python 3.14, where cvelens installs it, or give --cwe-engine fast"
            )
        settings = self._careful.settings(CarefulSettings)
        return CarefulWeaknesses.of(self.weaknesses, self._careful.tensors, settings, self.knowledge)

    @cached_property
    def encoder_version(self) -> str:
        return self._careful.manifest().version

    @cached_property
    def severity(self) -> SeverityModel:
        """The wheel's model, where the folder has none, comes with the wheel's word model, which it reads."""
        tensors, settings = self._severity.load(SeveritySettings)
        if settings.word_model == self._weaknesses.manifest().version:
            return SeverityModel.unpack(tensors, settings, self.weaknesses)
        if self._severity.path.parent == self._folder:
            raise ModelError(f"{self._severity.path}: trained for another word model; train them again")
        return Models().severity

    @cached_property
    def severity_version(self) -> str:
        return self._severity.manifest().version

    @cached_property
    def patterns(self) -> AttackPatterns:
        return AttackPatterns(_read(self._own_or_shipped(PATTERNS_FILE), PatternTable), self.knowledge)

    @cached_property
    def techniques(self) -> FastTechniques:
        tensors, settings = self._techniques.load(packing.TechniqueSettings)
        if settings.encoder != self._weaknesses.manifest().version:
            raise ModelError(f"{self._folder}: the two models were not trained together; train them again")
        return packing.unpack(tensors, settings, self.weaknesses, self.knowledge)

    @cached_property
    def curated(self) -> Curated:
        """CTID's mappings and ATT&CK's procedures: the folder's, with any newer ones from the store."""
        curated = self._own_curated()
        if self.store:
            curated = with_stored_mapping(curated, self.store)
        trained_on = self._techniques.manifest().provenance.catalogues.get("attack")
        if self.knowledge.versions.get("attack") != trained_on and EXPLOITS[0] in self.knowledge.prose:
            curated = with_procedures(curated, self.knowledge)
        return curated

    def _own_curated(self) -> Curated:
        if (
            not (self._folder / _CURATED).exists()
            and (found := self._techniques.settings(_WithCurated).curated) is not None
        ):
            return found
        return _read(self._folder / _CURATED, dict[str, list[CuratedLabel]])

    def trace(self, llm: Endpoint | None = None) -> tuple[TechniqueEngine, dict[str, str]]:
        """The trace engine, and what it changes in `versions`."""
        engine = trace.load(self._folder, self.knowledge, llm)
        return engine, {"technique_model": f"trace-{self.optional_versions['trace']}", **_named(llm)}

    def v2w(self, run: V2w) -> tuple[WeaknessEngine, dict[str, str]]:
        """The v2w engine, and what it changes in `versions`."""
        cache = self.store.home / "v2w-index" if self.store else None
        engine = run.load(self.folder, self.knowledge, self.weaknesses, cache)
        return engine, {"weakness_model": f"v2w-{self.optional_versions['v2w']}", **_named(run.llm)}

    @cached_property
    def optional_versions(self) -> dict[str, str]:
        """Of the papers' models, where the folder has them."""
        folders = (self.folder / V2W_FOLDER, self._folder / trace.SUBFOLDER)
        return {folder.name: ModelFolder(folder).manifest().version for folder in folders if folder.is_dir()}

    @cached_property
    def versions(self) -> dict[str, str]:
        return {
            "weakness_model": self._weaknesses.manifest().version,
            "technique_model": self._techniques.manifest().version,
            **self.knowledge.versions,
        }

    def _own_or_shipped(self, name: str) -> Path:
        return own if (own := self._folder / name).exists() else SHIPPED / name


def _read[Content](path: Path, content: type[Content]) -> Content:
    try:
        return msgspec.json.decode(path.read_bytes(), type=content)
    except (OSError, msgspec.DecodeError) as error:
        raise ModelError(f"{path.parent}: not a folder of cvelens models; cannot read {path.name}") from error


def _named(llm: Endpoint | None) -> dict[str, str]:
    return {"llm": llm.model} if llm else {}


def save_models(folder: Path, techniques: FastTechniques, curated: Curated, provenance: Provenance) -> None:
    """Write a technique engine, its weakness model, the catalogue graph and CTID's mapping."""
    weaknesses = ModelFolder(folder / "weaknesses")
    weaknesses.save(techniques.encoder.pack(), techniques.encoder.settings, provenance)
    tensors, settings = packing.pack(techniques)
    settings = msgspec.structs.replace(settings, encoder=weaknesses.manifest().version)
    ModelFolder(folder / "techniques").save(tensors, settings, provenance)
    (folder / _KNOWLEDGE).write_bytes(msgspec.json.encode(techniques.knowledge.without_prose()))
    (folder / _CURATED).write_bytes(msgspec.json.encode(curated))
