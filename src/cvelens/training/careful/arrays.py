"""From examples to the arrays that the encoder is trained on."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cvelens.domain.cvss import CVSS_VALUES
from cvelens.models.arrays import Ints, Mask
from cvelens.models.encoder_input import EncoderInput
from cvelens.text.negation import Span
from cvelens.training.careful.dataset import UNKNOWN, Texts
from cvelens.training.careful.example import Example, Head

_MOST_LABELS = 8
_HEADS = {head: place for place, head in enumerate(Head)}
_CVSS_PLACES = {
    value: place
    for place, value in enumerate(f"{m}:{v}" for m, values in CVSS_VALUES.items() for v in values)
}
# Nobody has marked the published texts that describe several flaws, so those that may are left unknown.
_MAY_ADD_A_FLAW = re.compile(
    r"(?i)(?:injection|xss\)?|scripting|csrf\)?|forgery|traversal|overflow|vulnerability|free|bypass)"
    r"(?:,| and) (?:an? )?(?:[\w-]+ ){0,3}\(?"
    r"(?:injection|xss|cross.site|csrf|ssrf|traversal|overflow|use.after|bypass)"
    r"|multiple (?:security )?(?:vulnerabilities|issues|flaws)|\b(?:additionally|in addition|separately)\b"
    r"|\balso (?:vulnerable|affected|contains|has|allows)"
)


def as_arrays(
    examples: Sequence[Example], reader: EncoderInput, ids: Sequence[str], max_tokens: int
) -> Texts[NDArray[Any]]:
    count, columns = len(examples), {cwe: column for column, cwe in enumerate(ids)}
    texts = Texts[NDArray[Any]](
        np.zeros((count, max_tokens + 2), np.int16),
        np.zeros((count, max_tokens + 2, 2), np.int8),
        np.zeros((count, 3), np.int8),
        np.zeros((count, _MOST_LABELS), np.int16),
        np.zeros((count, _MOST_LABELS), np.float16),
        np.full((count, len(CVSS_VALUES)), UNKNOWN, np.int8),
    )
    for row, example in enumerate(examples):
        tokens = reader.read(example.text, max_tokens)
        texts.tokens[row, : len(tokens.ids) + 2] = reader.framed(tokens)
        several = (
            UNKNOWN if example.published and _MAY_ADD_A_FLAW.search(example.text) else len(example.flaws) > 1
        )
        texts.traits[row] = (not example.labels, several, example.like_a_record)
        _tag(texts.tags[row, 1 : len(tokens.ids) + 1], tokens.spans[:, 0], example, several)
        labels = [
            (_HEADS[head] * len(ids) + columns[cwe], weight)
            for head, shares in example.labels.items()
            for cwe, weight in shares.items()
        ]
        for place, (cell, weight) in enumerate(labels[:_MOST_LABELS]):
            texts.label_cells[row, place], texts.label_weights[row, place] = cell, weight
        if example.cvss and example.cvss.startswith("CVSS:3"):
            places = sorted({_CVSS_PLACES[part] for part in example.cvss.split("/") if part in _CVSS_PLACES})
            texts.cvss[row] = places if len(places) == len(CVSS_VALUES) else UNKNOWN
    return texts


def _tag(tags: Ints, starts: Ints, example: Example, several: int) -> None:
    """Fill in the tags of tokens that start at these places."""
    if example.denials:
        tags[:, 0] = _within(starts, example.denials)
    if several == UNKNOWN:
        tags[:, 1] = UNKNOWN
    elif several:
        (_, first_ends), (second_starts, _), *_ = example.flaws
        tags[:, 1] = np.select([starts >= second_starts, starts < first_ends], [1, 0], UNKNOWN)


def _within(places: Ints, spans: Sequence[Span]) -> Mask:
    inside = np.zeros(len(places), bool)
    for start, end in spans:
        inside |= (start <= places) & (places < end)
    return inside
