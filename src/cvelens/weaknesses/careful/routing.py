"""Which texts are worth the encoder's time. Each is judged alone, whatever else is in the batch."""

import re
from collections.abc import Sequence

import numpy as np

from cvelens.models.arrays import Floats, Mask
from cvelens.models.batch import Batch
from cvelens.weaknesses.careful.names import FlawName, FlawNames
from cvelens.weaknesses.denials import negations_of
from cvelens.weaknesses.fast import FastWeaknesses
from cvelens.weaknesses.relatives import Relatives

_VERSION = re.compile(r"\d\.\d")
_RECORD_WORDING = re.compile(r"ulnerab|ttacker|allows|issue")
_TELLS_THE_ATTACK = re.compile(r"allow| via |discovered")
_CORRECTION = re.compile(
    r" (?:not (?:an? |the |in |be |as )|however|although|though|contrary|initially|originally|unlike|actually"
    r"|turn|but (?!did not respond)|separate|second|another|in addition|additionally|also (?!known|be)|two )"
)
_SENTENCE_END = re.compile(r"(?<=[.;!?])\s+|\n")
_ONE_LINE, _LONG_ENOUGH = 140, 180
_BEYOND_DOUBT = 0.9
_SHORTEST_SENTENCE = 25
_MOST_SENTENCES = 40
_OWN_FLAW = 0.7
"""From this probability, a sentence is taken to speak of an entry on its own."""
_TELLING_NAME = 0.5


def needs_encoder(
    batch: Batch,
    words: FastWeaknesses,
    names: FlawNames,
    relatives: Relatives,
    settled: Mask,
    sure_enough: float,
) -> Mask:
    """The texts that may deny a flaw or add one, and those that the word model may have misread.

    A misreading does not matter in a `settled` row, whose record states its weakness.
    """
    scores, negations = words.score(batch), batch.once(negations_of)
    best = scores.argmax(axis=1)
    needed: Mask = (scores.max(axis=1) < sure_enough) & ~settled
    for row in np.flatnonzero(~needed).tolist():
        text, answers = batch.texts[row], (words.ids[best[row]], *batch.records[row].cwe)
        needed[row] = (
            row in negations
            or not (settled[row] or _is_like_a_record(text, scores[row, best[row]] >= _BEYOND_DOUBT))
            or _CORRECTION.search(f" {text.lower()}") is not None
            or any(_names_another_flaw(name, answers, relatives) for name in names.find(text))
        )
    rows = np.flatnonzero(~needed)
    needed[rows] = _has_other_flaw([batch.texts[row] for row in rows], scores[rows], words, relatives)
    needed &= np.fromiter(map(bool, batch.texts), bool, len(batch))
    return needed


def _is_like_a_record(text: str, is_beyond_doubt: bool) -> bool:
    """By two signs of three, one of which is a version number or a record's wording."""
    if len(text) < _ONE_LINE and not _TELLS_THE_ATTACK.search(text):
        return False
    has_version, has_wording = bool(_VERSION.search(text)), bool(_RECORD_WORDING.search(text))
    return has_version + has_wording + (is_beyond_doubt or len(text) >= _LONG_ENOUGH) >= 2


def _names_another_flaw(name: FlawName, answers: Sequence[str], relatives: Relatives) -> bool:
    is_related = any(relatives.related(meant, answer) for meant in name.entries for answer in answers)
    return name.reliability >= _TELLING_NAME and not is_related


def _has_other_flaw(
    texts: Sequence[str], scores: Floats, words: FastWeaknesses, relatives: Relatives
) -> Mask:
    """Whether one of a text's sentences, read alone, is about something else than the whole."""
    sentences = [
        (row, sentence)
        for row, text in enumerate(texts)
        for sentence in _SENTENCE_END.split(text, _MOST_SENTENCES)
        if _SHORTEST_SENTENCE <= len(sentence) < len(text)
    ]
    alone = words.score(Batch.of_texts([sentence for _, sentence in sentences]))
    whole, found = scores.argmax(axis=1), np.zeros(len(texts), bool)
    for place, column in zip(*np.nonzero(alone >= _OWN_FLAW), strict=True):
        row = sentences[place][0]
        found[row] |= not relatives.related(words.ids[column], words.ids[whole[row]])
    return found
