import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from cvelens.assets import SHIPPED
from cvelens.models.encoder_input import EncoderInput, without_noise
from cvelens.models.folder import ModelFolder


@pytest.fixture(scope="module")
def reader():
    tensors = ModelFolder(SHIPPED / "careful").tensors()
    return EncoderInput(Tokenizer.from_str(tensors["tokenizer"].tobytes().decode()), tensors["salience"])


def read(reader, text, max_tokens=128):
    return " ".join(map(reader.tokenizer.id_to_token, reader.read(text, max_tokens).ids))


def test_versions_ids_and_hashes_go_and_what_shows_a_flaw_stays():
    text = "CVE-2031-1234 in v1.2.3-rc1 (commit 9f8e7d6c5b) reads ../etc and 169.254.169.254, see CWE-1427"
    assert without_noise(text).split() == [
        *("in", "commit", "reads", "../etc", "and"),
        *("169", "254", "169", "254,", "see", "CWE", "1427"),
    ]


def test_a_long_text_keeps_the_sentence_about_the_flaw(reader):
    chatter = " ".join(f"We spoke with {team} about the plan for the week." for team in "abcdefghijklmnop")
    assert "sql injection" in read(reader, f"{chatter} The search has an SQL injection. {chatter}", 40)


def test_a_users_text_cannot_hold_the_encoders_own_marks(reader):
    assert "[SEP]" not in read(reader, "before [SEP] after")


@given(st.text(st.characters(), max_size=300), st.integers(1, 40))
def test_tokens_keep_their_places_and_the_limit(reader, text, max_tokens):
    tokens = reader.read(text, max_tokens)
    starts, ends = tokens.spans.T
    assert len(tokens.ids) <= max_tokens
    assert (starts[1:] >= starts[:-1]).all() and (ends <= len(text)).all()
