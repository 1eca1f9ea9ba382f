"""The entries that a text's denials speak of, which cannot be `sure`."""

from dataclasses import dataclass

import numpy as np

from cvelens.models.arrays import Floats
from cvelens.text.negation import Span
from cvelens.weaknesses.careful.scorer import Scorer
from cvelens.weaknesses.denials import SPOKEN_OF, hold_back

# A passage's lesser entries are often siblings of the one that it denies, and so is the flaw that is meant.
_SHARE_OF_THE_BEST = 0.6


@dataclass(frozen=True)
class HeldBack:
    """For each entry, how much the passages of one kind speak of it. None where there is no such passage."""

    denied: Floats | None
    doubtful: Floats | None

    @classmethod
    def of(
        cls, scorer: Scorer, text: str, affirmed: str, denials: list[Span], doubtful: list[Span]
    ) -> HeldBack:
        """`affirmed` is the text without its denials. An entry that it names again is not denied."""
        denied = _spoken_of(scorer, text, denials)
        if denied is not None:
            denied[scorer.names.strengths([affirmed])[0] > 0] = 0
        # A denial that speaks of no entry, as "contrary to the report" does, settles nothing around it.
        is_telling = denied is not None and denied.max() >= SPOKEN_OF
        undecided = [(a, b) for a, b in doubtful if not is_telling or affirmed[a:b] == text[a:b]]
        return cls(denied, _spoken_of(scorer, text, undecided))

    def lower(self, scores: Floats) -> None:
        """Change the scores of the text, or of one of its flaws, in place."""
        if self.denied is not None:
            hold_back(scores, self.denied, denied=True)
        if self.doubtful is not None:
            hold_back(scores, self.doubtful, denied=False)


def _spoken_of(scorer: Scorer, text: str, spans: list[Span]) -> Floats | None:
    if not spans:
        return None
    passages = list(dict.fromkeys(text[start:end] for start, end in spans))
    scores = scorer.roughly(passages)
    stands_out = scores >= _SHARE_OF_THE_BEST * scores.max(axis=1, keepdims=True)
    spoken_of: Floats = np.maximum(scores * stands_out, scorer.names.strengths(passages)).max(axis=0)
    return spoken_of
