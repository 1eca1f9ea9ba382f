import pytest
from hypothesis import given
from hypothesis import strategies as st

from cvelens.text.negation import blanked, negated_clauses
from cvelens.text.tokens import tokenize


def clauses_of(text):
    return negated_clauses([text], tokenize([text])).get(0, [])


def denials_in(text):
    return [text[slice(*clause.span)].strip(" ,;.") for clause in clauses_of(text) if clause.denies]


@pytest.mark.parametrize(
    ("text", "denial"),
    [
        ("Acme 2.1 is not vulnerable to SQL injection.", "Acme 2.1 is not vulnerable to SQL injection"),
        ("This isn\u2019t XSS; the name reaches a shell.", "This isn\u2019t XSS"),
        ("It is a race rather than a use-after-free.", "rather than a use-after-free"),
        ("We ruled out SSRF, but the path can hold dots.", "We ruled out SSRF"),
        ("THE XXE FINDING IS A FALSE POSITIVE", "THE XXE FINDING IS A FALSE POSITIVE"),
        ("We found no XSS, SSRF or XXE. Tokens never expire.", "We found no XSS, SSRF or XXE"),
    ],
)
def test_a_denial_is_found_without_the_rest(text, denial):
    assert denials_in(text) == [denial]


@pytest.mark.parametrize(
    "text",
    [
        "The form does not escape the name, which leads to XSS.",
        "The form is not protected against CSRF.",
        "There is no CSRF token on the form.",
        "The plugin does not have CSRF in its AJAX actions.",
        "SQL injection cannot be ruled out.",
        "The patch does not prevent path traversal.",
        "No login is needed for the SQL injection.",
        "It uses HTTP instead of HTTPS.",
        "It is not only XSS but also SSRF.",
    ],
)
def test_a_missing_safeguard_is_no_denial(text):
    assert denials_in(text) == []


WORDS = st.sampled_from(
    ["not", "no", "isn't", "XSS", "vulnerable to", "ruled out", "check", "but or", *",;.(é\n"]
)


@given(st.lists(st.lists(WORDS, max_size=30).map(" ".join), max_size=5))
def test_a_text_has_the_same_ordered_clauses_in_any_batch(texts):
    together = negated_clauses(texts, tokenize(texts))
    for row, text in enumerate(texts):
        assert together.get(row, []) == clauses_of(text)
        spans = [clause.span for clause in clauses_of(text)]
        assert all(0 <= start < end <= len(text) for start, end in spans)
        assert len(blanked(text, spans)) == len(text)
