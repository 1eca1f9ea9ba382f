"""V2W-LLM behind the interface that every weakness engine offers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvelens.domain.report import Evidence, EvidenceKind
from cvelens.models.arrays import Floats, Ints, pick, sigmoid, softmax
from cvelens.models.batch import Batch
from cvelens.models.calibration import Calibration
from cvelens.weaknesses.engine import WeaknessEngine
from cvelens.weaknesses.v2w.generation import Generator, Writing
from cvelens.weaknesses.v2w.index import Index, SentenceEncoder
from cvelens.weaknesses.v2w.prompts import Wording

_TEMPERATURE = 0.02
_MATCH_STEEPNESS = 7


@dataclass(frozen=True)
class Matches:
    writings: list[Writing]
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

    def score(self, batch: Batch) -> Floats:
        scores = batch.once(self.match).scores
        return scores * self.gate.score(batch).sum(axis=1, keepdims=True) if self.gate else scores

    def explain(self, batch: Batch, chosen: Ints) -> list[tuple[Evidence, ...]]:
        """What the model wrote stands under the chosen entry that is nearest to it."""
        matches = batch.once(self.match)
        nearest = pick(matches.cosines, chosen).argmax(axis=1)
        return [
            (_as_evidence(writing),) if writing.text and rank == place else ()
            for writing, place in zip(matches.writings, nearest.tolist(), strict=True)
            for rank in range(chosen.shape[1])
        ]

    def match(self, batch: Batch) -> Matches:
        inputs = {text: self.wording.input(text) for text in batch.texts if text}
        written = dict(zip(inputs, self.generate(list(inputs.values())), strict=True))
        return self.retrieve([written.get(text, Writing(probability=0)) for text in batch.texts])

    def retrieve(self, writings: list[Writing]) -> Matches:
        queries = np.zeros((len(writings), self.index.entries.shape[1]), np.float32)
        passed_over = np.zeros((len(writings), len(self.ids)), np.float32)
        for row, writing in enumerate(writings):
            passed_over[row] = writing.passed_over
            if writing.entry is not None:
                queries[row] = self.index.entries[self._places[writing.entry]]
        if unsettled := {row: w.text for row, w in enumerate(writings) if w.entry is None and w.text}:
            queries[list(unsettled)] = self.encoder(list(unsettled.values()))
        cosines = self.index.cosines(queries)[:, self._places]
        usual = self.index.neighbourly
        fit = sigmoid(_MATCH_STEEPNESS * (cosines.max(axis=1) - usual) / (1 - usual))
        believed = fit * np.array([writing.probability for writing in writings], np.float32)
        scores = believed[:, None] * softmax(cosines / _TEMPERATURE) + passed_over
        # What is left unexplained is spread almost evenly, in the order of the cosines.
        scores += (1 - scores.sum(axis=1, keepdims=True)).clip(0) * softmax(cosines.copy())
        return Matches(writings, cosines, scores)

    @cached_property
    def _places(self) -> list[int]:
        places = {cwe: place for place, cwe in enumerate(self.index.about.ids)}
        return [places[cwe] for cwe in self.ids]


def _as_evidence(writing: Writing) -> Evidence:
    text = writing.text.replace("\n", ": ", 1)
    return Evidence(EvidenceKind.GENERATED, text if writing.entry is None else f"{text}…")
