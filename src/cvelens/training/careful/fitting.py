"""The loop that fine-tunes the encoder. It saves its state as it goes, and resumes from there."""

import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from cvelens.training.careful.dataset import Dataset
from cvelens.training.careful.losses import loss_of
from cvelens.training.careful.network import EncoderNetwork
from cvelens.training.careful.recipe import EncoderRecipe

_WARM_UP_SHARE, _DECAY_SHARE = 0.03, 0.8
_OUTPUT_RATE_GAIN, _EMBEDDING_RATE_GAIN, _TURN_RATE_GAIN = 4.0, 2.0, 0.3
_LARGEST_GRADIENT = 2.0
_SECONDS_BETWEEN_SAVES = 180


def fit(
    network: EncoderNetwork,
    dataset: Dataset,
    recipe: EncoderRecipe,
    checkpoint: Path,
    seed: int,
    advance: Callable[[float], None],
) -> None:
    """Train the network in place. `advance` is told each step's share of the whole."""
    torch.manual_seed(seed)
    steps = dataset.draw(recipe.texts, recipe.step_tokens, seed)
    optimiser, done = _optimiser(network, recipe.rate), 0
    if checkpoint.exists():
        state = torch.load(checkpoint)
        network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
        done = state["steps"]
        advance(done / len(steps))
    # No dropout: a run of this length does not overfit, and dropout is slow on a processor.
    network.eval()
    families, saved_at = torch.from_numpy(dataset.families), time.monotonic()
    for step, rows in enumerate(steps[done:], done + 1):
        pace = min(step / len(steps) / _WARM_UP_SHARE, (1 - (step - 1) / len(steps)) / _DECAY_SHARE, 1)
        for settings in optimiser.param_groups:
            settings["lr"] = settings["peak_lr"] * pace
        batch = dataset.minibatch(rows)
        outputs = network(_masked(batch.tokens, recipe.masked_share, dataset.mask_token))
        loss = loss_of(outputs, network.entry_logits(outputs.vectors), batch, families)
        optimiser.zero_grad()
        torch.autograd.backward(loss * len(steps) / recipe.texts)
        torch.nn.utils.clip_grad_norm_(network.parameters(), _LARGEST_GRADIENT)
        optimiser.step()
        if step == len(steps) or time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict(), "steps": step}
            torch.save(state, partial := checkpoint.with_suffix(".partial"))
            partial.replace(checkpoint)
            saved_at = time.monotonic()
        advance(1 / len(steps))


def _masked(tokens: Tensor, share: float, mask_token: int) -> Tensor:
    """With a share of the tokens hidden: nearly all in half of the texts, and none at a text's ends."""
    inside = tokens.roll(-1, dims=1) > 0
    inside[:, [0, -1]] = False
    favour = torch.where(torch.rand(len(tokens), 1) < 0.5, 100, 1)
    chances = torch.rand(tokens.shape) * inside * favour
    places = chances.flatten().topk(int(share * len(tokens) * (tokens.shape[1] - 2))).indices
    return tokens.flatten().index_fill(0, places, mask_token).reshape(tokens.shape)


def _optimiser(network: EncoderNetwork, rate: float) -> torch.optim.Optimizer:
    body = [
        parameter for parameter in network.transformer.parameters() if parameter is not network.word_vectors
    ]
    outputs = [
        p for name, p in network.named_parameters() if not name.startswith(("transformer.", "head_turns"))
    ]
    groups = [
        {"params": body, "peak_lr": rate},
        # A large epsilon keeps the many words and entries that a step hardly touches from drifting.
        {"params": [network.word_vectors], "peak_lr": rate * _EMBEDDING_RATE_GAIN, "eps": 1e-5},
        {"params": outputs, "peak_lr": rate * _OUTPUT_RATE_GAIN, "eps": 1e-5},
        {"params": [network.head_turns], "peak_lr": rate * _TURN_RATE_GAIN, "weight_decay": 1.0},
    ]
    return torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.01, fused=True)
