"""Keeping the word model from being sure of a flaw that the text rules out."""

from collections.abc import Callable

from cvelens.models.arrays import Floats
from cvelens.models.batch import Batch
from cvelens.text.negation import NegatedClause, blanked, negated_clauses
from cvelens.text.tokens import Tokens, tokenize
from cvelens.weaknesses.engine import Prediction

# A passage speaks of each entry that it gives at least this probability.
SPOKEN_OF = 0.2
# Under every threshold of `sure`, and still enough to be listed first.
_DOUBTFUL = 0.45
_AFFIRMED_ELSEWHERE = 0.9
_DENIED_SHARE = 0.1


def tokens_of(batch: Batch) -> Tokens:
    return tokenize(batch.texts)


def negations_of(batch: Batch) -> dict[int, list[NegatedClause]]:
    return negated_clauses(batch.texts, batch.once(tokens_of))


def predict_without_denials(score: Callable[[Batch], Floats], batch: Batch) -> Prediction:
    """Score what is left without the denying clauses, then hold back the entries that they speak of."""
    negations = batch.once(negations_of)
    if not negations:
        return Prediction(score(batch), batch)
    denied = {row: [c.span for c in clauses if c.denies] for row, clauses in negations.items()}
    affirmed = batch.with_texts(
        {row: blanked(batch.texts[row], spans) for row, spans in denied.items() if spans}
    )
    scores = score(affirmed).copy()
    clauses = [(row, clause) for row, found in negations.items() for clause in found]
    spoken_of = score(Batch.of_texts([batch.texts[row][slice(*clause.span)] for row, clause in clauses]))
    for (row, clause), of_clause in zip(clauses, spoken_of, strict=True):
        hold_back(scores[row], of_clause, denied=clause.denies)
    for row, found in negations.items():
        # Words cannot tell what a doubtful sentence refers to, as in "XSS? Not with that encoder."
        if not all(clause.denies for clause in found):
            doubt(scores[row])
        if not any(map(str.isalpha, affirmed.texts[row])):
            scores[row] *= _DENIED_SHARE
    return Prediction(scores, affirmed, {row for row, spans in denied.items() if spans})


def hold_back(scores: Floats, of_passage: Floats, *, denied: bool) -> None:
    """Lower, in place, the entries that a negated passage speaks of, so that none of them can be `sure`.

    The rest of a text often explains why the flaw is absent, in words that a model takes for the flaw.
    """
    spoken_of = of_passage >= SPOKEN_OF
    if denied:
        scores[spoken_of & (scores < _AFFIRMED_ELSEWHERE)] *= _DENIED_SHARE
    if spoken_of[scores.argmax()]:
        doubt(scores)


def doubt(scores: Floats) -> None:
    """Lower, in place, a best score that could be `sure`, and share what it loses among all entries."""
    excess = scores.max() - _DOUBTFUL
    if excess > 0:
        scores[scores.argmax()] -= excess
        scores += excess / len(scores)
