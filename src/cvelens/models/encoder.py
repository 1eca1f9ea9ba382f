"""The fine-tuned sentence encoder, run by onnxruntime.

Each text is run alone. The 8-bit products take their scales from whatever is run together, so in a batch
a text's answer would depend on its neighbours.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

import numpy as np

from cvelens.models.arrays import Floats, Ints, Tensors, sigmoid
from cvelens.models.encoder_input import EncoderInput

COSINE_SCALE = 20.0
"""An entry's logit is this many times the cosine between its vector and the text's."""
_TEXTS_FOR_ONE_THREAD = 4


def import_onnxruntime() -> ModuleType:
    """With its telemetry off. Its official builds otherwise keep a device id and report to Microsoft."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    onnxruntime = import_module("onnxruntime")
    # Older builds for Windows do not read that variable.
    onnxruntime.disable_telemetry_events()
    return onnxruntime


@dataclass(frozen=True)
class EncodedText:
    """What the encoder makes of one text. Its floats are probabilities, unless they say otherwise."""

    vector: Floats
    """Of length 1."""
    no_flaw: float
    several_flaws: float
    like_a_record: float
    """It is written like a CVE's description, and not like a title, a report or a note."""
    spans: Ints
    """Where each token that was read starts and ends in the text."""
    in_denial: Floats
    """For each token: it is in a passage that rules a flaw out."""
    after_first_flaw: Floats
    """For each token: the text has several flaws, and the first one's passage has ended."""

    @property
    def is_a_record(self) -> bool:
        return self.like_a_record >= 0.5


class SentenceEncoder:
    def __init__(self, tensors: Tensors, max_tokens: int) -> None:
        from tokenizers import Tokenizer

        onnxruntime = import_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            tensors["graph"].tobytes(), options, ["CPUExecutionProvider"]
        )
        tokenizer = Tokenizer.from_str(tensors["tokenizer"].tobytes().decode())
        self._input, self._max_tokens = EncoderInput(tokenizer, tensors["salience"]), max_tokens
        self._embeddings, self._scales = tensors["embeddings"], tensors["embeddings.scale"]

    def encode(self, text: str) -> EncodedText:
        tokens = self._input.read(text, self._max_tokens)
        ids = self._input.framed(tokens)
        words = np.multiply(self._embeddings[ids], self._scales[ids, None], dtype=np.float32)
        outputs = self._session.run(["vector", "traits", "tags"], {"words": words[None]})
        vector, traits, tags = (output[0] for output in outputs)
        no_flaw, several_flaws, like_a_record = sigmoid(traits).tolist()
        in_denial, after_first_flaw = sigmoid(tags[1:-1]).T
        return EncodedText(
            vector, no_flaw, several_flaws, like_a_record, tokens.spans, in_denial, after_first_flaw
        )

    def encode_all(self, texts: Sequence[str]) -> list[EncodedText]:
        """On every core, and each distinct text once."""
        distinct = list(dict.fromkeys(texts))
        if len(distinct) <= _TEXTS_FOR_ONE_THREAD:
            encoded = dict(zip(distinct, map(self.encode, distinct), strict=True))
        else:
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(os.process_cpu_count()) as pool:
                encoded = dict(zip(distinct, pool.map(self.encode, distinct), strict=True))
        return [encoded[text] for text in texts]
