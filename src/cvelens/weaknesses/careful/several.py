"""Telling a text's separate flaws apart.

The encoder, or two names in a list, say that there may be several. A cut then stands only if the
two sides, each read alone, are about unrelated entries.
"""

from dataclasses import dataclass

import numpy as np

from cvelens.models.arrays import Floats
from cvelens.models.encoder import EncodedText
from cvelens.text.negation import Span
from cvelens.weaknesses.careful.joints import cut_by_tags, joints, opening, trimmed
from cvelens.weaknesses.careful.scorer import Scorer
from cvelens.weaknesses.engine import Flaw
from cvelens.weaknesses.relatives import Relatives

_MOST_FLAWS = 5
_JOINTS_TRIED = 3
# The encoder's probability of several flaws. CVE records have many clauses that only look like one.
_CERTAINLY, _POSSIBLY, _POSSIBLY_IN_A_RECORD = 0.75, 0.08, 0.2
# The probability that each side needs of its entry, where several flaws are certain and where they are not.
_LEAST_SIDE, _PLAIN_SIDE = 0.35, 0.55
_SHORTEST_SIDE = 3
_RELIABLE_NAME, _LONGEST_LIST = 0.6, 300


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
            is_new = not any(self._related(scores, earlier.scores) for earlier in flaws)
            if is_new and scores.max() >= _LEAST_SIDE:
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
        several = encoded.several_flaws
        cuts = [
            joint.place for joint in joints(text) if several >= _CERTAINLY or not joint.may_be_a_consequence
        ]
        if several < (_POSSIBLY_IN_A_RECORD if encoded.is_a_record else _POSSIBLY):
            cuts = self._between_names(text, cuts)
        cuts = [
            cut for cut in cuts if min(len(text[:cut].strip()), len(text[cut:].strip())) >= _SHORTEST_SIDE
        ]
        if len(cuts) > _JOINTS_TRIED:
            rough = self._merits(self.scorer.roughly(_sides(text, cuts)))
            cuts = [cuts[place] for place in np.argsort(-rough, kind="stable")[:_JOINTS_TRIED]]
        if several >= _CERTAINLY and (tagged := cut_by_tags(text, encoded)):
            cuts.append(tagged)
        merits = self._merits(self.scorer.score(_sides(text, cuts)))
        stands = cuts and merits.max() >= (_LEAST_SIDE if several >= _CERTAINLY else _PLAIN_SIDE)
        return cuts[merits.argmax()] if stands else None

    def _between_names(self, text: str, cuts: list[int]) -> list[int]:
        """Those that have an outright name before and just after. A short list of names needs no encoder."""
        names = self.scorer.names
        if len(text) > _LONGEST_LIST or len(names.find(text)) < 2:
            return []
        sides = [side for cut in cuts for side in (text[:cut], opening(text, cut))]
        merits = self._merits(names.strengths(sides))
        return [cut for cut, merit in zip(cuts, merits, strict=True) if merit >= _RELIABLE_NAME]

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
