"""The default technique engine: the exposure model, then TRACE's two steps, all on the word model."""

from dataclasses import dataclass
from functools import cached_property

from cvelens.domain.exposure import Exposure
from cvelens.domain.report import Evidence
from cvelens.knowledge import Knowledge
from cvelens.models.arrays import Floats, Ints, Mask
from cvelens.models.batch import Batch
from cvelens.models.calibration import Calibration
from cvelens.techniques.definitions import Definitions
from cvelens.techniques.detail import ROLES, Detailer
from cvelens.techniques.engine import Detail
from cvelens.techniques.explanation import Explainer
from cvelens.techniques.exposure import ExposureModel, Implied, likeliest
from cvelens.techniques.observation import Observation, observe
from cvelens.techniques.reranker import Reranker
from cvelens.techniques.retrieval import Retrieved, Retriever
from cvelens.weaknesses.fast import FastWeaknesses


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
    exposure: ExposureModel | None
    """Without one, techniques are listed by score alone."""

    def rank(self, batch: Batch, predicted: Floats, conditions: Floats | None = None) -> FastRanking:
        # A folder of cvelens 0.2, which has no exposure model, answers as it did.
        conditions = conditions if self.exposure else None
        observation = observe(self.encoder, batch, predicted, self.typical_conditions, conditions)
        implied = None
        if self.exposure:
            observation = self.exposure.added_to(observation)
            implied = self.exposure.implied(observation)
        retrieved = self.retriever(batch.records, observation, implied)
        scores, pooled = self.reranker(retrieved.signals, observation)
        leads = self.definitions.apply(scores, observation, implied)
        return FastRanking(self, batch, observation, implied, retrieved, scores, pooled, leads)

    @cached_property
    def definitions(self) -> Definitions:
        return Definitions(self.ids, self.exposure)

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(
            self.encoder, self.retriever, self.knowledge, self.ids, self.typical_conditions, self.exposure
        )


@dataclass(frozen=True)
class FastRanking:
    engine: FastTechniques
    batch: Batch
    observation: Observation
    implied: Implied | None
    retrieved: Retrieved
    scores: Floats
    pooled: Mask
    leads: Ints

    def exposures(self) -> list[Exposure | None]:
        return likeliest(self.observation) if self.engine.exposure else [None] * len(self.batch)

    def detail(self, rows: Ints, columns: Ints) -> Detail:
        roles, subtechniques = self.engine.detailer(self.observation, rows, columns)
        if self.implied:
            roles = self.engine.definitions.roles(roles, self.implied, self.leads, rows, columns)
        return Detail([ROLES[role] for role in roles.tolist()], subtechniques)

    def explain(self, chosen: Ints) -> list[tuple[Evidence, ...]]:
        return self.engine.explainer(self.batch, self.observation, self.retrieved, chosen)
