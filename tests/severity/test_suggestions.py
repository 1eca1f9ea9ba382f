"""Suggested vectors, from the shipped models."""

import numpy as np
import polars as pl
import pytest
from outputs import SQL
from project import ROOT

from cvelens import Analyzer
from cvelens.domain.cvss import CONDITIONS, parse_cvss
from cvelens.domain.report import NOT_A_DESCRIPTION, ONLY_A_DENIAL
from cvelens.domain.vulnerability import Severity, Vulnerability
from cvelens.models.batch import Batch
from cvelens.severity.vectors import Candidates

TYPICAL = {
    "An unauthenticated remote attacker can run arbitrary code by sending a serialized object.": (
        "AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"
    ),
    "Reflected XSS in the search page": "AV:N/AC:L/PR:N/UI:R/S:C/C:L/I:L/A:N",
    "A use-after-free in the Linux kernel's packet filter lets a local user become root.": (
        "AV:L/AC:L/PR:L/UI:N/S:U/C:H/I:H/A:H"
    ),
    "Heap buffer overflow when opening a crafted PDF file leads to code execution": (
        "AV:L/AC:L/PR:N/UI:R/S:U/C:H/I:H/A:H"
    ),
    "NULL pointer dereference in the packet parser lets a remote attacker crash the daemon.": (
        "AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:H"
    ),
}
HIGH = "CVSS:3.1/AV:N/AC:L/PR:L/UI:N/S:U/C:H/I:H/A:H"


@pytest.fixture(scope="module", params=["fast", "careful"])
def severity(request, models):
    return Analyzer(models=models, only="cvss", cwe_engine=request.param, store=False)


def test_typical_flaws_get_their_usual_vectors(severity):
    for result, vector in zip(severity.map(list(TYPICAL)), TYPICAL.values(), strict=True):
        suggested = result.suggested_cvss
        assert (suggested.vector, result.cvss) == (f"CVSS:3.1/{vector}", None)
        assert suggested.score == parse_cvss(vector).score
        assert suggested.severity is Severity.of_score(suggested.score)
        assert list(suggested.confidence) == ["AV", "AC", "PR", "UI", "S", "C", "I", "A"]
        assert all(0.3 < confidence < 1 for confidence in suggested.confidence.values())
        assert result.weaknesses == result.techniques == ()


def test_a_text_gets_the_same_suggestion_in_any_batch(severity):
    texts = [*TYPICAL, SQL]
    alone = [severity.map(text)[0].suggested_cvss for text in texts]
    assert [result.suggested_cvss for result in severity.map(texts)] == alone


@pytest.mark.parametrize("stated", [HIGH, "AV:N/AC:L/Au:N/C:P/I:P/A:P"])
def test_a_stated_vector_is_never_replaced(severity, stated):
    (result,) = severity.map({"description": SQL, "cvss": stated})
    assert (result.cvss, result.suggested_cvss, result.status) == (stated, None, "mapped")


def test_nothing_is_suggested_without_a_described_flaw(severity):
    report = severity.map(
        "The lemon cake recipe is on the wiki.",
        "The application is not vulnerable to SQL injection.",
        {"id": "ACME-1", "cwe": "CWE-89"},
        {"id": "ACME-2", "description": f"** REJECT ** {SQL}"},
    )
    assert [result.suggested_cvss for result in report] == [None] * 4
    assert [result.status for result in report] == ["unsure", "unsure", "unresolved", "rejected"]
    assert {result.reason for result in report.results[:2]} <= {NOT_A_DESCRIPTION, ONLY_A_DENIAL}


def test_a_denied_impact_does_not_count(severity):
    (result,) = severity.map(
        "This is not remote code execution. A malformed packet only crashes the service."
    )
    assert result.suggested_cvss.vector.endswith("/C:N/I:N/A:H")


def test_the_one_vector_that_a_description_quotes_is_suggested(severity):
    odd = "AV:P/AC:H/PR:H/UI:R/S:C/C:N/I:L/A:H"
    one, two = severity.map(f"{SQL} CVSS Vector: (CVSS:3.0/{odd}).", f"{SQL} Either {odd} or {HIGH}.")
    assert (one.suggested_cvss.vector, one.cvss) == (f"CVSS:3.1/{odd}", None)
    assert two.suggested_cvss.vector.startswith("CVSS:3.1/AV:N/")


def test_only_the_questions_that_were_asked_are_answered(models):
    for only, expected in ((None, True), ("cwe", False), ("attack", False)):
        analyzer = Analyzer(models=models, only=only, cwe_engine="fast", store=False)
        assert bool(analyzer.map(SQL)[0].suggested_cvss) is expected
        assert (
            "suggested_cvss" in analyzer.map_table(pl.DataFrame({"description": [SQL]}), flat=True).columns
        ) is expected


def test_beside_other_questions_a_severity_maps_nothing_and_trips_no_gate(models):
    analyzer = Analyzer(models=models, cwe_engine="fast", store=False)
    outcome = analyzer.run(next(iter(TYPICAL)), fail_on="critical", allow_incomplete="all")
    (result,) = outcome.report
    assert (result.suggested_cvss.severity, result.cvss_verdict, outcome.exit_code) == ("critical", None, 0)


def test_a_model_folder_without_a_severity_model_uses_the_wheels(models):
    released = Analyzer(models=ROOT / "tests/released/0.2.0/models", only="cvss", cwe_engine="fast")
    shipped = Analyzer(models=models, only="cvss", cwe_engine="fast")
    text = "In acme, a crafted quote alters the database query."
    assert released.map(text)[0].suggested_cvss == shipped.map(text)[0].suggested_cvss is not None


def test_conditions_are_probabilities_in_the_order_that_techniques_read(models):
    (conditions,) = models.severity.conditions(Batch([Vulnerability("", list(TYPICAL)[3])]))
    likely = {name for name, probability in zip(CONDITIONS, conditions, strict=True) if probability > 0.5}
    assert likely == {"AV:L", "PR:N", "UI:R", "C:H", "I:H", "A:H"}


def test_the_choice_is_a_whole_vector_that_agrees_with_the_rest():
    outlier = "CVSS:3.1/AV:P/AC:H/PR:H/UI:R/S:U/C:L/I:N/A:N"
    vectors = [outlier, HIGH, HIGH.replace("AV:N", "AV:L")]
    candidates = Candidates({vector: parse_cvss(vector).score for vector in vectors})
    choice = candidates.choose(np.array([[0.4, 0.38, 0.22], [0.9, 0.05, 0.05]], np.float32))
    assert choice.columns.tolist() == [1, 0]
    assert choice.of_rating == pytest.approx([0.6, 0.9], abs=0.002)
    assert choice.of_metrics[0] == pytest.approx([0.38, 0.6, 0.6, 0.6, 1, 0.6, 0.6, 0.6], abs=0.002)
