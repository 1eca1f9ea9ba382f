"""Fine-tuning the encoder in two stages: on texts up to 2023, then on all.

The first stage is what the benchmarks that stop at 2023 score, which spares them a run of their own.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import torch
from tokenizers import Tokenizer
from transformers import AutoModel, AutoTokenizer

from cvelens.knowledge import Knowledge
from cvelens.models.arrays import Tensors
from cvelens.models.encoder_input import EncoderInput, TokenizedText
from cvelens.models.pretrained import from_hub
from cvelens.training.careful.example import Example, from_markup
from cvelens.training.careful.export import export
from cvelens.training.careful.fitting import fit
from cvelens.training.careful.minibatches import Lesson, group_by_length, minibatch
from cvelens.training.careful.names import fit_names
from cvelens.training.careful.network import HEADS, EncoderNetwork
from cvelens.training.careful.recipe import EncoderRecipe, Stage
from cvelens.training.careful.records import Records, from_catalogue, published
from cvelens.training.careful.vocabulary import adapt_vocabulary, fit_salience
from cvelens.training.careful.written import Composer, Written
from cvelens.training.corpus import Corpus
from cvelens.weaknesses.careful.model import definition
from cvelens.weaknesses.careful.settings import CarefulSettings
from cvelens.weaknesses.fast import FastWeaknesses

_SHORTEST_TO_THIN = 10
_VOCABULARY_TEXTS = 30_000
_COMPOSED_FROM_RECORDS = 4_000


class EncoderTrainer:
    """Holds the network between stages. Whatever it learns before the second is from 2023 or earlier."""

    def __init__(
        self, corpus: Corpus, knowledge: Knowledge, ids: list[str], recipe: EncoderRecipe, seed: int
    ) -> None:
        torch.manual_seed(seed)
        self._corpus, self._knowledge, self._recipe, self._seed = corpus, knowledge, recipe, seed
        self.ids, self._columns = ids, {cwe: column for column, cwe in enumerate(ids)}
        self._written = Written.load()
        self._started = False
        written = self._known(self._written.every_example)
        early = corpus.live(pl.col("split") == "train", pl.col("year") <= recipe.first.to_year)["description"]
        texts = [*early.sample(min(len(early), _VOCABULARY_TEXTS), seed=seed), *(e.text for e in written * 3)]
        general = from_hub(AutoTokenizer.from_pretrained, recipe.base_model).backend_tokenizer
        tokenizer, pieces = adapt_vocabulary(Tokenizer.from_str(general.to_str()), texts, recipe.added_words)
        salience = fit_salience(tokenizer, written + self._catalogue(recipe.first.to_year), ids)
        self.reader = EncoderInput(tokenizer, salience)
        self.network = EncoderNetwork(_transformer(recipe, pieces), knowledge, ids)

    def run(
        self, stage: Stage, words: FastWeaknesses, checkpoint: Path, advance: Callable[[float], None]
    ) -> tuple[Tensors, CarefulSettings]:
        """Train one stage, and give the encoder as it then stands, not yet blended with a word model.

        `words` is a word model of the same years, which shows what is hard.
        """
        recipe, random = self._recipe, np.random.default_rng([self._seed, stage.to_year or 0])
        records = published(self._corpus, words, stage.to_year)
        examples = self._examples(stage, records, random)
        lessons = [self._lesson(example, random) for example in examples]
        if not self._started:
            self.network.start_from(self._encoded_definitions(), self._label_counts(examples))
            self._started = True
        groups = group_by_length(lessons, recipe.group_tokens, random)
        batches = [partial(minibatch, group, self.reader, self._columns) for group in groups]
        fit(self.network, batches, stage.rate, checkpoint, advance)
        return self.export(records)

    def export(self, records: Records) -> tuple[Tensors, CarefulSettings]:
        tensors = export(self.network, self.reader)
        tensors["mean_definition"] = self._encoded_definitions().mean(dim=0).numpy()
        names = fit_names(self._written.names, records.examples, self._knowledge)
        return tensors, CarefulSettings(self.ids, names, max_tokens=self._recipe.max_tokens)

    def _lesson(self, example: Example, random: np.random.Generator) -> Lesson:
        recipe = self._recipe
        tokens = self.reader.read(
            example.text, recipe.record_tokens if example.from_record else recipe.max_tokens
        )
        if example.labels and not example.denials and len(tokens.ids) >= _SHORTEST_TO_THIN:
            kept = random.random(len(tokens.ids)) >= recipe.token_dropout
            tokens = TokenizedText(tokens.ids[kept], tokens.spans[kept])
        return Lesson(example, tokens)

    def _examples(self, stage: Stage, records: Records, random: np.random.Generator) -> list[Example]:
        composer = Composer(
            self._written,
            records.draw(_COMPOSED_FROM_RECORDS, random),
            self._knowledge,
            int(random.integers(1 << 32)),
        )
        names = [from_markup(label, name) for label, name in self._written.names]
        return self._known(
            [
                *records.draw(stage.published, random),
                *composer.compose(stage.composed),
                *_passes(self._written.every_example + names, stage.written_passes, random),
                *_passes(self._catalogue(stage.to_year), stage.catalogue_passes, random),
            ]
        )

    def _catalogue(self, to_year: int | None) -> list[Example]:
        seen = (pl.col("split") == "train") & (pl.col("year") <= (to_year or pl.col("year")))
        return from_catalogue(self._knowledge, self.ids, set(self._corpus.cves.filter(~seen)["id"]))

    def _known(self, examples: Sequence[Example]) -> list[Example]:
        """Without those that name an entry which this catalogue lacks."""
        known = self._columns.keys()
        return [e for e in examples if all(shares.keys() <= known for shares in e.labels.values())]

    @torch.no_grad()
    def _encoded_definitions(self) -> torch.Tensor:
        vectors = []
        for cwe in self.ids:
            tokens = self.reader.framed(
                self.reader.read(definition(self._knowledge, cwe), self._recipe.record_tokens)
            )
            vectors.append(self.network(torch.from_numpy(tokens)[None])[0])
        return torch.cat(vectors)

    def _label_counts(self, examples: Sequence[Example]) -> torch.Tensor:
        counts = np.zeros((len(HEADS), len(self.ids)), np.float32)
        for example in examples:
            for head, shares in example.labels.items():
                counts[HEADS.index(head), [self._columns[cwe] for cwe in shares]] += list(shares.values())
        return torch.from_numpy(counts)


def _transformer(recipe: EncoderRecipe, pieces: list[list[int]]) -> torch.nn.Module:
    """The base model's chosen layers, with an embedding for each token of the adapted vocabulary."""
    transformer = from_hub(
        AutoModel.from_pretrained,
        recipe.base_model,
        add_pooling_layer=False,
        attn_implementation="eager",
    )
    transformer.encoder.layer = torch.nn.ModuleList(transformer.encoder.layer[i] for i in recipe.layers)
    general = transformer.embeddings.word_embeddings.weight.detach()
    adapted = torch.stack([general[parts].sum(dim=0) / len(parts) ** 0.5 for parts in pieces])
    transformer.embeddings.word_embeddings = torch.nn.Embedding.from_pretrained(  # type: ignore[no-untyped-call]
        adapted, freeze=False, sparse=True
    )
    # No dropout: a run on a processor is too short to overfit, and dropout costs a third of its time.
    model: torch.nn.Module = transformer.eval()
    return model


def _passes(examples: list[Example], passes: float, random: np.random.Generator) -> list[Example]:
    order = random.permutation(len(examples))
    return [examples[row] for row in np.resize(order, round(passes * len(examples)))]
