import re

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cvelens.models.embeddings import embed
from cvelens.models.sparse import as_dense
from cvelens.text.profiles import match
from cvelens.text.tokens import tokenize

texts = st.lists(
    st.text("abXY 09.-é\n\0😀", max_size=30) | st.sampled_from(["SQL injection", "CWE-79"]), max_size=6
)


def terms(text):
    return tokenize([text]).terms.tolist()


def test_case_punctuation_and_version_numbers_do_not_matter():
    assert terms("Use-After-Free in 1.2.33") == terms("use after free, in 7")


def test_cwe_numbers_and_word_endings_do_matter():
    assert terms("CWE-79") != terms("CWE-89")
    assert terms("authenticated")[0][0] != terms("authentication")[0][0]
    assert terms("authenticated")[0][1] == terms("authentication")[0][1]


@given(texts)
def test_words_are_where_the_tokens_say(batch):
    tokens = tokenize(batch)
    for row, text in enumerate(batch):
        spans = zip(tokens.start[tokens.owner == row], tokens.end[tokens.owner == row], strict=True)
        words = [text[start - tokens.offsets[row] : end - tokens.offsets[row]] for start, end in spans]
        assert [w for w in words if not w.isdigit()] == re.findall("[0-9]*[a-zA-Z][a-zA-Z0-9]*", text)


@given(texts)
def test_a_text_reads_the_same_alone_or_in_a_batch(models, batch):
    vocabulary = models.weaknesses.vocabulary
    together = vocabulary.read(batch).terms
    for row, text in enumerate(batch):
        assert np.array_equal(as_dense(together[np.array([row])]), as_dense(vocabulary.read([text]).terms))


def test_match_is_the_sparse_product(models):
    bags = models.weaknesses.vocabulary.read(
        ["", "heap buffer overflow", "zzqqx", "open redirect in login", ""]
    )
    table = models.weaknesses.profiles
    assert np.allclose(match(bags.terms, table), embed(bags.terms, as_dense(table)), atol=1e-5)
