"""Fine-tuning the encoder, on a GPU where there is one. A run resumes from the state that it saved."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from cvelens.training.careful.dataset import Dataset, Texts
from cvelens.training.careful.losses import imitation_loss, label_loss, masked_token_loss
from cvelens.training.careful.network import EncoderNetwork, Outputs
from cvelens.training.careful.recipe import EncoderRecipe, Phase

_WARM_UP_SHARE, _DECAY_SHARE = 0.03, 0.8
_OUTPUT_RATE_GAIN, _EMBEDDING_RATE_GAIN, _TURN_RATE_GAIN = 4.0, 2.0, 0.3
_MASKED_TOKEN_WEIGHT = 0.05
_LABEL_WEIGHT_BESIDE_TEACHER = 0.5
# The teacher also answers for fragments, which are more like what people type than whole descriptions are.
_FRAGMENT_SHARE, _SHORTEST_FRAGMENT, _LONGEST_FRAGMENT = 0.12, 6, 30
_SECONDS_BETWEEN_SAVES = 180


@dataclass(frozen=True)
class Fitting:
    dataset: Dataset
    recipe: EncoderRecipe
    checkpoints: Path
    seed: int = 0
    advance: Callable[[float], None] = lambda share: None
    """Is told each step's share of the whole."""

    @property
    def device(self) -> torch.device:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")

    def run(self, base: EncoderNetwork) -> EncoderNetwork:
        """From the base model to the smaller, trained encoder."""
        torch.manual_seed(self.seed)
        recipe, base = self.recipe, base.to(self.device)
        if recipe.teacher is None:
            student = base.with_layers(recipe.layers)
            student.start_from(self.dataset)
            return self.fit("student", student, recipe.student).cpu()
        base.start_from(self.dataset)
        teacher = self.fit("teacher", base, recipe.teacher)
        return self.fit("student", teacher.with_layers(recipe.layers), recipe.student, teacher).cpu()

    def fit(
        self, name: str, network: EncoderNetwork, phase: Phase, teacher: EncoderNetwork | None = None
    ) -> EncoderNetwork:
        dataset, recipe, checkpoint = self.dataset, self.recipe, self.checkpoints / f"{name}.pt"
        steps = dataset.draw(phase.texts, phase.unlabelled_share, recipe.step_tokens, self.seed)
        optimiser, done = _optimiser(network, phase.rate), 0
        if checkpoint.exists():
            state = torch.load(checkpoint, self.device)
            network.load_state_dict(state["network"])
            optimiser.load_state_dict(state["optimiser"])
            done = state["steps"]
        step_share = phase.texts / sum(p.texts for p in (recipe.teacher, recipe.student) if p) / len(steps)
        self.advance(done * step_share)
        # Dropout is for the teacher, which is large enough to learn the labels by heart.
        network.train(name == "teacher")
        families, saved_at = torch.from_numpy(dataset.families).to(self.device), time.monotonic()
        for step, batch in enumerate(dataset.minibatches(steps[done:], self.device), done + 1):
            pace = min(step / len(steps) / _WARM_UP_SHARE, (1 - (step - 1) / len(steps)) / _DECAY_SHARE, 1)
            for settings in optimiser.param_groups:
                settings["lr"] = settings["peak_lr"] * pace
            optimiser.zero_grad()
            loss = self._loss(network, teacher, batch, families, guess_masked=name == "teacher")
            torch.autograd.backward(loss * len(steps) / phase.texts)
            torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
            optimiser.step()
            self.advance(step_share)
            if step == len(steps) or time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                state = {"network": network.state_dict(), "optimiser": optimiser.state_dict(), "steps": step}
                torch.save(state, partial := checkpoint.with_suffix(".partial"))
                partial.replace(checkpoint)
                saved_at = time.monotonic()
        return network.eval()

    def _loss(
        self,
        network: EncoderNetwork,
        teacher: EncoderNetwork | None,
        batch: Texts[Tensor],
        families: Tensor,
        *,
        guess_masked: bool,
    ) -> Tensor:
        fragments = _fragments(batch.tokens) if teacher and torch.rand(()) < _FRAGMENT_SHARE else None
        whole = batch.tokens if fragments is None else fragments
        places = _places_to_mask(whole, self.recipe.masked_share)
        tokens = whole.flatten().index_fill(0, places, self.dataset.mask_token).reshape(whole.shape)
        outputs, logits = self._read(network, tokens)
        if teacher is None:
            loss = label_loss(outputs, logits, batch, families)
            if guess_masked:
                with self._half_precision():
                    guessing = masked_token_loss(outputs, network, places, whole.flatten()[places])
                loss += _MASKED_TOKEN_WEIGHT * guessing
            return loss
        with torch.no_grad():
            taught = self._read(teacher, tokens)
        loss = imitation_loss(outputs, logits, *taught, tokens > 0)
        if fragments is None:
            loss += _LABEL_WEIGHT_BESIDE_TEACHER * label_loss(outputs, logits, batch, families)
        return loss

    def _read(self, network: EncoderNetwork, tokens: Tensor) -> tuple[Outputs, Tensor]:
        with self._half_precision():
            outputs = network(tokens)
        return outputs, network.entry_logits(outputs.vectors)

    def _half_precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.device.type == "cuda")


def _places_to_mask(tokens: Tensor, share: float) -> Tensor:
    """Places in the flattened batch, in half of the texts and at neither end of one."""
    inside = tokens.roll(-1, dims=1) > 0
    inside[:, [0, -1]] = False
    in_chosen_text = torch.rand(len(tokens), 1, device=tokens.device) < 0.5
    chances = torch.rand(tokens.shape, device=tokens.device) * inside * (1 + 99 * in_chosen_text)
    return chances.flatten().topk(int(share * len(tokens) * (tokens.shape[1] - 2))).indices


def _fragments(tokens: Tensor) -> Tensor | None:
    """The same few places of each text, between its marks of start and end. None if the texts are short."""
    length = int(torch.randint(_SHORTEST_FRAGMENT, _LONGEST_FRAGMENT, ()))
    room = int((tokens > 0).sum(dim=1).min()) - 2 - length
    if room <= 0:
        return None
    start = 1 + int(torch.randint(room + 1, ()))
    marks = tokens[-1:, [0, -1]].expand(len(tokens), 2)
    return torch.cat([marks[:, :1], tokens[:, start : start + length], marks[:, 1:]], dim=1)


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
