"""What trips a gate, on results whose answers do not depend on a model."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from outputs import SQL, Invent

from cvelens import CvelensError, Options, convert
from cvelens.defences.gate_parsing import parse_gate
from cvelens.domain.report import Answer, Settings, Source, Status, Verdict
from cvelens.domain.vulnerability import Finding, FindingState

FIXED = (Finding("old", state=FindingState.FIXED),)
UNSURE = {"status": Status.UNSURE, "weakness_verdict": Verdict.UNSURE, "technique_verdict": Verdict.UNSURE}
TODAYS = Settings(0.3)


@pytest.fixture(scope="module")
def invent(models):
    return Invent(models.knowledge)


@pytest.fixture(scope="module")
def judge(analyzer, invent):
    def gate_result(condition, result, settings=TODAYS):
        report = replace(invent.report(result), settings=settings)
        return convert(report, Options(fail_on=condition), analyzer.resources).gates[0]

    return gate_result


@pytest.mark.parametrize(
    ("condition", "tripped"),
    [
        ("T1190", True),
        ("t1190:0.7", False),
        ("T1190:60%", True),
        ("T1499", False),
        ("T1499:0.4", True),
        ("T1005:1", True),
        ("initial-access", True),
        ("TA0040", False),
        ("CWE-74", True),
        ("CWE-79", False),
        ("CWE-399", True),
        ("KEV", True),
    ],
)
def test_gates(invent, judge, condition, tripped):
    answers = {"CWE-89": 0.9, "CWE-79": 0.1, "T1190": 0.6, "T1499": 0.4, "T1005": Source.CURATED}
    facts = {"kev": True, "cwe": ("CWE-399",)}
    assert bool(judge(condition, invent.result("A", answers, **facts)).tripped_by) == tripped
    assert not judge(condition, invent.result("A", answers, findings=FIXED, **facts)).tripped_by


def test_an_unsure_list_trips_only_a_gate_that_names_its_confidence(invent, judge):
    result = invent.result("A", {"CWE-89": 0.9, "T1190": 0.52}, technique_verdict=Verdict.UNSURE)
    passed = judge("T1190", result)
    assert (passed.state, passed.near_misses[0].reason) == ("passed", "T1190, predicted 52%")
    assert judge("T1190:0.5", result).state == "tripped"


def test_a_confident_technique_trips_a_gate_even_in_an_unsure_result(invent, judge):
    result = invent.result("CVE-2099-0001", {"CWE-78": 0.45, "T1190": 0.6, "T1059": 0.85}, **UNSURE)
    states = [judge(gate, result).state for gate in ("T1059", "T1190", "T1190:0.5")]
    assert states == ["tripped", "passed", "tripped"]


def test_an_unsure_result_trips_on_facts_alone_unless_only_made_it_unsure(invent, judge):
    result = invent.result("A", {"CWE-89": 0.45, "T1190": 0.45}, cwe=("CWE-399",), **UNSURE)
    assert [judge(gate, result).state for gate in ("CWE-89:0.4", "CWE-399")] == ["passed", "tripped"]
    assert judge("CWE-89:0.4", replace(result, techniques=(), technique_verdict=None)).state == "tripped"


def test_a_gate_on_a_sub_technique_uses_its_own_confidence(invent, judge):
    result = invent.result("A", {"T1059": 0.9})
    assert "sub-technique unknown" in judge("T1059.007", result).near_misses[0].reason
    narrowed = replace(result.techniques[0], subtechniques=(Answer("T1059.007", "JavaScript", 0.6),))
    result = replace(result, techniques=(narrowed,))
    gates = [judge(text, result) for text in ("T1059.007", "T1059.007:0.7", "T1059.001")]
    assert [[match.reason for match in gate.tripped_by] for gate in gates] == [
        ["T1059.007, predicted 60%"],
        [],
        [],
    ]


def test_a_revoked_id_stands_for_its_successor_and_those_of_its_sub_techniques(invent, judge, models):
    moved = models.knowledge.current("T1562.004")
    assert not moved.startswith("T1685")
    for gate, answer in (("T1562", "T1685"), ("T1562", moved), ("T1685", "T1562")):
        assert judge(gate, invent.result("A", {answer: Source.ANALYST})).state == "tripped"


def test_the_broader_entry_trips_its_gate(invent, judge):
    parent = Answer("CWE-787", "Out-of-bounds Write", 0.9)
    split = invent.result(
        "CVE-2099-0001", {"CWE-121": 0.45, "CWE-122": 0.45, "T1203": 0.2}, broader=parent, **UNSURE
    )
    assert [judge(gate, split).state for gate in ("CWE-119", "CWE-121")] == ["tripped", "passed"]


def test_each_flaw_is_judged_by_its_own_verdict(invent, judge):
    result = invent.result("A", {"CWE-89": 0.9, "CWE-22": 0.55, "CWE-79": 0.25})
    verdicts = (Verdict.SURE, Verdict.UNSURE, Verdict.SURE)
    flaws = tuple(replace(w, verdict=v) for w, v in zip(result.weaknesses, verdicts, strict=True))
    states = [judge(w.id, replace(result, weaknesses=flaws)).state for w in flaws]
    assert states == ["tripped", "passed", "tripped"]


@pytest.mark.parametrize(
    ("condition", "settings", "state"),
    [
        ("T1499", TODAYS, "passed"),
        ("T1499:0.1", TODAYS, "incomplete"),
        ("T1499", None, "incomplete"),
        ("T1499:0.7", None, "passed"),
        ("T1499", Settings(0.3, curated=False), "incomplete"),
        ("CWE-79", Settings(0.3, curated=False), "passed"),
        ("CWE-79", Settings(0.3, decisions=False), "incomplete"),
    ],
)
def test_a_saved_report_passes_only_where_it_kept_what_the_gate_needs(
    invent, judge, condition, settings, state
):
    gate = judge(condition, invent.result("A", {"CWE-89": 0.9, "T1190": 0.6}, description=SQL), settings)
    assert (gate.state, gate.blocked_by) == (state, ["options"] if state == "incomplete" else [])


@pytest.mark.parametrize(
    ("condition", "ending"),
    [
        ("T9999", "a CWE or kev"),
        ("M1051", "a CWE or kev"),
        ("critcal", "did you mean critical?"),
        ("high:0.5", "takes no confidence"),
        ("epss", "from 0 to 1, as in epss:0.1"),
        ("epss:10", "from 0 to 1, as in epss:0.1"),
        ("epss:nan", "from 0 to 1, as in epss:0.1"),
        ("epss>0.1", "did you mean epss:0.1?"),
        ("", "a CWE or kev"),
        ("impcat", "did you mean TA0040 (Impact)?"),
        ("kve", "did you mean kev?"),
        ("sql-injection", "did you mean CWE-89 (SQL Injection)?"),
        ("1190", "T1190 (Exploit Public-Facing Application)?"),
        ("T1190:60", "from 0 to 1, as in T1190:0.6"),
        ("kev:0.5", "takes no confidence"),
    ],
)
def test_a_mistyped_gate_is_refused_with_a_suggestion_only_if_it_is_close(models, condition, ending):
    with pytest.raises(CvelensError) as refusal:
        parse_gate(condition, models.knowledge)
    assert str(refusal.value).endswith(ending)


def test_a_confidence_of_zero_counts_as_one_percent(models):
    assert parse_gate("T1190:0", models.knowledge).condition == "T1190:0.01"


@given(st.text("0123456789.-%e naif", max_size=5))
def test_any_confidence_is_in_range_or_refused(models, text):
    with suppress(CvelensError):
        assert 0.01 <= parse_gate(f"T1190:{text}", models.knowledge).least <= 1
