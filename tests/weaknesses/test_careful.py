"""The default engine on what people type. None of these texts is in training or in the `typed` benchmark."""

import json
import random
import subprocess
import sys

import pytest

from cvelens import Analyzer
from cvelens.domain.decision import Action, Decision
from cvelens.domain.report import NOT_A_DESCRIPTION, ONLY_A_DENIAL
from cvelens.domain.vulnerability import Vulnerability
from cvelens.evaluation.typed import sure_weaknesses
from cvelens.models.batch import Batch
from cvelens.store import Store

PLAIN = "SQL injection in Larkfield CRM 4.2 allows remote attackers to run SQL via the id parameter."
TWO_FLAWS = (
    "Larkfield CRM 4.2 has a stored XSS in the notes field and a path traversal in the export endpoint."
)
CORRECTIONS = [
    ("This is not cross-site scripting. The sort parameter is concatenated into an SQL query.", 79, 89),
    ("Larkfield 4.2 is not vulnerable to SQL injection, but it allows server-side request forgery.", 89, 918),
    ("The crash is a NULL pointer dereference rather than a use-after-free.", 416, 476),
    (
        "While the merge routine guards against prototype pollution, labels go to innerHTML as typed.",
        1321,
        79,
    ),
    ("We ruled out path traversal. The real problem is an open redirect in the next parameter.", 22, 601),
]
DENIALS = [
    "Larkfield CRM 4.2 is not vulnerable to SQL injection.",
    "The XXE finding is a false positive.",
    "We found no evidence of a heap buffer overflow in the decoder.",
]
TYPED = [
    ("IDOR in /api/v2/payslips", 639),
    ("uaf in the tab close handler", 416),
    ("zip slip when importing themes", 22),
    ("orders: bind the sort column with a prepared statement", 89),
    ("xml: turn off external entities in the feed parser", 611),
    ("Prompt injection in the mail assistant of Larkfield 4.2 lets attackers run arbitrary code.", 1427),
]


@pytest.fixture(scope="module")
def fast(models):
    return Analyzer(models=models, cwe_engine="fast")


@pytest.mark.parametrize(("text", "denied", "meant"), CORRECTIONS)
def test_the_flaw_that_is_meant_wins_over_the_one_ruled_out(analyzer, fast, text, denied, meant):
    assert sure_weaknesses(analyzer.map(text)[0]) == [f"CWE-{meant}"]
    assert f"CWE-{denied}" not in sure_weaknesses(fast.map(text)[0])


@pytest.mark.parametrize("engine", ["careful", "fast"])
@pytest.mark.parametrize("text", DENIALS)
def test_a_bare_denial_is_sure_of_nothing(models, engine, text):
    [result] = Analyzer(models=models, cwe_engine=engine).map(text)
    assert (result.status, result.technique_verdict, result.reason) == ("unsure", "unsure", ONLY_A_DENIAL)


@pytest.mark.parametrize(
    ("text", "denied"),
    [
        ("Not session fixation. The server fails to verify who the user is.", 384),
        ("CSRF? No, it has a token.", 352),
    ],
)
def test_fast_is_not_sure_of_a_flaw_that_is_denied_in_passing(fast, text, denied):
    assert f"CWE-{denied}" not in sure_weaknesses(fast.map(text)[0])


@pytest.mark.parametrize("engine", ["careful", "fast"])
@pytest.mark.parametrize(
    "text",
    [
        "An audit confirmed the absence of SQL injection vulnerabilities in Larkfield 5.1.",
        "The reported CSRF vulnerability in Larkfield 2.2 is nonexistent.",
        "Larkfield 9.1 withstands SQL injection on every parameter we fuzzed.",
        "The integer overflow warning is noise: the operands are bounded by 255.",
        "Contrary to the report, the firmware has zero hard-coded credentials.",
    ],
)
def test_a_denial_without_a_negative_word_is_not_sure(models, engine, text):
    assert sure_weaknesses(Analyzer(models=models, cwe_engine=engine).map(text)[0]) == []


@pytest.mark.parametrize(
    ("text", "cwe"),
    [
        ("XXE was demonstrated against the SAML parser.", "CWE-611"),
        ("The SQL injection is blind and time-based, in the sort parameter.", "CWE-89"),
        ("The absence of CSRF protection lets any site change the user's email.", "CWE-352"),
    ],
)
def test_a_confirmation_is_no_denial(analyzer, text, cwe):
    assert sure_weaknesses(analyzer.map(text)[0]) == [cwe]


def test_a_missing_safeguard_is_a_flaw(analyzer):
    assert sure_weaknesses(analyzer.map("The transfer form is not protected against CSRF.")[0]) == ["CWE-352"]


@pytest.mark.parametrize(("text", "cwe"), TYPED)
def test_titles_jargon_and_commits_are_answered(analyzer, text, cwe):
    [result] = analyzer.map(text)
    assert (result.weaknesses[0].id, result.weakness_verdict) == (f"CWE-{cwe}", "sure")
    assert result.techniques[0].confidence > 0.1


@pytest.mark.parametrize(
    "text", ["Use dependency injection in the billing module", "fix CSS overflow in the menu"]
)
def test_a_harmless_use_of_a_flaws_word_is_not_sure(analyzer, text):
    assert analyzer.map(text)[0].weakness_verdict == "unsure"


@pytest.mark.parametrize("text", ["Add pagination to the orders list", "How do I prevent XSS in React?"])
def test_text_that_is_plainly_no_description_says_so(analyzer, text):
    [result] = analyzer.map(text)
    assert (result.status, result.reason) == ("unsure", NOT_A_DESCRIPTION)


def test_a_long_log_is_no_description(analyzer):
    log = "\n".join(
        f"Collecting lark{n}>=1.{n} (from larkfield)\n  Using cached lark{n}.whl" for n in range(60)
    )
    assert analyzer.map(text=log)[0].reason == NOT_A_DESCRIPTION


def test_each_flaw_has_its_answer_passage_and_verdict_whatever_top_says(models):
    [result] = Analyzer(models=models, top=1).map(TWO_FLAWS)
    flaws = {flaw.id: flaw for flaw in result.flaws}
    assert (set(flaws), result.weakness_verdict) == ({"CWE-79", "CWE-22"}, "sure")
    assert flaws["CWE-22"].passage.text == "a path traversal in the export endpoint."
    assert flaws["CWE-79"].passage.text.endswith("a stored XSS in the notes field")
    assert all(TWO_FLAWS[slice(*flaw.passage.span)] == flaw.passage.text for flaw in flaws.values())


def test_each_flaw_is_written_into_the_cve_record(cli):
    record = json.loads(cli("map", "--text", TWO_FLAWS, "-f", "cve").stdout)
    assert {"CWE-79", "CWE-22"} == {
        description["cweId"] for problem in record["problemTypes"] for description in problem["descriptions"]
    }


def test_a_flaw_that_an_analyst_rejected_is_not_listed(models):
    analyzer = Analyzer(models=models, store=Store())
    analyzer.decide(Decision(id="ACME-1", description=TWO_FLAWS, action=Action.REJECT, answer="CWE-79"))
    [result] = analyzer.map({"id": "ACME-1", "description": TWO_FLAWS})
    assert sure_weaknesses(result) == ["CWE-22"]


def test_a_flaw_with_its_consequence_is_one_flaw(analyzer):
    [result] = analyzer.map(
        "An integer overflow in the Larkfield 4.2 decoder leads to an out-of-bounds write."
    )
    assert (result.weaknesses[0].id, result.flaws) == ("CWE-190", [])


def test_evidence_is_never_taken_from_a_denial(analyzer):
    text, *_ = CORRECTIONS[0]
    [result] = analyzer.map(text)
    quotes = [cited.text for answer in (*result.weaknesses, *result.techniques) for cited in answer.evidence]
    assert "SQL query" in result.weaknesses[0].evidence[0].text
    assert not any("scripting" in quote for quote in quotes if quote in text)


def test_only_a_plain_description_of_which_the_word_model_is_sure_is_spared_the_encoder(models):
    texts = [
        PLAIN,
        "",
        f"{PLAIN} It is not vulnerable to XSS.",
        f"{PLAIN} There is also an XXE.",
        "SQL injection",
    ]
    assert models.careful.needs_encoder(Batch.of_texts(texts)).tolist() == [False, False, True, True, True]


def test_a_stated_weakness_spares_the_encoder_unless_it_is_too_broad_or_denied(models):
    rows = [("Login flaw", "CWE-89"), ("Login flaw", "CWE-20"), ("It is not an SQL injection.", "CWE-89")]
    batch = Batch([Vulnerability("", text, (cwe,)) for text, cwe in rows])
    assert models.careful.needs_encoder(batch).tolist() == [False, True, True]


def test_a_text_that_the_word_model_answers_alone_loads_no_encoder():
    code = f"import sys, cvelens; cvelens.Analyzer().map({PLAIN!r}); print(sorted(sys.modules))"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "'numpy'" in modules and "onnxruntime" not in modules and "'torch'" not in modules


def test_the_encoder_starts_no_telemetry(cli, tmp_path, monkeypatch):
    """With telemetry on, onnxruntime writes a device id under the user's home."""
    (home := tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(home))
    for name in ("XDG_CACHE_HOME", "ORT_DISABLE_TELEMETRY", "CI", "GITHUB_ACTIONS"):
        monkeypatch.delenv(name, raising=False)
    assert "Flaw 2" in cli("map", "--text", TWO_FLAWS).stdout
    assert list(home.iterdir()) == []


def test_a_text_gets_the_same_result_alone_and_in_any_batch(analyzer):
    texts = [PLAIN, TWO_FLAWS, *DENIALS, *(text for text, *_ in (*CORRECTIONS, *TYPED))]
    rows = [{"id": f"ACME-{number}", "description": text} for number, text in enumerate(texts)]
    alone = {row["id"]: analyzer.map(row)[0] for row in rows}
    random.Random(0).shuffle(rows)
    assert {result.id: result for result in analyzer.map(rows)} == alone


@pytest.mark.parametrize("text", ["\u200b", "1.2.3", "漏洞 " * 500, "not XSS, " * 5000, "a and " * 20_000])
def test_odd_text_is_unsure(analyzer, text):
    assert analyzer.map(text=text)[0].weakness_verdict != "sure"
