from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pyarrow
import pytest
from descriptions import CASES, COMMAND, KERNEL

from cvelens import Analyzer


def ids(answers):
    return [answer.id for answer in answers]


@pytest.mark.parametrize(("text", "cwe", "technique"), CASES)
def test_plain_cases(analyzer, text, cwe, technique):
    (result,) = analyzer.map(text)
    assert (result.status, result.weaknesses[0].id, result.weakness_verdict) == ("mapped", cwe, "sure")
    assert technique in ids(result.techniques[:2])
    # The one or two techniques that say how it is exploited lead, whatever their confidence.
    assert result.techniques[0].role == "exploitation"
    for answers, length in ((result.weaknesses, 3), (result.techniques[2:], 3)):
        confidences = [answer.confidence for answer in answers]
        assert len(answers) == length
        assert confidences == sorted(confidences, reverse=True)


def test_a_local_kernel_bug_gets_no_web_technique(analyzer):
    assert not {"T1190", "T1189"} & set(ids(analyzer.map(KERNEL)[0].techniques[:3]))


def test_roles_tactics_and_subtechniques(analyzer):
    techniques = {t.id: t for t in analyzer.map(COMMAND)[0].techniques}
    assert (techniques["T1190"].role, techniques["T1190"].tactics) == ("exploitation", ("Initial Access",))
    assert techniques["T1059"].role == "primary_impact"
    xss = analyzer.map("Stored cross-site scripting in the comment field lets users inject web scripts.")[0]
    (script,) = (t for t in xss.techniques if t.id == "T1059")
    assert ids(script.subtechniques) == ["T1059.007"]
    assert script.subtechniques[0].confidence <= script.confidence


@pytest.mark.parametrize(
    "text",
    [
        "Whisk three eggs with sugar, fold in the flour and bake for 25 minutes until golden.",
        "## Summary\n\n## Steps to reproduce\n1.\n2.\n\n## Impact\n\n## Affected versions\n",
        "xkq zzrt 8812 plmw qqa vvbn",
        "The quarterly review moves to Thursday because the large meeting room is being painted.",
        "This release adds dark mode, faster search and a redesigned settings page.",
        "Le chat dort sur le canapé pendant que la pluie tombe.",
        "该产品的说明文档",
        "?!",
        "asdf asdf",
        "TBD",
        "libfoo 1.2.3",
        "Tools for parsing JSON and YAML files.",
    ],
)
@pytest.mark.parametrize("engine", ["careful", "fast"])
def test_text_that_is_no_vulnerability_is_unsure(models, engine, text):
    (result,) = Analyzer(models=models, cwe_engine=engine, store=False).map(text)
    assert (result.status, result.techniques, result.suggested_cvss) == ("unsure", (), None)
    assert "English description" in result.reason
    assert all(weakness.confidence < 0.35 for weakness in result.weaknesses)


def test_any_of_description_cwe_and_cvss_may_be_missing(analyzer):
    (by_cwe,) = analyzer.map(cwe="CWE-78")
    assert [(w.id, w.source) for w in by_cwe.weaknesses] == [("CWE-78", "record")]
    assert "T1059" in ids(by_cwe.techniques[:2])
    (by_vector,) = analyzer.map(cvss="CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:H")
    assert (by_vector.weaknesses, set(ids(by_vector.techniques[:2]))) == ((), {"T1190", "T1499"})


def test_every_input_is_accounted_for(analyzer):
    rows = [
        {"id": "A"},
        {"id": "B", "description": "** REJECT ** SQL injection"},
        {"id": "C", "cwe": {}},
        COMMAND,
    ]
    report = analyzer.map(rows)
    assert [result.status for result in report] == ["unresolved", "rejected", "invalid", "mapped"]
    assert all(r.reason and not r.weaknesses and not r.techniques for r in report.results[:3])
    assert len(analyzer.map([])) == 0


@pytest.mark.parametrize(
    ("stated", "first", "kind"),
    [
        ("CWE-20", "CWE-20", "discouraged"),
        ("CWE-416", "CWE-416", "contradicted"),
        ("CWE-399", "CWE-78", "not_a_weakness"),
        ("CWE-99999", "CWE-78", "unknown"),
    ],
)
def test_a_doubtful_stated_cwe_is_kept_and_flagged_with_the_better_entry(analyzer, stated, first, kind):
    (result,) = analyzer.map(text=COMMAND, cwe=stated)
    assert (result.cwe, result.weaknesses[0].id) == ((stated,), first)
    assert result.weaknesses[0].source == ("record" if first == stated else "predicted")
    assert [(flag.kind, flag.cwe, flag.better.id) for flag in result.flags] == [(kind, stated, "CWE-78")]


def test_a_parent_of_the_prediction_is_no_contradiction(analyzer):
    assert analyzer.map(text=COMMAND, cwe="CWE-77")[0].flags == ()


def test_scope_removes_rivals_without_inflating_confidence(models):
    text = (
        "Improper input validation in the controller firmware may allow a user to cause a denial of service."
    )
    allowed, everything = (Analyzer(scope=s, top=50, models=models).map(text)[0] for s in ("allowed", "all"))
    assert (everything.weaknesses[0].id, everything.weakness_verdict) == ("CWE-20", "sure")
    assert (allowed.weakness_verdict, allowed.broader.id) == ("unsure", "CWE-20")
    assert {w.usage for w in allowed.weaknesses} <= {"Allowed", "Allowed-with-Review"}
    assert (
        allowed.weaknesses[0].confidence
        == {w.id: w.confidence for w in everything.weaknesses}[allowed.weaknesses[0].id]
    )


@pytest.mark.parametrize(("scope", "count"), [("all", 969), ("fine", 747), ("nvd", 130)])
def test_every_entry_in_scope_can_be_an_answer(models, scope, count):
    (result,) = Analyzer(scope=scope, top=2000, models=models).map(COMMAND)
    assert (len(set(ids(result.weaknesses))), len(set(ids(result.techniques)))) == (count, 222)


def test_curated_techniques_come_first_and_can_be_turned_off(analyzer, models):
    row = {"id": "CVE-2021-44228", "description": COMMAND}
    sources = [technique.source for technique in analyzer.map(row)[0].techniques]
    assert sources[0] == "curated"
    assert sources == sorted(sources)
    assert {t.source for t in Analyzer(curated=False, models=models).map(row)[0].techniques} == {"predicted"}
    assert {t.source for t in analyzer.map("CVE-2021-44228")[0].techniques} == {"curated"}


def test_nvd_labels_more_broadly_than_cnas(analyzer, models):
    text = "A stack-based buffer overflow in the web server of the router allows remote code execution."
    nvd = Analyzer(labeller="nvd", models=models)
    anyone, by_nvd = ({w.id: w.confidence for w in a.map(text)[0].weaknesses} for a in (analyzer, nvd))
    assert by_nvd["CWE-787"] > anyone["CWE-787"] + 0.2
    assert by_nvd.get("CWE-121", 0) < anyone["CWE-121"] - 0.2
    assert nvd.map("Bake the bread for forty minutes, then let it cool.")[0].status == "unsure"


def test_only_one_question(models):
    (cwe,), (attack,) = (Analyzer(only=only, models=models).map(COMMAND) for only in ("cwe", "attack"))
    assert (len(cwe.weaknesses), cwe.techniques, cwe.technique_verdict) == (3, (), None)
    assert (attack.weaknesses, len(attack.techniques), attack.weakness_verdict) == ((), 5, None)


def test_batches_and_threads_change_no_answer(analyzer):
    texts = [text for text, _, _ in CASES]
    with ThreadPoolExecutor(4) as pool:
        alone = [report[0] for report in pool.map(analyzer.map, texts)]
    together = analyzer.map(texts * 400)
    assert [result.id for result in together] == [f"input:{n}" for n in range(1, 2801)]
    for one, other in zip(alone * 400, together, strict=True):
        assert ids(one.weaknesses + one.techniques) == ids(other.weaknesses + other.techniques)
        assert one.weaknesses[0].confidence == pytest.approx(other.weaknesses[0].confidence, abs=0.0011)
        assert one.weaknesses[0].evidence == other.weaknesses[0].evidence


def test_the_table_call_takes_and_gives_arrow_and_agrees_with_map(analyzer):
    rows = [
        {"id": "A", "description": COMMAND, "cwe": None},
        {"id": "B", "description": None, "cwe": ["CWE-79"]},
        {"id": "C", "description": None, "cwe": None},
    ]
    table = pyarrow.table(analyzer.map_table(pyarrow.Table.from_pylist(rows)))
    for row, result in zip(table.to_pylist(), analyzer.map(rows), strict=True):
        assert (row["id"], row["status"], row["weakness_verdict"]) == (
            result.id,
            result.status,
            result.weakness_verdict,
        )
        assert [(t["id"], t["confidence"]) for t in row["techniques"]] == [
            (t.id, t.confidence) for t in result.techniques
        ]
        assert [(w["id"], w["source"]) for w in row["weaknesses"]] == [
            (w.id, w.source) for w in result.weaknesses
        ]
    assert (
        analyzer.map_table(pl.DataFrame(rows).clear()).schema == analyzer.map_table(pl.DataFrame(rows)).schema
    )
