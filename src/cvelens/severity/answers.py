"""The severity stage: a suggested CVSS vector for each described flaw that has no stated one."""

import re
from typing import NamedTuple

import numpy as np

from cvelens.domain.cvss import CVSS_VALUES, parse_cvss
from cvelens.domain.suggested_cvss import SuggestedCvss
from cvelens.domain.vulnerability import Severity
from cvelens.models.arrays import Floats, Mask
from cvelens.models.batch import Batch
from cvelens.models.stage import Answers
from cvelens.severity.model import SeverityModel
from cvelens.severity.several import gravest_flaws
from cvelens.severity.vectors import BASE_VECTOR, PREFIX, Choice
from cvelens.weaknesses.answers import WeaknessAnswers

_MOST_CONFIDENCE = 0.99
"""No suggestion is certain. It is also how often a vector that a description quotes is its record's."""
_QUOTED = re.compile(BASE_VECTOR)


class _Suggestions(NamedTuple):
    """By record."""

    found: list[SuggestedCvss | None]
    sure: Mask


class SeverityAnswers:
    """`weaknesses` tells which passages deny a flaw or describe another, and which texts describe none."""

    verdict_field = "cvss_verdict"

    def __init__(self, model: SeverityModel, weaknesses: WeaknessAnswers) -> None:
        self._model, self._weaknesses = model, weaknesses

    def answer(self, batch: Batch) -> Answers:
        """A stated vector is a fact, so it is sure. A suggestion is sure if its rating is."""
        suggested, sure = batch.once(self._suggest)
        stated = np.array([bool(record.cvss) for record in batch.records], bool)
        # That a text describes no flaw is an answer too, and the result's reason gives it.
        described = np.array(list(map(bool, batch.texts)), bool)
        columns = {
            "suggested_cvss": [found.vector if found else None for found in suggested],
            "suggested_severity": [str(found.severity) if found else None for found in suggested],
        }
        return Answers(stated | described, stated | sure, columns, lambda _: {"suggested_cvss": suggested})

    def suggested(self, batch: Batch) -> list[SuggestedCvss | None]:
        """For each record. None where a vector is stated, or the text describes no flaw."""
        return batch.once(self._suggest).found

    def conditions(self, batch: Batch) -> Floats:
        """Records by `domain.cvss.CONDITIONS`: the probability of each, from the text less its denials."""
        return self._model.conditions(self.gravest(batch))

    def gravest(self, batch: Batch) -> Batch:
        """The batch without its denials, and with only the gravest flaw of a text that has several."""
        return batch.once(self._gravest)

    def _gravest(self, batch: Batch) -> Batch:
        return gravest_flaws(batch.once(self._weaknesses.engine.predict), self._model)

    def _suggest(self, batch: Batch) -> _Suggestions:
        suggestions = _Suggestions([None] * len(batch), np.zeros(len(batch), bool))
        unscored = np.array([bool(record.description and not record.cvss) for record in batch.records], bool)
        unscored[list(self._weaknesses.without_flaw(batch))] = False
        for row in np.flatnonzero(unscored).tolist():
            if quoted := _quoted_in(batch.texts[row]):
                suggestions.found[row], suggestions.sure[row], unscored[row] = quoted, True, False
        if not unscored.any():
            return suggestions

        self._enter(suggestions, unscored, self.gravest(batch).once(self._model.choose).of(unscored))
        return suggestions

    def _enter(self, suggestions: _Suggestions, rows: Mask, choice: Choice) -> None:
        """Fill in these rows, for each of which `choice` has a vector."""
        candidates, confidence = self._model.candidates, self._model.settings.confidence
        of_rating = _as_shown(confidence.rating(choice.of_rating))
        suggestions.sure[rows] = of_rating >= confidence.rating.threshold
        for row, column, of_metrics, of_severity in zip(
            np.flatnonzero(rows).tolist(),
            choice.columns.tolist(),
            _as_shown(confidence.metrics(choice.of_metrics)).tolist(),
            of_rating.tolist(),
            strict=True,
        ):
            suggestions.found[row] = SuggestedCvss(
                candidates.vectors[column],
                candidates.scores[column],
                candidates.ratings[column],
                dict(zip(CVSS_VALUES, of_metrics, strict=True)),
                of_severity,
            )


def _as_shown(confidence: Floats) -> Floats:
    shown: Floats = np.minimum(confidence.astype(np.float64).round(3), _MOST_CONFIDENCE)
    return shown


def _quoted_in(text: str) -> SuggestedCvss | None:
    """The version 3 vector that a description spells out, as Oracle's do, unless it has several."""
    if "AV:" not in text or len(quoted := set(_QUOTED.findall(text))) != 1:
        return None
    cvss = parse_cvss(PREFIX + quoted.pop())
    assert cvss is not None
    confidence = dict.fromkeys(CVSS_VALUES, _MOST_CONFIDENCE)
    return SuggestedCvss(cvss.vector, cvss.score, Severity.of_score(cvss.score), confidence, _MOST_CONFIDENCE)
