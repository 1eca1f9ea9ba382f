"""The weakness model in torch, and the loop that fits it."""

from collections.abc import Callable
from dataclasses import dataclass

import msgspec
import numpy as np
import torch
from scipy.sparse import csr_array, diags_array
from torch import Tensor, nn
from torch.nn import functional

from cvelens.domain.arrays import Floats, Ints
from cvelens.domain.calibration import Calibration
from cvelens.domain.cvss import CONDITIONS, METRICS
from cvelens.text.profiles import match
from cvelens.text.vocabulary import Vocabulary
from cvelens.training.weakness_examples import Examples
from cvelens.weaknesses.fast import FastWeaknesses, Layers, WeaknessSettings
from cvelens.weaknesses.lexicon import Lexicon

_WARM_UP_STEPS = 20
_STEPS_BETWEEN_READINGS = 25
_ADAGRAD_FLOOR = 3e-3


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
    nvd_weight: float = 0.7
    cvss_weight: float = 0.15


@dataclass(frozen=True)
class Features:
    """The examples and the catalogue, in the vocabulary's terms."""

    ids: list[str]
    vocabulary: Vocabulary
    texts: csr_array
    scale: Floats
    definitions: csr_array
    lineage: Floats
    lexicon: Lexicon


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
        self.lexical = nn.Parameter(torch.tensor([1.0, 0.0]))
        self.nvd_own = nn.Parameter(torch.zeros(entries + 1, width))
        self.nvd_turn = nn.Parameter(torch.zeros(width, width))
        self.nvd_bias = nn.Parameter(torch.zeros(entries + 1))
        self.lineage = torch.from_numpy(features.lineage).to_sparse()
        self.read_definitions()

    def read_definitions(self) -> None:
        meanings = torch.from_numpy(self.features.definitions @ self.embeddings.numpy())
        self.meanings = functional.normalize(meanings, dim=1)

    def entries(self) -> Tensor:
        derived = torch.sparse.mm(self.lineage, self.inherited) + self.meanings @ self.from_definition
        return self.own + functional.pad(derived, (0, 0, 0, 1))

    def lexical_weights(self) -> Tensor:
        """Of the profiles and of the names. The factors suit both to the optimiser's step."""
        return self.lexical * torch.tensor([10.0, 5.0])

    def forward(self, sums: Tensor, kept: csr_array, rows: Ints) -> tuple[Tensor, Tensor, Tensor]:
        """Logits of the entries, of the entries as NVD would label, and of the CVSS conditions."""
        sums = functional.dropout(sums, self.recipe.dropout, self.training)
        hidden = functional.dropout(self.hidden(sums).relu(), self.recipe.dropout, self.training)
        vectors = sums + self.residual(hidden)
        entries, lexicon = self.entries(), self.features.lexicon
        profile_weight, name_weight = self.lexical_weights()
        cosines = functional.pad(torch.from_numpy(match(kept, lexicon.profiles)), (0, 1))
        named = lexicon.match(self.features.texts[rows], self.features.scale[rows])
        text, entry, strength = map(torch.from_numpy, (named.texts, named.entries, named.strength))
        logits = torch.addmm(self.bias, vectors, entries.T) + profile_weight * cosines
        logits = logits.index_put((text, entry), name_weight * strength, accumulate=True)
        shift, shift_bias = self.nvd_shift(entries)
        return logits, logits + torch.addmm(shift_bias, vectors, shift.T), self.conditions(vectors)

    def nvd_shift(self, entries: Tensor) -> tuple[Tensor, Tensor]:
        """What NVD's habits add to the entries' vectors and biases."""
        return entries @ self.nvd_turn + self.nvd_own, 3 * self.nvd_bias

    def update_embeddings(self, kept: csr_array, gradient: Tensor, rate: float) -> None:
        """Adagrad with one accumulator a term."""
        terms, columns = np.unique(kept.indices, return_inverse=True)
        compact = csr_array((kept.data, columns, kept.indptr), (kept.shape[0], len(terms)))
        steps, touched = torch.from_numpy(compact.T @ gradient.numpy()), torch.from_numpy(terms).long()
        self.squared_gradients[touched] += steps.square().mean(dim=1)
        sizes = rate / (self.squared_gradients[touched] + _ADAGRAD_FLOOR).sqrt()
        self.embeddings.index_add_(0, touched, steps * -sizes[:, None])

    @torch.no_grad()
    def export(self, examples: Examples) -> FastWeaknesses:
        profile_weight, name_weight = self.lexical_weights().tolist()
        mass = examples.weights @ examples.targets[:, :-1]
        entries = self.entries()
        shift, shift_bias = self.nvd_shift(entries)
        layers = (
            *(self.hidden.weight, self.hidden.bias, self.residual.weight, self.residual.bias),
            *(entries, self.bias, entries + shift, self.bias + shift_bias),
            *(self.conditions.weight, self.conditions.bias),
            *(self.inherited, self.from_definition, torch.from_numpy(mass / mass.sum())),
        )
        features = self.features
        return FastWeaknesses(
            WeaknessSettings(
                features.ids, Calibration(), Calibration(), name_weight, self.bias.median().item(), profile_weight
            ),
            features.vocabulary,
            self.embeddings.numpy(),
            Layers(*(layer.detach().numpy() for layer in layers)),
            Lexicon(features.lexicon.profiles * profile_weight, features.lexicon.names),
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
    count = len(examples.texts)
    batches = [
        rows
        for _ in range(recipe.epochs)
        for rows in np.array_split(random.permutation(count), -(-count // recipe.batch))
    ]
    for step, rows in enumerate(batches):
        pace = min(1 - step / len(batches), (step + 1) / _WARM_UP_STEPS)
        if step % _STEPS_BETWEEN_READINGS == 0:
            network.read_definitions()
        kept = _drop_terms(features.texts[rows], recipe.term_dropout, random)
        sums = torch.from_numpy(kept @ network.embeddings.numpy()).requires_grad_()
        loss = _loss(network(sums, kept, rows), examples, rows, recipe)
        optimiser.param_groups[0]["lr"] = recipe.rate * pace
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        assert sums.grad is not None
        network.update_embeddings(kept, sums.grad, recipe.embedding_rate * pace)
        advance(1 / len(batches))
    return network.eval()


def _drop_terms(texts: csr_array, dropout: float, random: np.random.Generator) -> csr_array:
    texts.data *= (random.random(texts.nnz, np.float32) > dropout) / np.float32(1 - dropout)
    texts.eliminate_zeros()
    return texts


def _loss(outputs: tuple[Tensor, ...], examples: Examples, rows: Ints, recipe: WeaknessRecipe) -> Tensor:
    logits, nvd_logits, condition_logits = outputs
    weights, targets = diags_array(examples.weights[rows]), examples.targets[rows]
    # Without this, the style of written rows would itself come to mean "a rare entry".
    prior = np.outer(examples.written[rows], examples.written_odds)
    shares = (logits + torch.from_numpy(prior)).log_softmax(dim=1)
    unlabelled = torch.from_numpy(np.flatnonzero(targets.sum(axis=1) == 0))
    metrics = torch.split(condition_logits, [len(values) for values in METRICS.values()], dim=1)
    conditions = torch.cat([metric.log_softmax(dim=1) for metric in metrics], dim=1)
    return (
        _cross_entropy(shares, weights @ targets)
        - shares[unlabelled, :-1].logsumexp(dim=1).sum()
        + recipe.nvd_weight * _cross_entropy(nvd_logits.log_softmax(dim=1), examples.nvd_targets[rows])
        + recipe.cvss_weight * _cross_entropy(conditions, weights @ examples.conditions[rows])
    )


def _cross_entropy(log_shares: Tensor, targets: csr_array) -> Tensor:
    cells = targets.tocoo()
    rows, columns, weights = map(torch.from_numpy, (cells.row, cells.col, cells.data))
    return -(log_shares[rows, columns] * weights).sum()
