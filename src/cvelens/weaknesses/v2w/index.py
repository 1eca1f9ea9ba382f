"""Retrieval (3.2.3): the catalogue's texts in a Faiss index, searched by cosine."""

import hashlib
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import faiss
import msgspec
import numpy as np

from cvelens.domain.errors import ModelError
from cvelens.knowledge import Knowledge
from cvelens.knowledge.graph import release_order
from cvelens.models.arrays import Floats
from cvelens.models.pretrained import from_hub
from cvelens.weaknesses.v2w.prompts import Wording

_VECTORS, _ID_MAP = "index.faiss", "id_map.json"


class SentenceEncoder:
    """It loads when first needed, which most batches that stop early never do."""

    def __init__(self, name: str) -> None:
        self.name, self._lock = name, threading.Lock()

    def __call__(self, texts: list[str]) -> Floats:
        with self._lock:
            vectors: Floats = self._model.encode(texts, normalize_embeddings=True, show_progress_bar=False)
        return vectors

    @cached_property
    def _model(self) -> Any:
        from sentence_transformers import SentenceTransformer

        return from_hub(SentenceTransformer, self.name)


class IdMap(msgspec.Struct, frozen=True):
    encoder: str
    catalogue: str
    ids: list[str]
    checksum: str
    """Of the Faiss file."""


@dataclass(frozen=True)
class Index:
    about: IdMap
    vectors: Any

    @classmethod
    def build(
        cls, knowledge: Knowledge, ids: Sequence[str], wording: Wording, encoder: SentenceEncoder
    ) -> Index:
        if not any(cwe in knowledge.prose for cwe in ids):
            raise ModelError(f"an index for {encoder.name} needs CWE's definitions; run `cvelens update`")
        encoded = encoder([wording.indexed(knowledge, cwe) for cwe in ids])
        vectors = faiss.index_factory(encoded.shape[1], "SQfp16", faiss.METRIC_INNER_PRODUCT)
        vectors.add(encoded.astype(np.float32))
        checksum = _checksum(faiss.serialize_index(vectors).tobytes())
        return cls(IdMap(encoder.name, knowledge.versions["cwe"], list(ids), checksum), vectors)

    @classmethod
    def read(cls, folder: Path) -> Index | None:
        """None where it is missing or damaged."""
        with suppress(OSError, msgspec.DecodeError):
            about = msgspec.json.decode((folder / _ID_MAP).read_bytes(), type=IdMap)
            content = (folder / _VECTORS).read_bytes()
            if _checksum(content) == about.checksum:
                return cls(about, faiss.deserialize_index(np.frombuffer(content, np.uint8)))
        return None

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _VECTORS).write_bytes(faiss.serialize_index(self.vectors).tobytes())
        (folder / _ID_MAP).write_bytes(msgspec.json.encode(self.about))

    def serves(self, knowledge: Knowledge, ids: Sequence[str], encoder: str) -> bool:
        current = release_order(self.about.catalogue) >= release_order(knowledge.versions["cwe"])
        return current and self.about.encoder == encoder and set(ids) <= set(self.about.ids)

    def cosines(self, queries: Floats) -> Floats:
        """Queries by `about.ids`. Every entry is ranked, as any scope may mask them afterwards."""
        found, columns = self.vectors.search(queries, self.vectors.ntotal)
        cosines: Floats = np.empty_like(found)
        np.put_along_axis(cosines, columns, found, axis=1)
        return cosines

    @cached_property
    def entries(self) -> Floats:
        entries: Floats = self.vectors.reconstruct_n()
        return entries

    @cached_property
    def neighbour_cosine(self) -> float:
        """The median cosine of an entry and its nearest one. A text that is no nearer matches poorly."""
        return float(np.median(np.sort(self.entries @ self.entries.T, axis=1)[:, -2]))


def current_index(
    trained: Path,
    cache: Path | None,
    knowledge: Knowledge,
    ids: Sequence[str],
    wording: Wording,
    encoder: SentenceEncoder,
) -> Index:
    """The model's own index or, where the catalogue or encoder has changed, one rebuilt and kept."""
    kept = cache and cache / _checksum(f"{encoder.name} {wording.strategy}".encode())[:12]
    for folder in filter(None, (trained, kept)):
        if (index := Index.read(folder)) and index.serves(knowledge, ids, encoder.name):
            return index
    index = Index.build(knowledge, ids, wording, encoder)
    if kept:
        with suppress(OSError):  # A read-only store only means building it again.
            index.save(kept)
    return index


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
