"""V2W-LLM behind the interface that every weakness engine offers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvelens.domain.report import Evidence, EvidenceKind
from cvelens.models.arrays import Floats, Ints, pick, sigmoid, softmax
from cvelens.models.batch import Batch
from cvelens.models.calibration import Calibration
from cvelens.weaknesses.engine import Prediction, WeaknessEngine
from cvelens.weaknesses.v2w.generation import Generation, Generator
from cvelens.weaknesses.v2w.index import Index, SentenceEncoder
from cvelens.weaknesses.v2w.prompts import Wording

_TEMPERATURE = 0.02
_MATCH_STEEPNESS = 7


@dataclass(frozen=True)
class Matches:
    generations: list[Generation]
    cosines: Floats
    scores: Floats


@dataclass(frozen=True, eq=False)
class V2wWeaknesses:
    ids: Sequence[str]
    calibration: Calibration
    wording: Wording
    generate: Generator
    encoder: SentenceEncoder
    index: Index
    gate: WeaknessEngine | None = None
    """Says whether a text describes a vulnerability: the language model names a weakness for anything."""

    def predict(self, batch: Batch) -> Prediction:
        return Prediction(self.score(batch), batch)

    def score(self, batch: Batch) -> Floats:
        scores = batch.once(self.match).scores
        return scores * self.gate.predict(batch).scores.sum(axis=1, keepdims=True) if self.gate else scores

    def explain(self, batch: Batch, chosen: Ints) -> list[tuple[Evidence, ...]]:
        """The generated text is the evidence of the chosen entry nearest to it. The others have none."""
        matches = batch.once(self.match)
        nearest = pick(matches.cosines, chosen).argmax(axis=1)
        return [
            (_as_evidence(generation),) if generation.text and rank == place else ()
            for generation, place in zip(matches.generations, nearest.tolist(), strict=True)
            for rank in range(chosen.shape[1])
        ]

    def match(self, batch: Batch) -> Matches:
        inputs = {text: self.wording.input(text) for text in batch.texts if text}
        written = dict(zip(inputs, self.generate(list(inputs.values())), strict=True))
        return self.retrieve([written.get(text, Generation(probability=0)) for text in batch.texts])

    def retrieve(self, generations: list[Generation]) -> Matches:
        """Score every entry against each generated text."""
        queries = np.zeros((len(generations), self.index.entries.shape[1]), np.float32)
        alternatives = np.zeros((len(generations), len(self.ids)), np.float32)
        for row, generation in enumerate(generations):
            alternatives[row] = generation.alternatives
            if generation.entry is not None:
                queries[row] = self.index.entries[self._places[generation.entry]]
        if to_encode := {row: w.text for row, w in enumerate(generations) if w.entry is None and w.text}:
            queries[list(to_encode)] = self.encoder(list(to_encode.values()))
        cosines = self.index.cosines(queries)[:, self._places]
        usual = self.index.neighbour_cosine
        fit = sigmoid(_MATCH_STEEPNESS * (cosines.max(axis=1) - usual) / (1 - usual))
        probability = fit * np.array([generation.probability for generation in generations], np.float32)
        scores = probability[:, None] * softmax(cosines / _TEMPERATURE) + alternatives
        # What is left unexplained is spread almost evenly, in the order of the cosines.
        scores += (1 - scores.sum(axis=1, keepdims=True)).clip(0) * softmax(cosines.copy())
        return Matches(generations, cosines, scores)

    @cached_property
    def _places(self) -> list[int]:
        places = {cwe: place for place, cwe in enumerate(self.index.about.ids)}
        return [places[cwe] for cwe in self.ids]


def _as_evidence(generation: Generation) -> Evidence:
    text = generation.text.replace("\n", ": ", 1)
    return Evidence(EvidenceKind.GENERATED, text if generation.entry is None else f"{text}…")
