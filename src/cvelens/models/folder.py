"""A model's folder: tensors, settings, and a manifest with the checksums of both."""

import hashlib
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy

from cvelens.domain.errors import ModelError
from cvelens.models.arrays import Floats, Tensors
from cvelens.models.embeddings import Quantised, Table, as_floats
from cvelens.models.sparse import Sparse, SparseRows

MODEL_FORMAT = 1
_MANIFEST, _TENSORS, _SETTINGS = "manifest.json", "model.safetensors", "settings.json"


class Provenance(msgspec.Struct, frozen=True):
    seed: int
    catalogues: dict[str, str]
    data: dict[str, str]
    """The SHA-256 of each file that the model learned from."""
    recipe: dict[str, Any]


class Manifest(msgspec.Struct, frozen=True):
    format: int
    checksums: dict[str, str]
    provenance: Provenance

    @property
    def version(self) -> str:
        return self.checksums[_TENSORS][:12]


@dataclass(frozen=True)
class ModelFolder:
    path: Path

    def manifest(self) -> Manifest:
        try:
            with self._open(_MANIFEST) as file:
                document = msgspec.json.decode(file.read(), type=dict[str, Any])
            if document.get("format") != MODEL_FORMAT:
                found = document.get("format")
                raise ModelError(f"{self.path}: model format {found}, not {MODEL_FORMAT}; train it again")
            return msgspec.convert(document, Manifest)
        except msgspec.DecodeError as error:
            raise ModelError(f"{self.path / _MANIFEST}: damaged ({error})") from error

    def load[Settings](self, settings_type: type[Settings]) -> tuple[Tensors, Settings]:
        return self.tensors(), self.settings(settings_type)

    def tensors(self) -> Tensors:
        return safetensors.numpy.load_file(self._checked(_TENSORS))

    def settings[Settings](self, settings_type: type[Settings]) -> Settings:
        return msgspec.json.decode(self._checked(_SETTINGS).read_bytes(), type=settings_type)

    def save(self, tensors: Tensors, settings: msgspec.Struct, provenance: Provenance) -> None:
        contents = {
            _TENSORS: safetensors.numpy.save({name: np.ascontiguousarray(t) for name, t in tensors.items()}),
            _SETTINGS: msgspec.json.encode(settings),
        }
        checksums = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
        manifest = msgspec.json.encode(Manifest(MODEL_FORMAT, checksums, provenance))
        self.path.mkdir(parents=True, exist_ok=True)
        for name, content in {**contents, _MANIFEST: msgspec.json.format(manifest) + b"\n"}.items():
            (self.path / name).write_bytes(content)

    def _checked(self, name: str) -> Path:
        checksum = self.manifest().checksums.get(name)
        with self._open(name) as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != checksum:
                raise ModelError(f"{self.path / name}: wrong checksum; reinstall or train it again")
        return self.path / name

    def _open(self, name: str) -> BufferedReader:
        try:
            return (self.path / name).open("rb")
        except OSError as error:
            raise ModelError(f"{self.path}: not a cvelens model; cannot read {name}") from error


def pack_bytes(name: str, table: Table, levels: int = 127) -> Tensors:
    """One byte a value, and a scale for each row. Fewer levels compress better."""
    matrix = as_floats(table)
    scale = (np.maximum(np.abs(matrix).max(axis=1), 1e-12) / levels).astype(np.float32)
    return {name: np.rint(matrix / scale[:, None]).astype(np.int8), f"{name}.scale": scale}


def unpack_bytes(name: str, tensors: Tensors) -> Floats:
    return as_floats(quantised(name, tensors))


def quantised(name: str, tensors: Tensors) -> Quantised:
    return Quantised(tensors[name], tensors[f"{name}.scale"])


def pack_sparse(name: str, matrix: Sparse) -> Tensors:
    return {
        f"{name}.values": matrix.data.astype(np.float32),
        f"{name}.columns": matrix.indices.astype(np.int32),
        f"{name}.bounds": matrix.indptr.astype(np.int32),
        f"{name}.shape": np.array(matrix.shape),
    }


def unpack_sparse(name: str, tensors: Tensors) -> SparseRows:
    values, columns, bounds, shape = (
        tensors[f"{name}.{p}"] for p in ("values", "columns", "bounds", "shape")
    )
    return SparseRows(values, columns, bounds, int(shape[1]))
