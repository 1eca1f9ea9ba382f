"""A frozen transformer: each text as the mean of its tokens' vectors, at unit length."""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cvelens.domain.arrays import Floats, unit_rows
from cvelens.domain.errors import ModelError
from cvelens.techniques.trace.cache import Cache

_LONGEST = 256
_BATCH = 16


class Encoder:
    """`name` is a model on the Hugging Face hub, or a folder. It loads when a text is not in the cache."""

    def __init__(self, name: str, cache: Cache) -> None:
        self.name, self._cache = name, cache
        # A fast tokenizer fails when two threads use it at once.
        self._lock = threading.Lock()

    def __call__(self, texts: Sequence[str]) -> Floats:
        """Of one text or more."""
        packed = self._cache.values(f"{self.name}, mean of {_LONGEST}", texts, self._encode)
        return np.frombuffer(b"".join(packed), "<f2").reshape(len(texts), -1).astype(np.float32)

    def _encode(self, texts: list[str]) -> list[bytes]:
        import torch

        packed: list[bytes] = []
        with self._lock, torch.inference_mode():
            tokenizer, model = self._parts
            for start in range(0, len(texts), _BATCH):
                part = texts[start : start + _BATCH]
                tokens = tokenizer(
                    part, padding=True, truncation=True, max_length=_LONGEST, return_tensors="pt"
                )
                sums = (model(**tokens).last_hidden_state * tokens["attention_mask"][..., None]).sum(dim=1)
                packed += [row.tobytes() for row in unit_rows(sums.numpy()).astype("<f2")]
        return packed

    @cached_property
    def _parts(self) -> tuple[Any, Any]:
        from transformers import AutoModel, AutoTokenizer, logging

        logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        logging.disable_progress_bar()  # type: ignore[no-untyped-call]

        def load(offline: bool) -> tuple[Any, Any]:
            return (
                AutoTokenizer.from_pretrained(self.name, local_files_only=offline),
                AutoModel.from_pretrained(self.name, local_files_only=offline, dtype="float32"),
            )

        # Once the model is on disk, the hub is never asked again.
        for offline in (True, False):
            try:
                return load(offline)
            except (OSError, ValueError) as error:
                failure = error
        raise ModelError(
            f"cannot load the encoder {self.name}; with a connection, run: hf download {self.name}"
        ) from failure
