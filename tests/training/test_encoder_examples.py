import re

import msgspec
import polars as pl
import pytest
import tiny_data

from cvelens.evaluation.typed import CASES, Case
from cvelens.training.careful.example import Head, from_markup
from cvelens.training.careful.records import published
from cvelens.training.careful.written import Composer, Written
from cvelens.training.corpus import Corpus


def wording(text):
    return re.sub("[^a-z]", "", text.lower())


def passages(example, spans):
    return [example.text[slice(*span)] for span in spans]


def test_markup_gives_the_text_its_passages_and_its_shares():
    example = from_markup("639,862+79", "«-89|No SQLi.»¶«639|IDOR» and «79|XSS»")
    assert example.text == "No SQLi.\nIDOR and XSS"
    assert (passages(example, example.denials), passages(example, example.flaws)) == (
        ["No SQLi."],
        ["IDOR", "XSS"],
    )
    assert example.labels == {Head.ANY: {"CWE-639": 0.375, "CWE-862": 0.125, "CWE-79": pytest.approx(0.5)}}


def test_joined_texts_keep_their_passages():
    joined = from_markup("22", "Dots escape.").then(from_markup("none", "«-|No XSS.»"), " But ")
    assert (passages(joined, joined.denials), joined.flaws) == (["No XSS."], ())
    assert joined.labels == {Head.ANY: {"CWE-22": pytest.approx(1)}}


def test_written_and_composed_texts_are_well_formed(models):
    written = Written.load()
    for example in (*written.every_example, *Composer(written, [], models.knowledge, 0).compose(2000)):
        assert not re.search(r"[«»¶]", example.text)
        assert all(cwe in models.knowledge for shares in example.labels.values() for cwe in shares)
        assert all(0 <= start < end <= len(example.text) for start, end in (*example.denials, *example.flaws))


def test_no_typed_case_is_written_for_training():
    cases = msgspec.json.Decoder(Case).decode_lines(CASES.read_bytes())
    written = [*Written.load().every_example, *Written.load(held_out=True).every_example]
    assert len(cases) >= 200
    assert not {wording(case.text) for case in cases} & {wording(example.text) for example in written}


def test_no_held_out_or_later_text_is_learned(tmp_path, models):
    tiny_data.write_data(tmp_path)
    corpus = Corpus.load(tmp_path)
    held_out = corpus.cves.filter(split="val")["description"][0]
    rows = [
        ("CVE-2020-1000", "An early title", "train"),
        ("CVE-2020-1001", "A test title", "test"),
        ("CVE-2020-1002", held_out.upper(), "train"),
        ("CVE-2024-1000", "A later title", "train"),
        ("GHSA-aaaa-bbbb-cccc", "An undated title", "train"),
    ]
    texts = pl.DataFrame(rows, ["id", "text", "split"], orient="row")
    texts.with_columns(labeller=pl.lit("github"), kind=pl.lit("title"), cwe=["CWE-79"]).write_parquet(
        tmp_path / "texts.parquet"
    )
    learned = published(corpus, models.weaknesses, 2023).examples
    assert [example.text for example in learned] == ["An early title"]
