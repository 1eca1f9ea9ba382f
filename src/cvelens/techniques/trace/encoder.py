"""A frozen transformer: each text as the mean of its tokens' vectors, at unit length."""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cvelens.models.arrays import Floats, unit_rows
from cvelens.models.pretrained import from_hub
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
        """A vector for each text. There must be at least one text."""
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
        from transformers import AutoModel, AutoTokenizer

        return (
            from_hub(AutoTokenizer.from_pretrained, self.name),
            from_hub(AutoModel.from_pretrained, self.name, dtype="float32"),
        )
