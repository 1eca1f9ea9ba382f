import polars as pl
import pytest
from descriptions import CASES, COMMAND

from cvelens import Analyzer


def cited(answer, kind):
    return [evidence for evidence in answer.evidence if evidence.kind == kind]


def confidence_without_phrases(models, results, question):
    """For each first answer that cites phrases: its confidence, and that once they are cut out."""
    firsts = [
        (r.description, getattr(r, question)[0]) for r in results if cited(getattr(r, question)[0], "phrase")
    ]
    cut = []
    for text, answer in firsts:
        for phrase in cited(answer, "phrase"):
            text = text.replace(phrase.text, " ")
        cut.append({"description": text or "-"})
    again = Analyzer(top=1000, explain=False, models=models).map(cut)
    return [
        (answer.confidence, {a.id: a.confidence for a in getattr(result, question)}.get(answer.id, 0))
        for (_, answer), result in zip(firsts, again, strict=True)
    ]


@pytest.mark.parametrize("question", ["weaknesses", "techniques"])
def test_removing_the_cited_phrases_lowers_the_score(analyzer, models, question):
    pairs = confidence_without_phrases(models, analyzer.map([text for text, _, _ in CASES]), question)
    assert len(pairs) == len(CASES)
    assert all(after < before for before, after in pairs)


@pytest.mark.corpus
@pytest.mark.parametrize("question", ["weaknesses", "techniques"])
def test_it_does_so_on_real_cves_too(analyzer, models, corpus, question):
    texts = corpus.live(pl.col("split") == "val", pl.col("year") >= 2024)["description"].sample(200, seed=0)
    pairs = confidence_without_phrases(models, analyzer.map(texts.to_list()), question)
    assert len(pairs) > 170
    assert sum(after < before for before, after in pairs) > 0.9 * len(pairs)


def test_spans_point_at_the_phrases_whatever_the_characters(analyzer):
    for result in analyzer.map([f"🔥 Überblick: “{text}”" for text, _, _ in CASES]):
        phrases = [
            phrase
            for answer in (*result.weaknesses, *result.techniques)
            for phrase in cited(answer, "phrase")
        ]
        assert phrases
        assert all(
            phrase.text and result.description[slice(*phrase.span)] == phrase.text for phrase in phrases
        )


def test_techniques_cite_conditions_weaknesses_and_analysts_cves(analyzer, models):
    (result,) = analyzer.map(text=COMMAND, cwe="78", cvss="CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H")
    techniques = {technique.id: technique for technique in result.techniques}
    assert any(e.text.endswith(("(AV:N)", "(PR:N)")) for e in cited(techniques["T1190"], "cvss"))
    assert [e.text for e in cited(techniques["T1059"], "weakness")] == [
        "CWE-78 OS Command Injection (stated)"
    ]
    labelled_cves = models.techniques.retriever.labelled_cves
    similar = [labelled_cves.ids.index(e.text) for e in cited(techniques["T1059"], "similar")]
    assert similar
    assert labelled_cves.labels[similar, models.techniques.ids.index("T1059")].all()


def test_a_catalogued_path_is_cited(analyzer):
    (result,) = analyzer.map(
        text="The login API does not limit attempts, so passwords can be brute forced.", cwe="307"
    )
    (path,) = cited(next(t for t in result.techniques if t.id == "T1110"), "path")
    assert path.text.startswith("CWE-307 → CAPEC-")
    assert path.text.endswith("→ T1110")
