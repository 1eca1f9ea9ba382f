"""The default technique engine: TRACE's two steps, on the weakness model's encoder."""

from dataclasses import dataclass
from functools import cached_property

from cvelens.domain.cvss import CONDITIONS
from cvelens.domain.report import Evidence
from cvelens.knowledge import Knowledge
from cvelens.models.arrays import Floats, Ints, Mask
from cvelens.models.batch import Batch
from cvelens.models.calibration import Calibration
from cvelens.techniques.detail import Detailer
from cvelens.techniques.engine import Detail
from cvelens.techniques.explanation import Explainer
from cvelens.techniques.observation import Observation, observe
from cvelens.techniques.reranker import Reranker
from cvelens.techniques.retrieval import Retrieved, Retriever
from cvelens.weaknesses.fast import FastWeaknesses

_REMOTE_TECHNIQUES = ("T1133", "T1190", "T1210")
_LOCAL = [CONDITIONS.index("AV:L"), CONDITIONS.index("AV:P")]
_LOCAL_DISCOUNT = 0.95


@dataclass(frozen=True, eq=False)
class FastTechniques:
    ids: list[str]
    calibration: Calibration
    encoder: FastWeaknesses
    knowledge: Knowledge
    typical_conditions: Floats
    retriever: Retriever
    reranker: Reranker
    detailer: Detailer

    def rank(self, batch: Batch, predicted: Floats) -> FastRanking:
        observation = observe(self.encoder, batch, predicted, self.typical_conditions)
        retrieved = self.retriever(batch.records, observation)
        scores, pooled = self.reranker(retrieved.signals, observation)
        scores *= observation.relevance[:, None]
        # Too few labelled CVEs are local for the model to learn that these need a network.
        chance_of_local = observation.conditions[:, _LOCAL].sum(axis=1, keepdims=True)
        scores[:, self._remote] *= 1 - _LOCAL_DISCOUNT * chance_of_local**2
        return FastRanking(self, batch, observation, retrieved, scores, pooled)

    @cached_property
    def _remote(self) -> list[int]:
        return [column for column, technique in enumerate(self.ids) if technique in _REMOTE_TECHNIQUES]

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.encoder, self.retriever, self.knowledge, self.ids, self.typical_conditions)


@dataclass(frozen=True)
class FastRanking:
    engine: FastTechniques
    batch: Batch
    observation: Observation
    retrieved: Retrieved
    scores: Floats
    pooled: Mask

    def detail(self, rows: Ints, columns: Ints) -> Detail:
        return self.engine.detailer(self.observation, rows, columns)

    def explain(self, chosen: Ints) -> list[tuple[Evidence, ...]]:
        return self.engine.explainer(self.batch, self.observation, self.retrieved, chosen)
