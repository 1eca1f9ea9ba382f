"""From the network in torch to the tensors that ship: an 8-bit ONNX graph, and what goes around it."""

import logging
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import Tensor, nn

from cvelens.models.arrays import Tensors
from cvelens.models.encoder import import_onnxruntime
from cvelens.models.folder import pack_bytes
from cvelens.training.careful.example import Head
from cvelens.training.careful.material import Material
from cvelens.training.careful.network import EncoderNetwork

# Fewer levels than a byte holds make the wheel smaller.
_EMBEDDING_LEVELS = 31


class _FromWordVectors(nn.Module):
    """The embeddings stay outside the graph, where each can have a scale of its own."""

    def __init__(self, network: EncoderNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, words: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.network.read(words))


@torch.no_grad()
def export(network: EncoderNetwork, material: Material) -> Tensors:
    tensors = {
        "graph": np.frombuffer(_graph(network), np.uint8),
        "tokenizer": np.frombuffer(material.reader.tokenizer.to_str().encode(), np.uint8),
        "salience": material.reader.salience,
        "mean_definition": network.encoded_definitions(material.dataset).mean(dim=0).numpy(),
        **pack_bytes("embeddings", network.word_vectors.detach().numpy(), _EMBEDDING_LEVELS),
    }
    for head, entries, bias in zip(Head, *network.output_layers(), strict=True):
        if head in (Head.ANY, Head.NVD):
            tensors |= {f"{head}.entries": entries.half().numpy(), f"{head}.bias": bias.numpy()}
    return tensors


def _graph(network: EncoderNetwork) -> bytes:
    import_onnxruntime()
    from onnxruntime.quantization import QuantType, quantize_dynamic

    network.transformer.set_attn_implementation("eager")
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        exact, rounded = Path(folder, "exact.onnx"), Path(folder, "rounded.onnx")
        torch.onnx.export(
            _FromWordVectors(network).eval(),
            (network.word_vectors.detach()[None, :8],),
            exact,
            input_names=["words"],
            output_names=["vector", "traits", "tags", "cvss"],
            dynamic_axes={"words": {1: "tokens"}, "tags": {1: "tokens"}},
            opset_version=20,
            dynamo=False,
        )
        logging.disable(logging.WARNING)
        # Weights of 7 bits, since 8 can overflow in the products of processors without VNNI.
        quantize_dynamic(exact, rounded, ["MatMul"], True, reduce_range=True, weight_type=QuantType.QInt8)
        logging.disable(logging.NOTSET)
        return rounded.read_bytes()
