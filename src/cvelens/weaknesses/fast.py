"""The word model, or `fast` engine: encode the description, then retrieve among CWE's entries.

A description's terms are summed into a vector and refined by one residual layer. Each entry has a vector
in the same space, built from its definition, its ancestors and its labelled CVEs. One more vector stands
for text that describes no vulnerability.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import msgspec
import numpy as np

from cvelens.domain.cvss import METRICS
from cvelens.domain.options import Labeller
from cvelens.domain.report import Evidence
from cvelens.knowledge import Kind, Knowledge
from cvelens.models import sparse
from cvelens.models.arrays import Floats, Ints, Tensors, pick, sigmoid, softmax, unit_rows
from cvelens.models.batch import Batch
from cvelens.models.calibration import Calibration
from cvelens.models.embeddings import Table, embed
from cvelens.models.exact import Exact
from cvelens.models.folder import pack_bytes, pack_sparse, quantised, unpack_sparse
from cvelens.text import effects
from cvelens.text.phrases import Phrases
from cvelens.text.profiles import match
from cvelens.text.vocabulary import Bags, Vocabulary
from cvelens.weaknesses.denials import predict_without_denials, tokens_of
from cvelens.weaknesses.engine import Prediction
from cvelens.weaknesses.evidence import cite_flaws
from cvelens.weaknesses.lexicon import definitions, lineage, weakness_profiles

# An entry newer than the model has no training CVEs, so its term profile counts for more.
_NEW_ENTRY_LEXICAL_GAIN, _NEW_ENTRY_LIFT = 2.5, 1.0
# From this probability that a text is about a vulnerability, the relevance model leaves its scores alone.
_PLAINLY_RELEVANT = 0.999
# The probability of a flaw in a text without one known word. A record with no text at all keeps the prior.
_FLAW_IN_UNKNOWN_WORDS = 0.01
_METRIC_BOUNDS = list(accumulate(map(len, METRICS.values())))[:-1]


class WeaknessSettings(msgspec.Struct, frozen=True):
    ids: list[str]
    calibration: Calibration
    nvd_calibration: Calibration
    new_entry_bias: float
    new_entry_lexical_weight: float


class Layers(msgspec.Struct, frozen=True):
    """The network's weights, by the names that they have in a model folder."""

    hidden: Floats
    hidden_bias: Floats
    residual: Floats
    residual_bias: Floats
    entries: Floats
    """One row for each id, and a last one for text that describes no vulnerability."""
    entry_bias: Floats
    nvd_entries: Floats
    """The same for NVD's analysts, who choose from fewer entries than CNAs do."""
    nvd_entry_bias: Floats
    conditions: Floats
    """One row for each value of each CVSS metric."""
    condition_bias: Floats
    inherited: Floats
    """What each entry passes on to its descendants, kept for entries that are added later."""
    from_definition: Floats
    """Maps an encoded definition to its part of an entry's vector."""
    base_rates: Floats
    """Each entry's share of the training labels: the scores of a text without any known term."""
    relevance: Floats
    """A weight for each term, then a bias: whether a text shows any sign of a vulnerability."""


class _Products(NamedTuple):
    """The network's matrix products, in a form that gives a text the same result in any batch."""

    to_hidden: Exact
    from_hidden: Exact
    to_entries: Exact
    to_conditions: Exact
    back_from_hidden: Exact
    from_entries: Exact


@dataclass(frozen=True)
class Encoding:
    """The network's activations and outputs for a batch, a row for each text. Techniques use them too."""

    bags: Bags
    hidden: Floats
    vectors: Floats
    probabilities: Floats
    irrelevance: Floats
    """The probability that the text describes no vulnerability."""


@dataclass(frozen=True, eq=False)
class FastWeaknesses:
    settings: WeaknessSettings
    vocabulary: Vocabulary
    embeddings: Table
    layers: Layers
    profiles: sparse.Sparse

    @classmethod
    def unpack(cls, tensors: Tensors, settings: WeaknessSettings) -> FastWeaknesses:
        return cls(
            settings,
            Vocabulary(tensors["term_keys"], tensors["term_weights"]),
            quantised("embeddings", tensors),
            Layers(*(tensors[name].astype(np.float32) for name in Layers.__struct_fields__)),
            unpack_sparse("profiles", tensors),
        )

    def pack(self) -> Tensors:
        return {
            "term_keys": self.vocabulary.keys,
            "term_weights": self.vocabulary.weights.astype(np.float16),
            **pack_bytes("embeddings", self.embeddings, levels=15),
            **{name: layer.astype(np.float16) for name, layer in msgspec.structs.asdict(self.layers).items()},
            **pack_sparse("profiles", self.profiles),
        }

    @property
    def ids(self) -> list[str]:
        return self.settings.ids

    @cached_property
    def columns(self) -> dict[str, int]:
        return {cwe: column for column, cwe in enumerate(self.ids)}

    @property
    def calibration(self) -> Calibration:
        return self.settings.calibration

    def predict(self, batch: Batch) -> Prediction:
        return predict_without_denials(self.score, batch)

    def score(self, batch: Batch) -> Floats:
        """Records by `ids`: probabilities from every word of the description, denied or not."""
        return batch.once(self.encode).probabilities

    def encode(self, batch: Batch) -> Encoding:
        layers, bags = self.layers, self.vocabulary.read(batch.texts, batch.once(tokens_of))
        sums = embed(bags.terms, self.embeddings)
        hidden = self._products.to_hidden(sums)
        hidden += layers.hidden_bias
        np.maximum(hidden, 0, out=hidden)
        vectors = sums + self._products.from_hidden(hidden) + layers.residual_bias
        logits = self._products.to_entries(vectors)
        logits += layers.entry_bias
        logits += match(bags.terms, self.profiles)
        probabilities = softmax(logits)
        relevance = sigmoid(sparse.dot(bags.terms, layers.relevance) + layers.relevance[-1])
        doubted = np.flatnonzero(relevance < _PLAINLY_RELEVANT)
        probabilities[doubted] *= relevance[doubted, None]
        probabilities[doubted, -1] += 1 - relevance[doubted]
        # Without one known word there is only the prior, and no sign of a vulnerability.
        for row in np.flatnonzero(~sparse.has_values(bags.terms)).tolist():
            share = _FLAW_IN_UNKNOWN_WORDS if batch.texts[row].strip() else 1
            probabilities[row] = np.append(layers.base_rates * share, np.float32(1))
        return Encoding(bags, hidden, vectors, probabilities[:, :-1], probabilities[:, -1])

    def predict_conditions(self, encoding: Encoding) -> Floats:
        """Records by CVSS conditions: the probability of each, judged from the description."""
        logits = self._products.to_conditions(encoding.vectors) + self.layers.condition_bias
        return np.hstack([softmax(metric) for metric in np.split(logits, _METRIC_BOUNDS, axis=1)])

    def blend(self, shares: Floats) -> Floats:
        """A stand-in for a missing description's vector: the entries' vectors, weighted by `shares`."""
        return self._products.from_entries(shares)

    def explain(self, batch: Batch, chosen: Ints) -> list[tuple[Evidence, ...]]:
        return self.cite(batch.once(self.predict), chosen)

    def cite(self, prediction: Prediction, chosen: Ints) -> list[tuple[Evidence, ...]]:
        """The clause behind each chosen entry of a prediction, which may be another engine's.

        A term's effect is its embedding times the gradient of the logit, plus its lexical part.
        """
        batch = prediction.affirmed
        encoding, phrases, layers = batch.once(self.encode), batch.once(self.phrases), self.layers
        entries = layers.entries[chosen]
        through = self._entries_by_hidden[chosen]
        through *= (encoding.hidden > 0)[:, None, :]
        gradients = entries + self._products.back_from_hidden(
            through.reshape(-1, len(layers.hidden))
        ).reshape(entries.shape)
        lexical = effects.of_sparse_table(phrases.occurrences, self.profiles, chosen)
        learned = effects.of_embeddings(phrases.occurrences, self.embeddings, gradients)
        return cite_flaws(phrases, lexical, learned, pick(prediction.scores, chosen))

    def phrases(self, batch: Batch) -> Phrases:
        """The clauses that evidence can quote. Techniques quote them too."""
        return Phrases(batch.once(self.encode).bags, self.profiles)

    @cached_property
    def _entries_by_hidden(self) -> Floats:
        return Exact(self.layers.residual)(self.layers.entries)

    @cached_property
    def _products(self) -> _Products:
        layers = self.layers
        forward = (layers.hidden.T, layers.residual.T, layers.entries.T, layers.conditions.T)
        return _Products(*map(Exact, (*forward, layers.hidden, layers.entries[:-1])))

    def following(self, labeller: Labeller) -> FastWeaknesses:
        """This model, set to predict the CWE that `labeller` would choose."""
        if labeller is Labeller.ANY:
            return self
        # The mean of both outputs predicts NVD better than its own does, as NVD labels few recent CVEs.
        layers, settings = self.layers, self.settings
        entries, bias = (
            (layers.entries + layers.nvd_entries) / 2,
            (layers.entry_bias + layers.nvd_entry_bias) / 2,
        )
        return replace(
            self,
            settings=msgspec.structs.replace(settings, calibration=settings.nvd_calibration),
            layers=msgspec.structs.replace(layers, entries=entries, entry_bias=bias),
        )

    def extended(self, knowledge: Knowledge) -> FastWeaknesses:
        """With the entries that a newer catalogue adds, placed by their text and ancestors alone."""
        known = set(self.ids)
        new = [cwe for cwe in knowledge.ids(Kind.WEAKNESS) if cwe not in known and cwe in knowledge.prose]
        if not new:
            return self
        layers, settings = self.layers, self.settings
        encoded = unit_rows(embed(definitions(self.vocabulary, knowledge, new), self.embeddings))
        vectors = encoded @ layers.from_definition + lineage(knowledge, new, self.ids) @ layers.inherited
        # A term's weight in a profile depends on how many entries have it, so all are profiled together.
        everything = [*(cwe for cwe in self.ids if cwe in knowledge.prose), *new]
        examples = {cwe: [example.text for example in knowledge.prose[cwe].examples] for cwe in everything}
        profiled = weakness_profiles(self.vocabulary, knowledge, everything, examples)
        width, first_new = len(self.ids) + len(new) + 1, len(everything) - len(new)
        new_columns = np.append(np.full(first_new, -1), np.arange(len(self.ids), width))
        added = sparse.with_columns_moved(profiled, new_columns, width)
        trained = sparse.with_columns_moved(self.profiles, np.append(np.arange(len(self.ids)), -1), width)
        gain = _NEW_ENTRY_LEXICAL_GAIN * settings.new_entry_lexical_weight
        biases = np.full(len(new), settings.new_entry_bias + _NEW_ENTRY_LIFT)
        return replace(
            self,
            settings=msgspec.structs.replace(settings, ids=[*self.ids, *new]),
            layers=msgspec.structs.replace(
                layers,
                entries=np.insert(layers.entries, -1, vectors, axis=0),
                entry_bias=np.insert(layers.entry_bias, -1, biases),
                nvd_entries=np.insert(layers.nvd_entries, -1, vectors, axis=0),
                nvd_entry_bias=np.insert(layers.nvd_entry_bias, -1, biases),
                base_rates=np.pad(layers.base_rates, (0, len(new))),
                inherited=np.pad(layers.inherited, [(0, len(new)), (0, 0)]),
            ),
            profiles=sparse.weighted_sum((1, trained), (gain, added)),
        )
