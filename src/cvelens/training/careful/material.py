"""Gathering all that the encoder learns from, and the base model that it starts from."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl
import torch
from tokenizers import Tokenizer
from transformers import AutoModel, AutoTokenizer

from cvelens.knowledge import Knowledge, Relation
from cvelens.models.arrays import Floats
from cvelens.models.encoder_input import EncoderInput
from cvelens.models.pretrained import from_hub
from cvelens.training.careful.arrays import as_arrays
from cvelens.training.careful.dataset import Dataset
from cvelens.training.careful.example import Example, from_markup
from cvelens.training.careful.names import fit_names
from cvelens.training.careful.network import EncoderNetwork
from cvelens.training.careful.recipe import EncoderRecipe
from cvelens.training.careful.records import from_catalogue, published
from cvelens.training.careful.vocabulary import adapt_vocabulary, fit_salience
from cvelens.training.careful.written import Composer, Written
from cvelens.training.corpus import Corpus
from cvelens.weaknesses.careful.model import definition
from cvelens.weaknesses.careful.settings import CarefulSettings
from cvelens.weaknesses.fast import FastWeaknesses
from cvelens.weaknesses.lexicon import lineage

# Shares of the texts that are drawn. Published ones have the rest.
_WRITTEN_SHARE, _COMPOSED_SHARE, _CATALOGUE_SHARE = 0.24, 0.28, 0.04
_SAMPLED_TEXTS = 60_000


@dataclass(frozen=True)
class Material:
    dataset: Dataset
    reader: EncoderInput
    pieces: list[list[int]]
    """For each token of the reader's vocabulary, the base model's tokens that it stands for."""
    settings: CarefulSettings
    """Not yet fitted to a word model."""

    def base_network(self, recipe: EncoderRecipe) -> EncoderNetwork:
        """The base model's chosen layers, with an embedding for each token of the adapted vocabulary."""
        transformer = from_hub(AutoModel.from_pretrained, recipe.base_model, add_pooling_layer=False)
        transformer.encoder.layer = torch.nn.ModuleList(transformer.encoder.layer[i] for i in recipe.layers)
        embeddings = transformer.embeddings.word_embeddings
        general = embeddings.weight.detach()
        adapted = torch.stack([general[parts].sum(dim=0) / len(parts) ** 0.5 for parts in self.pieces])
        embeddings.weight = torch.nn.Parameter(adapted)
        network = EncoderNetwork(transformer, self.dataset)
        network.start_from(self.dataset)
        return network


def gather(
    corpus: Corpus,
    knowledge: Knowledge,
    words: FastWeaknesses,
    recipe: EncoderRecipe,
    to_year: int | None,
    seed: int,
) -> Material:
    """From the `train` rows, or those of them up to a year. `words` is a word model of the same years."""
    ids, written = words.ids, Written.load()
    records = published(corpus, words, to_year)
    rows = np.random.default_rng(seed).permutation(len(records.examples))[:_SAMPLED_TEXTS]
    sample = [records.examples[row] for row in rows]
    seen = (pl.col("split") == "train") & (pl.col("year") <= (to_year or pl.col("year")))
    catalogue = from_catalogue(knowledge, ids, set(corpus.cves.filter(~seen)["id"]))
    typed = _known([*written.every_example, *(from_markup(*name) for name in written.names)], ids)
    composed = _known(Composer(written, sample, knowledge, seed).compose(recipe.composed_texts), ids)

    general = from_hub(AutoTokenizer.from_pretrained, recipe.base_model).backend_tokenizer
    texts = [example.text for example in chain(sample, typed * 3)]
    tokenizer, pieces = adapt_vocabulary(Tokenizer.from_str(general.to_str()), texts, recipe.added_words)
    reader = EncoderInput(tokenizer, fit_salience(tokenizer, typed + catalogue, ids))

    examples, frequencies = list(records.examples), [records.frequencies]
    whole = records.frequencies.sum() / (1 - _WRITTEN_SHARE - _COMPOSED_SHARE - _CATALOGUE_SHARE)
    for added, share in ((typed, _WRITTEN_SHARE), (composed, _COMPOSED_SHARE), (catalogue, _CATALOGUE_SHARE)):
        examples += added
        frequencies.append(np.full(len(added), whole * share / max(len(added), 1)))
    definitions = [Example(definition(knowledge, cwe)) for cwe in ids]
    dataset = Dataset(
        as_arrays(examples, reader, ids, recipe.max_tokens),
        np.concatenate(frequencies).astype(np.float32),
        as_arrays(definitions, reader, ids, recipe.max_tokens).tokens,
        lineage(knowledge, ids, ids),
        _families(knowledge, ids),
        tokenizer.get_vocab()["[MASK]"],
    )
    names = fit_names(written.names, sample, knowledge)
    return Material(dataset, reader, pieces, CarefulSettings(ids, names, max_tokens=recipe.max_tokens))


def _known(examples: Sequence[Example], ids: Sequence[str]) -> list[Example]:
    """Without those that name an entry which this catalogue lacks."""
    known = set(ids)
    return [e for e in examples if all(shares.keys() <= known for shares in e.labels.values())]


def _families(knowledge: Knowledge, ids: Sequence[str]) -> Floats:
    columns = {cwe: column for column, cwe in enumerate(ids)}
    families = np.eye(len(ids), dtype=np.float32)
    for child in ids:
        for parent in filter(columns.__contains__, knowledge.targets(child, Relation.CHILD_OF)):
            families[columns[child], columns[parent]] = families[columns[parent], columns[child]] = 1
    return families
