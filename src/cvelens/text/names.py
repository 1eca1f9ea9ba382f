"""Telling the names of products from words about flaws, without a list of products."""

import numpy as np

from cvelens.models.arrays import Ints, Mask
from cvelens.models.sparse import Sparse, has_values
from cvelens.text.cues import Cue
from cvelens.text.tokens import PAIR, WORD
from cvelens.text.vocabulary import Bags
from cvelens.text.words import Words

# The weight that training/terms.py gives a term that one CVE in a hundred has. Commoner terms weigh less.
_COMMON_WEIGHT = (1 + np.log(100)) ** 0.3
_FLAW_NAME_WORDS = 2
_NEVER_A_NAME = Cue.FLAW | Cue.FAULT | Cue.QUALIFIER | Cue.IMPACT | Cue.NEVER_FIRST | Cue.NEVER_LAST


def product_names(words: Words, bags: Bags, profiles: Sparse, tokens: Ints, kinds: Ints) -> Mask:
    """Which words name a product, as far as their case, their neighbours and the catalogue tell.

    `profiles` are CWE's term profiles. `tokens` and `kinds` give the first token and the kind of each
    occurrence of a term in `bags`.
    """
    in_catalogue = has_values(profiles).take(bags.columns)
    is_common = bags.weights.take(bags.columns) < _COMMON_WEIGHT
    is_familiar = np.zeros(len(words.of_token), bool)
    is_familiar[tokens[(in_catalogue | is_common) & (kinds == WORD)]] = True
    familiar = ~words.marked(words.of_token[~is_familiar])
    pairs = np.flatnonzero(in_catalogue & (kinds == PAIR))
    # Capitals mean nothing in `Local File Inclusion`, whose pairs of words the catalogue uses.
    plain = words.marked(words.of_token[tokens[pairs]]) | words.marked(words.of_token[tokens[pairs] + 1])
    plain |= (
        words.have(_NEVER_A_NAME)
        | words.preceding(words.have(Cue.CODE))
        | words.following(words.have(Cue.CODE))
    )

    opens_plainly = words.starts_sentence & familiar & ~words.following(words.capitalised | words.is_version)
    name = words.capitalised & ~(plain | opens_plainly | (words.is_acronym & familiar))
    in_flaw_name = words.have(Cue.ENDS_FLAW)
    for _ in range(_FLAW_NAME_WORDS):
        in_flaw_name = words.following(in_flaw_name) & name & familiar
        name &= ~in_flaw_name
    name |= words.have(Cue.PLATFORM) & ~words.is_code
    # A name in lower case, such as `curl`, is a rare word in a place where names stand.
    rare = ~(plain | familiar | words.is_code)
    name |= rare & (words.preceding(words.have(Cue.LOCATES)) | words.following(name | words.is_version))
    name |= (rare | words.have(Cue.PRODUCT)) & words.preceding(name | words.is_version)
    return name
