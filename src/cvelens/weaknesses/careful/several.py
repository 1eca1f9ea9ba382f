"""Telling a text's separate flaws apart.

The encoder says whether there may be several. A cut then stands only if the two sides, each read alone,
are about unrelated entries.
"""

from dataclasses import dataclass

import numpy as np

from cvelens.models.arrays import Floats
from cvelens.models.encoder import EncodedText
from cvelens.text.negation import Span
from cvelens.weaknesses.careful.joints import cut_by_tags, joints, trimmed
from cvelens.weaknesses.careful.scorer import Scorer
from cvelens.weaknesses.engine import Flaw
from cvelens.weaknesses.relatives import Relatives

_MOST_FLAWS = 5
_JOINTS_TRIED = 3
# The encoder's probability of several flaws, and the probability that each side then needs of its entry.
_LIKELY_SEVERAL, _LEAST_SIDE = 0.4, 0.15
_POSSIBLY_SEVERAL, _PLAIN_SIDE = 0.03, 0.5


@dataclass(frozen=True)
class Splitter:
    scorer: Scorer
    relatives: Relatives

    def flaws(self, text: str, encoded: EncodedText) -> list[Flaw]:
        """Each flaw of a text that has several, in the text's order. Empty for a text with one."""
        spans = self._passages(text, (0, len(text)), encoded, _MOST_FLAWS)
        if len(spans) == 1:
            return []
        spans = [trimmed(text, span) for span in spans]
        flaws: list[Flaw] = []
        for span, scores in zip(spans, self.scorer.score([text[a:b] for a, b in spans]), strict=True):
            if not any(self._related(scores, earlier.scores) for earlier in flaws):
                flaws.append(Flaw(span, scores))
        return flaws if len(flaws) > 1 else []

    def _passages(self, text: str, span: Span, encoded: EncodedText, most: int) -> list[Span]:
        """Cut the span in two, and each side again, into at most `most` passages."""
        start, end = span
        if most < 2 or not (cut := self._best_cut(text[start:end], encoded)):
            return [span]
        left, right = (start, start + cut), (start + cut, end)
        of_left, of_right = self.scorer.encoder.encode([text[slice(*left)], text[slice(*right)]])
        first = self._passages(text, left, of_left, most - 1)
        return first + self._passages(text, right, of_right, most - len(first))

    def _best_cut(self, text: str, encoded: EncodedText) -> int | None:
        if encoded.several_flaws < _POSSIBLY_SEVERAL:
            return None
        likely = encoded.several_flaws >= _LIKELY_SEVERAL
        cuts = [joint.place for joint in joints(text) if likely or not joint.may_be_a_consequence]
        rough = self._merits(self.scorer.roughly(_sides(text, cuts)))
        cuts = [cuts[place] for place in np.argsort(-rough, kind="stable")[:_JOINTS_TRIED]]
        if likely and (tagged := cut_by_tags(text, encoded)):
            cuts.append(tagged)
        merits = self._merits(self.scorer.score(_sides(text, cuts)))
        stands = cuts and merits.max() >= (_LEAST_SIDE if likely else _PLAIN_SIDE)
        return cuts[merits.argmax()] if stands else None

    def _merits(self, sides: Floats) -> Floats:
        """For each cut, the probability of the less certain side's entry, or 0 if the two are related."""
        pairs = zip(sides[::2], sides[1::2], strict=True)
        return np.array(
            [0 if self._related(*pair) else np.min(np.max(pair, axis=1)) for pair in pairs], float
        )

    def _related(self, one: Floats, other: Floats) -> bool:
        ids = self.scorer.words.ids
        return self.relatives.related(ids[one.argmax()], ids[other.argmax()])


def _sides(text: str, cuts: list[int]) -> list[str]:
    return [side for cut in cuts for side in (text[:cut], text[cut:])]
