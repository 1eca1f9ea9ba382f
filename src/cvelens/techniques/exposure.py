"""The exposure model: the way in to a flaw, the kind of product, and what the flaw gives at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cvelens.domain.exposure import Exposure, Product, WayIn
from cvelens.knowledge import Knowledge
from cvelens.models.arrays import Floats, Ints, Mask, softmax
from cvelens.models.exact import Exact
from cvelens.techniques.observation import Observation
from cvelens.techniques.regression import Regression

WAYS, PRODUCTS = tuple(WayIn), tuple(Product)
EXPLOITED_BY = {
    WayIn.PUBLIC: "T1190",
    WayIn.INTERNAL: "T1210",
    WayIn.FILE: "T1203",
    WayIn.SITE: "T1203",
    WayIn.MESSAGE: "T1203",
    WayIn.SCRIPT: "T1189",
    WayIn.LINK: "T1204",
    WayIn.LOCAL: "T1068",
    WayIn.PLANT: "T1574",
    WayIn.EXPOSED: "T1552",
    WayIn.PASSWORD: "T1078",
    WayIn.GUESS: "T1110",
    WayIn.MIDDLE: "T1557",
    WayIn.SNIFF: "T1040",
    WayIn.SUPPLY: "T1195",
    WayIn.PHYSICAL: "T1200",
    WayIn.BYPASS: "T1211",
    WayIn.TICKET: "T1212",
}
"""The technique that each way in stands for, by ATT&CK's definitions."""
DELIVERED_BY = {WayIn.FILE: "T1204", WayIn.SITE: "T1189"}
"""The technique that brings an exploit to a client."""

_OF_WAYS, _OF_PRODUCTS = slice(len(WAYS)), slice(len(WAYS), len(WAYS) + len(PRODUCTS))
_OF_IMPACTS = slice(len(WAYS) + len(PRODUCTS), None)
_LIKELIER_THAN_NOT = 0.5


class Implied(NamedTuple):
    """What records' exposure says of techniques. Each is a probability, as records by techniques."""

    exploitation: Floats
    delivery: Floats
    impact: Floats


@dataclass(frozen=True, eq=False)
class ExposureModel:
    logits: Regression
    """Its outputs are WAYS, then PRODUCTS, then `impacts`."""
    impacts: Sequence[str]
    """The techniques that it knows as primary impacts."""
    ids: Sequence[str]
    """The techniques that the engine ranks."""
    knowledge: Knowledge

    def added_to(self, observation: Observation) -> Observation:
        """The observation with its `exposure`."""
        logits = self.logits(observation)
        shares = [softmax(logits[:, question].copy()) for question in (_OF_WAYS, _OF_PRODUCTS, _OF_IMPACTS)]
        return replace(observation, exposure=np.hstack(shares))

    def implied(self, observation: Observation) -> Implied:
        return Implied(*(to_techniques(observation.exposure) for to_techniques in self._to_techniques))

    def outputs_behind(self, observation: Observation, chosen: Ints) -> tuple[Ints, Floats]:
        """For each record's `chosen` techniques: the likeliest output that stands for it, and how likely."""
        shares = self._links.any(axis=0).T[chosen] * observation.exposure[:, None, :]
        return shares.argmax(axis=2), shares.max(axis=2)

    @cached_property
    def can_imply(self) -> Mask:
        """By technique: some way in or impact stands for it."""
        return np.logical_or.reduce(self._links, axis=(0, 1))

    @cached_property
    def _to_techniques(self) -> list[Exact]:
        return list(map(Exact, self._links))

    @cached_property
    def _links(self) -> Floats:
        """For each field of Implied, a 1 where an output stands for a technique."""
        impacts = dict(enumerate(self.impacts, _OF_IMPACTS.start))
        by_way = [
            {WAYS.index(way): id for way, id in table.items()} for table in (EXPLOITED_BY, DELIVERED_BY)
        ]
        links = np.zeros((3, _OF_IMPACTS.start + len(impacts), len(self.ids)), np.float32)
        for matrix, techniques in zip(links, [*by_way, impacts], strict=True):
            for output, technique in techniques.items():
                if (parent := self.knowledge.parent_technique(technique)) in self.ids:
                    matrix[output, self.ids.index(parent)] = 1
        return links


def likeliest(observation: Observation) -> list[Exposure | None]:
    """For each record, its way in and kind of product, where they are likelier than not."""
    chosen = []
    for question in (_OF_WAYS, _OF_PRODUCTS):
        shares = observation.exposure[:, question] * observation.relevance[:, None]
        # The column after the last answer stands for no answer.
        chosen.append(np.pad(shares, [(0, 0), (0, 1)], constant_values=_LIKELIER_THAN_NOT).argmax(axis=1))
    exposures: list[Exposure | None] = _EXPOSURES[*chosen].tolist()
    return exposures


_EXPOSURES = np.array(
    [
        [Exposure(way, product) if way or product else None for product in (*PRODUCTS, None)]
        for way in (*WAYS, None)
    ]
)
