"""Choosing the clause that states a weakness, from what each term adds to the word model's logit."""

from functools import reduce

import numpy as np

from cvelens.models.arrays import Floats, Ints, Mask
from cvelens.text.cues import Cue
from cvelens.text.phrases import Cited, Phrases

# What a clause adds to the entry's logit.
_SOME_SUPPORT, _CLEAR_SUPPORT, _STRONG_SUPPORT = 0.5, 1.0, 5.0
# The part of that which must come from the entry's term profile, for the clause to match the entry.
_LEAST_MATCH = 0.25
# The entry's probability.
_PLAUSIBLE, _LIKELY, _VERY_LIKELY = 0.1, 0.4, 0.7
_RIVAL_SHARE = 0.7
_FLAW_GAIN, _IMPACT_GAIN = 1.6, 0.6
# Sums favour long clauses, so a clause's merit is divided by this power of its length.
_LENGTH_POWER = 0.2


def cite_flaws(phrases: Phrases, lexical: Floats, learned: Floats, probabilities: Floats) -> Cited:
    """For each text and answer in turn, the clause that best states that weakness, or nothing.

    `lexical` and `learned` are answers by occurrences: the parts of the logit that come from the entry's
    term profile and from the network. `probabilities` are those of the answers, as texts by answers.
    """
    clauses = phrases.clauses
    match = phrases.totals(lexical)
    support = match + phrases.totals(learned)
    states_a_flaw = clauses.have(Cue.FLAW | Cue.FAULT)[:, None]
    matches, probability = match >= _LEAST_MATCH, probabilities[clauses.owner]

    # The less likely an entry is, the more plainly a clause must state it.
    on_topic = matches | states_a_flaw
    convincing = (support >= _SOME_SUPPORT) & (
        (probability >= _VERY_LIKELY)
        | ((probability >= _LIKELY) & (on_topic | (support >= _STRONG_SUPPORT)))
        | ((probability >= _PLAUSIBLE) & on_topic & (support >= _CLEAR_SUPPORT))
        | (matches & states_a_flaw & _unrivalled(support, clauses.owner, len(probabilities)))
    )

    gain = np.where(states_a_flaw[:, 0], _FLAW_GAIN, 1) * np.where(clauses.have(Cue.IMPACT), _IMPACT_GAIN, 1)
    gain /= np.maximum(clauses.lengths, 1) ** _LENGTH_POWER
    # The match counts twice, as the network's part also reflects a vendor's style.
    return phrases.cite((support + match) * gain[:, None] * convincing)


def _unrivalled(support: Floats, owner: Ints, texts: int) -> Mask:
    """Where a clause supports an answer more than any other, and nearly as much as any clause of its text.

    That holds for a second flaw, or for one that another engine found. It does not hold for an entry that
    only resembles the flaw, as LDAP injection does SQL injection.
    """
    of_clause = reduce(np.maximum, support.T)
    of_text = np.zeros(texts, support.dtype)
    np.maximum.at(of_text, owner, of_clause)
    unrivalled: Mask = support >= np.maximum(of_clause, _RIVAL_SHARE * of_text[owner])[:, None]
    return unrivalled
