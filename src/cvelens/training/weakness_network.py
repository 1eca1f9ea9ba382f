"""The weakness model in torch, and the loop that fits it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import msgspec
import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional

from cvelens.domain.cvss import CONDITIONS
from cvelens.models.arrays import Floats, Ints
from cvelens.models.calibration import Calibration
from cvelens.text.profiles import match
from cvelens.text.vocabulary import Vocabulary
from cvelens.training.losses import condition_loss, label_loss
from cvelens.training.weakness_examples import Examples
from cvelens.weaknesses.fast import FastWeaknesses, Layers, WeaknessSettings

_WARM_UP_STEPS = 20
_STEPS_BETWEEN_ENCODINGS = 25
_ADAGRAD_FLOOR = 3e-3
# Parameters that must move far are scaled up, to suit the one learning rate.
_LEXICAL_GAIN, _BIAS_GAIN = 10.0, 3.0
# Labellers overlook specific entries, so those with few CVEs get a small head start.
_RARE_COUNT, _RARE_LIFT = 50, 0.5


class WeaknessRecipe(msgspec.Struct, frozen=True):
    terms: int = 130_000
    width: int = 96
    hidden: int = 256
    epochs: int = 4
    batch: int = 512
    term_dropout: float = 0.4
    dropout: float = 0.2
    embedding_rate: float = 0.17
    rate: float = 2e-3
    cvss_weight: float = 0.15
    teachers: int = 2
    teacher_share: float = 0.4
    student_epochs: int = 5
    student_term_dropout: float = 0.3


@dataclass(frozen=True)
class Features:
    """The examples and the catalogue, in the vocabulary's terms."""

    ids: list[str]
    vocabulary: Vocabulary
    texts: csr_array
    definitions: csr_array
    lineage: Floats
    profiles: csr_array


class WeaknessNetwork(nn.Module):
    def __init__(self, features: Features, recipe: WeaknessRecipe) -> None:
        super().__init__()
        self.features, self.recipe = features, recipe
        entries, width = len(features.ids), recipe.width
        # Each step touches few embeddings, so they are updated by row, outside autograd.
        self.embeddings = torch.randn(len(features.vocabulary), width) * 0.02
        self.squared_gradients = torch.zeros(len(features.vocabulary))
        self.hidden = nn.Linear(width, recipe.hidden)
        self.residual = nn.Linear(recipe.hidden, width)
        self.conditions = nn.Linear(width, len(CONDITIONS))
        self.own = nn.Parameter(torch.randn(entries + 1, width) * 0.05)
        self.inherited = nn.Parameter(torch.zeros(entries, width))
        self.from_definition = nn.Parameter(torch.zeros(width, width))
        self.bias = nn.Parameter(torch.zeros(entries + 1))
        self.lexical = nn.Parameter(torch.tensor(1.0))
        self.nvd_own = nn.Parameter(torch.zeros(entries + 1, width))
        self.nvd_projection = nn.Parameter(torch.zeros(width, width))
        self.nvd_bias = nn.Parameter(torch.zeros(entries + 1))
        self.lineage = torch.from_numpy(features.lineage).to_sparse()
        self.encode_definitions()

    def encode_definitions(self) -> None:
        encoded_definitions = torch.from_numpy(self.features.definitions @ self.embeddings.numpy())
        self.encoded_definitions = functional.normalize(encoded_definitions, dim=1)

    def entries(self) -> Tensor:
        derived = (
            torch.sparse.mm(self.lineage, self.inherited) + self.encoded_definitions @ self.from_definition
        )
        return self.own + functional.pad(derived, (0, 0, 0, 1))

    def forward(self, sums: Tensor, kept: csr_array) -> tuple[Tensor, Tensor, Tensor]:
        """Logits of the entries, of the entries as NVD would label, and of the CVSS conditions."""
        sums = functional.dropout(sums, self.recipe.dropout, self.training)
        hidden = functional.dropout(self.hidden(sums).relu(), self.recipe.dropout, self.training)
        vectors = sums + self.residual(hidden)
        entries, cosines = self.entries(), torch.from_numpy(match(kept, self.features.profiles))
        logits = torch.addmm(self.bias, vectors, entries.T) + _LEXICAL_GAIN * self.lexical * cosines
        shift, shift_bias = self.nvd_shift(entries)
        return logits, logits + torch.addmm(shift_bias, vectors, shift.T), self.conditions(vectors)

    def logits_of(self, rows: Ints) -> tuple[Tensor, Tensor, Tensor]:
        texts = self.features.texts[rows]
        return self.forward(torch.from_numpy(texts @ self.embeddings.numpy()), texts)

    def nvd_shift(self, entries: Tensor) -> tuple[Tensor, Tensor]:
        """What the NVD output adds to the entries' vectors and biases."""
        return entries @ self.nvd_projection + self.nvd_own, _BIAS_GAIN * self.nvd_bias

    def update_embeddings(self, kept: csr_array, gradient: Tensor, rate: float) -> None:
        """Adagrad with one accumulator a term."""
        terms, columns = np.unique(kept.indices, return_inverse=True)
        compact = csr_array((kept.data, columns, kept.indptr), (kept.shape[0], len(terms)))
        steps, touched = torch.from_numpy(compact.T @ gradient.numpy()), torch.from_numpy(terms).long()
        self.squared_gradients[touched] += steps.square().mean(dim=1)
        sizes = rate / (self.squared_gradients[touched] + _ADAGRAD_FLOOR).sqrt()
        self.embeddings.index_add_(0, touched, steps * -sizes[:, None])

    @torch.no_grad()
    def export(self, examples: Examples, relevance: Floats) -> FastWeaknesses:
        profile_weight = _LEXICAL_GAIN * self.lexical.item()
        mass = examples.weights @ examples.targets[:, :-1]
        counts = np.minimum(examples.targets[: examples.cves].sum(axis=0), _RARE_COUNT)
        lift = _RARE_LIFT * np.append(1 - counts[:-1] / _RARE_COUNT, np.float64(0))
        entries = self.entries()
        shift, shift_bias = self.nvd_shift(entries)
        layers = (
            *(self.hidden.weight, self.hidden.bias, self.residual.weight, self.residual.bias),
            *(entries, self.bias + torch.from_numpy(lift), entries + shift, self.bias + shift_bias),
            *(self.conditions.weight, self.conditions.bias),
            *(self.inherited, self.from_definition, torch.from_numpy(mass / mass.sum())),
        )
        features = self.features
        return FastWeaknesses(
            WeaknessSettings(
                features.ids,
                Calibration(),
                Calibration(),
                self.bias.median().item(),
                profile_weight,
            ),
            features.vocabulary,
            self.embeddings.numpy(),
            Layers(*(layer.detach().numpy() for layer in (*layers, torch.from_numpy(relevance)))),
            features.profiles * profile_weight,
        )


def fit_network(
    features: Features,
    examples: Examples,
    recipe: WeaknessRecipe,
    seed: int,
    advance: Callable[[float], None],
) -> WeaknessNetwork:
    """`advance` is told each step's share of the whole."""
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    network = WeaknessNetwork(features, recipe)
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    labelled = examples.teachable
    batches = [
        rows
        for _ in range(recipe.epochs)
        for rows in np.array_split(random.permutation(labelled), math.ceil(len(labelled) / recipe.batch))
    ]
    for step, rows in enumerate(batches):
        rate_factor = min(1 - step / len(batches), (step + 1) / _WARM_UP_STEPS)
        if step % _STEPS_BETWEEN_ENCODINGS == 0:
            network.encode_definitions()
        kept = _drop_terms(features.texts[rows], recipe.term_dropout, random)
        sums = torch.from_numpy(kept @ network.embeddings.numpy()).requires_grad_()
        logits, nvd_logits, conditions = network(sums, kept)
        loss = label_loss(logits, nvd_logits, examples, rows)
        loss += recipe.cvss_weight * condition_loss(conditions, examples, rows)
        optimiser.param_groups[0]["lr"] = recipe.rate * rate_factor
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        assert sums.grad is not None
        network.update_embeddings(kept, sums.grad, recipe.embedding_rate * rate_factor)
        advance(1 / len(batches))
    return network.eval()


def _drop_terms(texts: csr_array, dropout: float, random: np.random.Generator) -> csr_array:
    texts.data *= (random.random(texts.nnz, np.float32) > dropout) / np.float32(1 - dropout)
    texts.eliminate_zeros()
    return texts
