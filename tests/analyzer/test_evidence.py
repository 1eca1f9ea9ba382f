from statistics import mean

import polars as pl
import pytest
from descriptions import CASES, COMMAND

from cvelens import Analyzer


def cited(answer, kind):
    return [evidence for evidence in answer.evidence if evidence.kind == kind]


def quoted_first_answers(results, question):
    """The description, first answer and quote of each result whose first answer has a quote."""
    firsts = [(result.description, getattr(result, question)[0]) for result in results]
    return [(text, answer, quote.text) for text, answer in firsts for quote in cited(answer, "phrase")]


def share_stated_by_the_quote(analyzer, quoted):
    """Of these weaknesses, the share that is among the answers for its quote alone."""
    again = analyzer.map([{"description": quote} for _, _, quote in quoted])
    pairs = zip(quoted, again, strict=True)
    return mean(answer.id in [w.id for w in result.weaknesses] for (_, answer, _), result in pairs)


def share_resting_on_the_quote(models, quoted):
    """Of these techniques, the share whose confidence falls once the quote is cut out."""
    cut = [{"description": text.replace(quote, " ")} for text, _, quote in quoted]
    again = Analyzer(top=1000, explain=False, models=models).map(cut)
    return mean(
        {t.id: t.confidence for t in result.techniques}.get(answer.id, 0) < answer.confidence
        for (_, answer, _), result in zip(quoted, again, strict=True)
    )


def test_the_quotes_carry_the_answers(analyzer, models):
    results = analyzer.map([text for text, _, _ in CASES])
    weaknesses, techniques = (quoted_first_answers(results, q) for q in ("weaknesses", "techniques"))
    assert len(weaknesses) == len(CASES)
    assert share_stated_by_the_quote(analyzer, weaknesses) == 1
    assert len(techniques) >= len(CASES) - 1
    # The first technique is the way in, which the rest of a text may show as well.
    assert share_resting_on_the_quote(models, techniques) > 0.8


@pytest.mark.corpus
def test_they_do_so_on_real_cves_too(analyzer, models, corpus):
    texts = corpus.live(pl.col("split") == "val", pl.col("year") >= 2024)["description"].sample(200, seed=0)
    results = analyzer.map(texts.to_list())
    sure = [result for result in results if result.weakness_verdict == "sure"]
    weaknesses, techniques = (
        quoted_first_answers(sure, "weaknesses"),
        quoted_first_answers(results, "techniques"),
    )
    assert len(weaknesses) > 0.95 * len(sure)
    assert share_stated_by_the_quote(analyzer, weaknesses) > 0.9
    assert len(techniques) > 150
    assert share_resting_on_the_quote(models, techniques) > 0.75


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
