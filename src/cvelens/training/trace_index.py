"""From MITRE's prose to the term weights and vectors that TRACE retrieves with."""

import numpy as np
from scipy.sparse import csr_array

from cvelens.knowledge import Kind, Knowledge
from cvelens.models.folder import pack_bytes, unpack_bytes
from cvelens.models.sparse import as_scipy
from cvelens.techniques.trace.index import Index
from cvelens.techniques.trace.reading import Reader, technique_text
from cvelens.text.profiles import match, profiles
from cvelens.text.tokens import TERM_REACH, tokenize
from cvelens.text.vocabulary import Vocabulary
from cvelens.training.terms import fit_vocabulary
from cvelens.weaknesses.lexicon import definitions

_TERMS, _PROFILE_TERMS = 200_000, 200
# A term in more than this share of the techniques counts as a stop word.
_COMMONEST = 0.25


def build_index(knowledge: Knowledge, reader: Reader) -> Index:
    members = sorted(knowledge.ids(Kind.TECHNIQUE) + knowledge.ids(Kind.SUBTECHNIQUE))
    texts = [technique_text(knowledge, member) for member in members]
    vocabulary = _words_and_stems(texts)
    names = vocabulary.read([knowledge[member].name for member in members]).matrix
    entries = csr_array(vocabulary.read(texts).matrix + 0.3 * names)
    table = as_scipy(profiles(entries, _PROFILE_TERMS, int(_COMMONEST * len(members))))
    weaknesses = knowledge.ids(Kind.WEAKNESS, retired=True)
    matches = match(definitions(vocabulary, knowledge, weaknesses), table)
    return Index(
        members,
        vocabulary,
        table,
        weaknesses,
        unpack_bytes("", pack_bytes("", matches)),  # Rounded as users will load it.
        reader.phrases(texts),
        reader.context([text for member, text in zip(members, texts, strict=True) if "." not in member]),
    )


def _words_and_stems(texts: list[str]) -> Vocabulary:
    """The paper matches single tokens. Pairs, being rare, would crowd them out of the profiles."""
    every = fit_vocabulary(texts, np.ones(len(texts)), _TERMS)
    single = np.isin(every.keys, tokenize(texts).terms[:, np.equal(TERM_REACH, 0)])
    return Vocabulary(every.keys[single], every.weights[single])
