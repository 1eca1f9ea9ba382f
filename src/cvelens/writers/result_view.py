"""What the pages need to show a result. It is worked out here, so that their JavaScript decides nothing."""

import re

import msgspec

from cvelens.defences.credibility import credible, is_speculative
from cvelens.defences.paths import countermeasures, paths
from cvelens.domain.ids import is_published
from cvelens.domain.report import NO_FLAW_REASONS, Catalogue, Result, Status
from cvelens.text.display import notes_on

# What a row without an id is called: `text`, or its input and its number there, such as `scan.json:3.1`.
_PLACE = re.compile(r"\Atext\Z|:\d+(?:\.\d+)?\Z")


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


def own_id(result: Result) -> str | None:
    """The result's id, unless that only names its place in the input."""
    is_place = result.status is Status.INVALID or _PLACE.search(result.id)
    return None if is_place and not is_published(result.id) else result.id


def is_bare_text(result: Result) -> bool:
    """Whether it has neither an id nor a finding, so that nothing says that any system has it."""
    return not (result.findings or own_id(result))


def is_stray(result: Result, total: int) -> bool:
    """Whether one of a report's `total` results seems to be from a file that has nothing to do with flaws.

    That is a bare text which describes no flaw or, where it is all there is, leaves the models unsure.
    """
    is_doubtful = result.reason in NO_FLAW_REASONS or (total == 1 and result.status is Status.UNSURE)
    return is_doubtful and is_bare_text(result)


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
