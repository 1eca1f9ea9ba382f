import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cvelens.domain.vulnerability import Vulnerability
from cvelens.models.batch import Batch
from cvelens.text import cues
from cvelens.text.tokens import tokenize


def explain(models, texts, *cwes):
    """For each text and CWE in turn, the evidence that the word model gives."""
    engine = models.weaknesses
    chosen = np.tile([engine.columns[f"CWE-{cwe}"] for cwe in cwes], (len(texts), 1))
    return engine.explain(Batch([Vulnerability("", text) for text in texts]), chosen)


def quotes(models, text, *cwes):
    return [cited[0].text if cited else None for cited in explain(models, [text], *cwes)]


@pytest.mark.parametrize(
    ("text", "cwe", "quote"),
    [
        ("XSS", 79, "XSS"),
        ("Stored XSS in Orbit Guest Book 3.2", 79, "Stored XSS"),
        ("Orbit Desk 1.2 - Local File Inclusion", 98, "Local File Inclusion"),
        ("Prototype pollution in deepmergely before 2.0.1", 1321, "Prototype pollution"),
        (
            "Orbit Mail 9.1.x through 9.4.2 does not verify the server certificate, which allows spoofing.",
            295,
            "does not verify the server certificate",
        ),
        (
            "A flaw classified as critical was found in Orbit Shop 1.0. The manipulation of the argument sku "
            "leads to sql injection. The exploit has been disclosed to the public and may be used.",
            89,
            "manipulation of the argument sku leads to sql injection",
        ),
        (
            "In the Linux kernel, the following vulnerability has been resolved:\n\n"
            "net: orbit: fix use-after-free on remove\n\nCancel the timer first.",
            416,
            "fix use-after-free on remove",
        ),
        (
            "Cross-Site Request Forgery (CSRF) vulnerability in Orbit Slider.This issue affects 1.0 to 1.4.",
            352,
            "Cross-Site Request Forgery (CSRF) vulnerability",
        ),
        (
            "### Details\nThe `show()` helper passes user input to `eval()`:\n\n```js\nx = eval(t);\n```\n",
            94,
            "`show()` helper passes user input to `eval()`",
        ),
        (
            "🔥 Überblick: “A NULL pointer dereference in the décodeur.”",
            476,
            "NULL pointer dereference in the décodeur",
        ),
    ],
)
def test_the_quote_is_the_clause_that_states_the_flaw(models, text, cwe, quote):
    ((evidence,),) = explain(models, [text], cwe)
    assert evidence.text == text[slice(*evidence.span)] == quote


def test_each_of_two_flaws_gets_its_own_clause(models):
    text = "The search box has a SQL injection. Separately, the avatar loader is open to path traversal."
    injection, traversal = quotes(models, text, 89, 22)
    assert injection.endswith("SQL injection")
    assert traversal.endswith("avatar loader is open to path traversal")


def test_an_entry_that_only_resembles_the_flaw_gets_no_quote(models):
    assert quotes(models, "SQL injection in the login form", 89, 90, 416)[1:] == [None, None]


@pytest.mark.parametrize(
    "text",
    [
        "Windows Orbit Driver Elevation of Privilege Vulnerability",
        "In the Linux kernel, the following vulnerability has been resolved:",
        "The exploit has been disclosed to the public. This issue affects Orbit: from n/a through 2.1.",
    ],
)
def test_a_text_that_states_no_flaw_gives_no_quote(models, text):
    assert quotes(models, text, 416, 476, 862, 79) == [None] * 4


def test_no_quote_reaches_across_a_blanked_passage(models):
    (quote,) = quotes(models, f"The form shows {' ' * 12} stored XSS in comments", 79)
    assert quote == "stored XSS in comments"


def test_techniques_cite_no_product_or_version(analyzer):
    (result,) = analyzer.map(
        "Heap overflow in Orbit Reader before 12.0.4 allowed a remote attacker to execute arbitrary code via "
        "a crafted page. (Orbit security severity: High)"
    )
    cited = [e.text for technique in result.techniques for e in technique.evidence if e.kind == "phrase"]
    assert cited
    assert not [text for text in cited if "Orbit" in text or "12" in text or "severity" in text]


PIECES = re.findall(
    r"\S+", "SQL injection XSS (XSS) in the Orbit curl 1.2.3 which not e.g. ../ ( ) “ ' ` . , : - é A"
)
texts = st.lists(st.sampled_from([*PIECES, *"   \n\0", "\n\n", " " * 6]), max_size=60)


@given(st.lists(texts.map(" ".join) | texts.map("".join), max_size=5))
def test_quotes_are_exact_and_short_and_the_same_in_any_batch(models, batch):
    together = explain(models, batch, 89) if batch else []
    assert together == [explain(models, [text], 89)[0] for text in batch]
    for text, cited in zip(batch, together, strict=True):
        for evidence in cited:
            assert text[slice(*evidence.span)] == evidence.text
            assert 0 < len(evidence.text.split()) <= 25
            assert "    " not in evidence.text
            assert "1.2.3" not in evidence.text


def test_no_listed_word_is_lost_to_another_with_the_same_hash():
    for cue, listed in cues._LISTS.items():
        tokens = tokenize(listed.split())
        of_words, of_pairs = cues.cues_of(tokens)
        assert ((of_words | of_pairs)[tokens.bounds[:-1]] & cue == cue).all()
