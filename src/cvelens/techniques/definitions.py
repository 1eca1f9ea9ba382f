"""Holding the reranker's scores to ATT&CK's definitions, and choosing the techniques that lead a list.

Analysts' datasets often leave out how a flaw is exploited, and give T1190 to anything on a network. The
exposure model follows the definitions, so it has the last word on that question.
"""

from collections.abc import Sequence

import numpy as np

from cvelens.domain.cvss import CONDITIONS
from cvelens.domain.report import Role
from cvelens.models.arrays import Floats, Ints
from cvelens.techniques.detail import ROLES
from cvelens.techniques.engine import NO_LEAD
from cvelens.techniques.exposure import ExposureModel, Implied
from cvelens.techniques.observation import Observation

_LOCAL = [CONDITIONS.index("AV:L"), CONDITIONS.index("AV:P")]
_LOCAL_DISCOUNT = 0.95
_LEAST_SHARE = 0.5
"""A technique scores at least this share of the probability that the exposure model gives it."""
_LEAST_IMPACT, _LEAST_GROUNDS, _LEAST_WAY_IN = 0.1, 0.05, 0.25
_LEAST_SECOND_LEAD = 0.33
_AFTERMATH = ("T1041", "T1071", "T1486", "T1496", "T1573", "T1588", "T1608")
"""Exfiltration, command and control, ransomware, cryptomining and staging, which no flaw gives by itself."""
_EXPLOITATION, _PRIMARY, _SECONDARY = map(
    ROLES.index, (Role.EXPLOITATION, Role.PRIMARY_IMPACT, Role.SECONDARY_IMPACT)
)
_TINY = 1e-6


class Definitions:
    def __init__(self, ids: Sequence[str], exposure: ExposureModel | None) -> None:
        def columns(*techniques: str) -> list[int]:
            return [column for column, technique in enumerate(ids) if technique in techniques]

        self._public, self._internal = columns("T1190"), columns("T1210")
        self._denial, self._outages = columns("T1499"), columns("T1499", "T1529")
        self._taking_control = columns("T1068", "T1203", "T1210")
        self._remote = columns("T1133", "T1190", "T1210")
        # These are a primary impact only where the exposure model says so.
        self._needs_grounds = np.isin(ids, _AFTERMATH) | (exposure.can_imply if exposure else False)

    def apply(self, scores: Floats, observation: Observation, implied: Implied | None) -> Ints:
        """Adjust `scores` in place. Returns each record's leading columns, as `TechniqueRanking.leads`."""
        if implied is None:
            self._discount(scores, observation)
            return np.zeros((len(scores), 0), np.intp)
        # T1068, T1203 and T1210 take control. A flaw that only crashes is exploited by T1499 instead.
        only_crashes = _total(implied.impact, self._outages)
        exploitation, delivery = implied.exploitation.copy(), implied.delivery * (1 - only_crashes)
        exploitation[:, self._denial] += _total(exploitation, self._taking_control) * only_crashes
        exploitation[:, self._taking_control] *= 1 - only_crashes

        misplaced = _total(scores, self._public) * _total(implied.exploitation, self._internal) ** 2
        scores[:, self._public] -= misplaced
        scores[:, self._internal] = np.maximum(scores[:, self._internal], misplaced * (1 - only_crashes))
        np.maximum(scores, _LEAST_SHARE * np.maximum(exploitation, implied.impact), out=scores)
        self._discount(scores, observation)
        return _leads(scores, exploitation, delivery)

    def roles(self, guessed: Ints, implied: Implied, leads: Ints, rows: Ints, columns: Ints) -> Ints:
        """Places in ROLES for pairs of a record and a technique: the implied, or else the `guessed`."""
        leading = (leads[rows] == columns[:, None]).any(axis=1)
        as_impact = implied.impact[rows, columns]
        gets_in = implied.exploitation[rows, columns] + implied.delivery[rows, columns] >= _LEAST_WAY_IN
        unfounded = (guessed == _PRIMARY) & self._needs_grounds[columns] & (as_impact < _LEAST_GROUNDS)
        settled = [_EXPLOITATION, _PRIMARY, _EXPLOITATION, _SECONDARY]
        return np.select([leading, as_impact >= _LEAST_IMPACT, gets_in, unfounded], settled, guessed)

    def _discount(self, scores: Floats, observation: Observation) -> None:
        scores *= observation.relevance[:, None]
        # Too few labelled CVEs are local for the reranker to learn that these need a network.
        scores[:, self._remote] *= 1 - _LOCAL_DISCOUNT * _total(observation.conditions, _LOCAL) ** 2


def _leads(scores: Floats, exploitation: Floats, delivery: Floats) -> Ints:
    """The best technique that fits the way in, and a second where the way in makes one likely.

    The second is mostly T1203, beside the technique that delivers the exploit to the client.
    """
    first = (scores * np.sqrt(exploitation + delivery + _TINY)).argmax(axis=1)
    exploitation[np.arange(len(scores)), first] = 0
    second = np.where(exploitation.max(axis=1) >= _LEAST_SECOND_LEAD, exploitation.argmax(axis=1), NO_LEAD)
    return np.column_stack([first, second])


def _total(matrix: Floats, columns: list[int]) -> Floats:
    """Each row's probability of any of these columns, as a column. Rounding can take the sum past 1."""
    total: Floats = matrix[:, columns].sum(axis=1, keepdims=True).clip(0, 1)
    return total
