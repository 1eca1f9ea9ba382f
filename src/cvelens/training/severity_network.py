"""Fitting the severity model's network."""

from collections.abc import Callable
from itertools import batched

import msgspec
import numpy as np
import polars as pl
import torch
from scipy.sparse import csr_array, vstack
from torch import Tensor, nn
from torch.nn import functional

from cvelens.domain.cvss import CVSS_VALUES
from cvelens.models.arrays import Floats, Ints
from cvelens.models.batch import Batch
from cvelens.models.sparse import as_scipy
from cvelens.severity.model import WORD_VECTOR_SCALE, Layers, commonest_terms
from cvelens.severity.vectors import VALUES, has_values
from cvelens.training.severity_examples import STYLES
from cvelens.weaknesses.fast import FastWeaknesses

_TEXTS_AT_ONCE = 5000
_WARM_UP_STEPS = 20
_ADAGRAD_FLOOR = 3e-3
_TINY = 1e-9


class SeverityRecipe(msgspec.Struct, frozen=True):
    candidates: int = 512
    terms: int = 60_000
    width: int = 48
    hidden: int = 128
    epochs: int = 10
    batch: int = 256
    term_dropout: float = 0.45
    dropout: float = 0.2
    embedding_rate: float = 0.04
    rate: float = 1.5e-3
    decay: float = 0.1


class SeverityNetwork(nn.Module):
    """`SeverityModel` for training, with two more parts that its export folds in or drops.

    Vectors that share a metric's value share a part of their weights, so that rare ones learn from the rest.
    Each style of scoring but the recent one has an offset, which takes up what is particular to it.
    """

    def __init__(self, vectors: list[str], shares: Floats, word_width: int, recipe: SeverityRecipe) -> None:
        super().__init__()
        width, self.dropout = recipe.width + word_width, nn.Dropout(recipe.dropout)
        self.has_values = torch.from_numpy(has_values(vectors))
        self.embeddings = nn.Parameter(torch.randn(recipe.terms, recipe.width) * 0.02)
        self.styles = nn.Embedding.from_pretrained(torch.zeros(STYLES, width), freeze=False, padding_idx=0)  # type: ignore[no-untyped-call]
        self.hidden = nn.Linear(width, recipe.hidden)
        self.own = nn.Parameter(torch.zeros(len(vectors), width + recipe.hidden))
        self.of_values = nn.Parameter(torch.randn(len(VALUES), width + recipe.hidden) * 0.04)
        self.bias = nn.Parameter(torch.from_numpy(0.7 * np.log(shares)).float())

    def candidates(self) -> Tensor:
        return self.own + self.has_values @ self.of_values

    def forward(self, bags: csr_array, word_vectors: Tensor, styles: Tensor) -> Tensor:
        """Texts by candidates: probabilities."""
        # Looking each term up once keeps the embeddings' gradient small.
        terms, columns = np.unique(bags.indices, return_inverse=True)
        sums = functional.embedding_bag(
            torch.from_numpy(columns),
            functional.embedding(torch.from_numpy(terms).long(), self.embeddings, sparse=True),
            torch.from_numpy(bags.indptr[:-1]).long(),
            mode="sum",
            per_sample_weights=torch.from_numpy(bags.data),
        )
        vectors = self.dropout(torch.cat([sums, word_vectors], dim=1)) + self.styles(styles)
        vectors = torch.cat([vectors, self.dropout(self.hidden(vectors).relu())], dim=1)
        return torch.addmm(self.bias, vectors, self.candidates().T).softmax(dim=1)

    def export(self) -> tuple[Floats, Layers]:
        layers = (self.hidden.weight, self.hidden.bias, self.candidates(), self.bias)
        return self.embeddings.detach().numpy(), Layers(*(layer.detach().numpy() for layer in layers))


def fit_network(
    rows: pl.DataFrame,
    candidates: pl.DataFrame,
    words: FastWeaknesses,
    recipe: SeverityRecipe,
    seed: int,
    advance: Callable[[float], None],
) -> SeverityNetwork:
    """`candidates` has each `vector` with its `weight` in the rows. `advance` is told each step's share."""
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    bags, word_vectors = _read(rows["description"], words, recipe.terms)
    vectors = candidates["vector"].to_list()
    right = torch.tensor(has_values(rows["vector"].to_list()))
    styles = torch.tensor(rows["style"].to_numpy())

    network = SeverityNetwork(vectors, candidates["weight"].to_numpy(), word_vectors.shape[1], recipe)
    layers = [parameter for parameter in network.parameters() if parameter is not network.embeddings]
    optimisers = (
        torch.optim.AdamW(layers, recipe.rate, weight_decay=recipe.decay, fused=True),
        torch.optim.Adagrad(
            [network.embeddings], recipe.embedding_rate, initial_accumulator_value=_ADAGRAD_FLOOR
        ),
    )
    batches = _batches(rows["weight"].to_numpy(), recipe, random)
    for step, batch in enumerate(batches):
        kept = bags[batch]
        kept.data *= (random.random(kept.nnz) > recipe.term_dropout) / np.float32(1 - recipe.term_dropout)
        kept.eliminate_zeros()
        probabilities = network(kept, word_vectors[batch], styles[batch])
        network.zero_grad()
        torch.autograd.backward(surprise(probabilities, network.has_values, right[batch]))
        rate_factor = min(1 - step / len(batches), (step + 1) / _WARM_UP_STEPS)
        with torch.sparse.check_sparse_tensor_invariants(enable=False):  # type: ignore[no-untyped-call]
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * rate_factor
                optimiser.step()
        advance(1 / len(batches))
    return network


def surprise(probabilities: Tensor, has_value: Tensor, right: Tensor) -> Tensor:
    """The loss of each whole vector plus that of each metric. A vector that is no candidate has only those.

    `probabilities` is texts by candidates, `has_value` candidates by values, and `right` texts by values.
    """
    is_right = right @ has_value.T == len(CVSS_VALUES)
    of_vectors = (probabilities[is_right] + _TINY).log()
    of_values = (probabilities @ has_value + _TINY).log()
    return -of_vectors.sum() - (of_values * right).sum()


def _read(texts: pl.Series, words: FastWeaknesses, terms: int) -> tuple[csr_array, Tensor]:
    """The network's two inputs for each text: its terms, and the word model's vector."""
    bags, vectors = [], []
    for part in batched(texts, _TEXTS_AT_ONCE, strict=False):
        encoding = words.encode(Batch.of_texts(part))
        bags.append(as_scipy(commonest_terms(encoding.bags.terms, terms)))
        vectors.append(encoding.vectors * np.float32(WORD_VECTOR_SCALE))
    return csr_array(vstack(bags)), torch.from_numpy(np.vstack(vectors))


def _batches(weights: Floats, recipe: SeverityRecipe, random: np.random.Generator) -> list[Ints]:
    """A row's weight is its chance of being in an epoch."""
    epochs = [np.flatnonzero(random.random(len(weights)) < weights) for _ in range(recipe.epochs)]
    order = np.concatenate([random.permutation(rows) for rows in epochs])
    return np.array_split(order, max(1, len(order) // recipe.batch))
