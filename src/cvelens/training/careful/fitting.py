"""The loop that fine-tunes the encoder. It saves its state as it goes, and resumes from there."""

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from torch import Tensor

from cvelens.training.careful.network import EncoderNetwork, Minibatch

GROUPS_PER_STEP = 4
_WARM_UP_STEPS = 40
_DECAY_SHARE = 0.7
_EMBEDDING_RATE_GAIN, _OUTPUT_RATE_GAIN, _TURN_RATE_GAIN = 5.0, 4.0, 0.3
_TEXTS_PER_STEP = 64
_SECONDS_BETWEEN_SAVES = 180


def fit(
    network: EncoderNetwork,
    groups: Sequence[Callable[[], Minibatch]],
    rate: float,
    checkpoint: Path,
    advance: Callable[[float], None],
) -> None:
    """One pass over the groups. `advance` is told each step's share of the whole."""
    parameters, optimisers = list(network.parameters()), _optimisers(network, rate)
    steps, done = -(-len(groups) // GROUPS_PER_STEP), 0
    if checkpoint.exists():
        state = torch.load(checkpoint)
        network.load_state_dict(state["network"])
        for optimiser, saved in zip(optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        done = state["steps"]
        advance(done / steps)

    def gradients(group: Callable[[], Minibatch]) -> Sequence[Tensor]:
        return torch.autograd.grad(network.loss(group()) / _TEXTS_PER_STEP, parameters)

    # A thread for each group is faster than threads within each small product, above all on a busy machine.
    threads, saved_at = torch.get_num_threads(), time.monotonic()
    torch.set_num_threads(1)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, GROUPS_PER_STEP)) as pool:
        for step in range(done, steps):
            parts = pool.map(gradients, groups[step * GROUPS_PER_STEP : (step + 1) * GROUPS_PER_STEP])
            for parameter, (first, *others) in zip(parameters, zip(*parts, strict=True), strict=True):
                parameter.grad = sum(others, first)
            torch.nn.utils.clip_grad_norm_(optimisers[0].param_groups[0]["params"], 1.0)
            pace = min((step + 1) / _WARM_UP_STEPS, (1 - step / steps) / _DECAY_SHARE, 1)
            for optimiser in optimisers:
                for settings in optimiser.param_groups:
                    settings["lr"] = settings["peak_lr"] * pace
                optimiser.step()
            advance(1 / steps)
            if step + 1 == steps or time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                _save(checkpoint, network, optimisers, step + 1)
                saved_at = time.monotonic()
    torch.set_num_threads(threads)


def _optimisers(network: EncoderNetwork, rate: float) -> list[torch.optim.Optimizer]:
    """One for the word embeddings, of which each step touches few, and one for the rest."""
    words = network.transformer.embeddings.word_embeddings.weight
    body = [parameter for parameter in network.transformer.parameters() if parameter is not words]
    outputs = [
        parameter
        for name, parameter in network.named_parameters()
        if not name.startswith(("transformer.", "head_turns"))
    ]
    groups = [
        {"params": body, "peak_lr": rate, "weight_decay": 0.01},
        {"params": outputs, "peak_lr": rate * _OUTPUT_RATE_GAIN, "weight_decay": 0.01, "eps": 1e-5},
        {"params": [network.head_turns], "peak_lr": rate * _TURN_RATE_GAIN, "weight_decay": 1.0},
    ]
    return [
        torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True),
        torch.optim.SparseAdam([{"params": [words], "peak_lr": rate * _EMBEDDING_RATE_GAIN}], eps=1e-4),
    ]


def _save(
    checkpoint: Path, network: EncoderNetwork, optimisers: Sequence[torch.optim.Optimizer], steps: int
) -> None:
    state = {
        "network": network.state_dict(),
        "optimisers": [optimiser.state_dict() for optimiser in optimisers],
        "steps": steps,
    }
    partial = checkpoint.with_suffix(".partial")
    torch.save(state, partial)
    partial.replace(checkpoint)
