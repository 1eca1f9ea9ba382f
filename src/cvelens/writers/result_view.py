"""What the pages need to show a result. It is worked out here, so that their JavaScript decides nothing."""

import msgspec

from cvelens.defences.credibility import credible, is_speculative
from cvelens.defences.paths import countermeasures, paths
from cvelens.domain.report import Catalogue, Result
from cvelens.text.display import notes_on


class PathView(msgspec.Struct, frozen=True, omit_defaults=True):
    """The ids along one path from a weakness to a technique."""

    technique: str
    weakness: str | None = None
    pattern: str | None = None
    countermeasures: list[str] = []


class ResultView(msgspec.Struct, frozen=True):
    credible: list[str]
    """The ids of the answers that count."""
    paths: list[PathView]
    notes: list[str]
    speculative: list[str]
    """The ids of the predicted secondary impacts."""


def view_of(result: Result, catalogue: Catalogue) -> ResultView:
    answers = (*credible(result, result.weaknesses), *credible(result, result.techniques))
    return ResultView(
        [answer.id for answer in answers],
        [
            PathView(technique.id, weakness, pattern, countermeasures(result, technique))
            for technique, weakness, pattern in paths(result, catalogue)
        ],
        notes_on(result),
        [technique.id for technique in result.techniques if is_speculative(technique)],
    )
