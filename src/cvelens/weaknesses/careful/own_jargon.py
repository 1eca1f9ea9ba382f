"""A retrained word model knows its users' own jargon, in which the shipped encoder sees no flaw."""

from dataclasses import replace

from cvelens.models.batch import Batch
from cvelens.models.encoder import EncodedText
from cvelens.weaknesses.careful.scorer import Scorer
from cvelens.weaknesses.engine import DESCRIBES_A_FLAW

_BEYOND_DOUBT = 0.98


def defer_to_the_words(encoded: EncodedText, text: str, scorer: Scorer) -> EncodedText:
    """Drop the encoder's "no flaw" for a text, without a negation, of which the word model is certain.

    It stands where the text names a flaw: the word model is as certain of "SQL injection training on Friday".
    """
    if 1 - encoded.no_flaw >= DESCRIBES_A_FLAW or scorer.names.find(text):
        return encoded
    is_certain = scorer.words.score(Batch.of_texts([text])).max() >= _BEYOND_DOUBT
    return replace(encoded, no_flaw=0) if is_certain else encoded
