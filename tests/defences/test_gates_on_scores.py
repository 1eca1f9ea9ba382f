"""Gates on severity and EPSS, and what a baseline or --only-fixable lets any gate pass over."""

from datetime import UTC, datetime

import pytest
from msgspec.structs import replace
from outputs import SQL, Invent

from cvelens import Options, convert
from cvelens.defences.gate_parsing import parse_gate
from cvelens.defences.gatekeeper import Gatekeeper
from cvelens.domain.change import Change
from cvelens.domain.report import Role, Settings, Source, Status
from cvelens.domain.suggested_cvss import SuggestedCvss
from cvelens.domain.vulnerability import Finding, FindingState, FixState, Severity

CVE = "CVE-2030-0001"
WORST = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"
LOW, HIGH = Finding("web", severity=Severity.LOW), Finding("web", severity=Severity.HIGH)
UNRATED = Finding("web", "orm")
TODAY = {"epss": datetime.now(UTC).date().isoformat()}


@pytest.fixture(scope="module")
def invent(models):
    return Invent(models.knowledge)


@pytest.fixture(scope="module")
def found(invent):
    def result(*findings, id=CVE, **fields):
        return invent.result(id, {"CWE-89": 0.9, "T1190": 0.9}, findings=findings, description=SQL, **fields)

    return result


@pytest.fixture(scope="module")
def judge(analyzer, invent):
    def outcome(condition, *results, versions=None, **options):
        report = replace(invent.report(*results), settings=Settings(0.3), versions=versions or {})
        return convert(report, Options(fail_on=condition, **options), analyzer.resources)

    return outcome


def suggestion(severity, confidence=0.9):
    return SuggestedCvss(WORST, 9.8, severity, {}, confidence)


@pytest.mark.parametrize(
    ("condition", "code"), [("critical", 0), ("HIGH", 3), ("important", 3), ("moderate", 3), ("low", 3)]
)
def test_a_severity_stands_for_itself_and_those_above(judge, found, condition, code):
    assert judge(condition, found(LOW, HIGH)).exit_code == code


def test_each_finding_has_the_scanners_rating_or_else_the_vectors(judge, found):
    assert judge("critical", found(LOW, cvss=WORST)).exit_code == 0
    assert judge("critical", found(LOW, UNRATED, cvss=WORST)).exit_code == 3
    assert judge("critical", found(cvss=WORST)).exit_code == 3
    assert judge("high", found(LOW, replace(HIGH, state=FindingState.NOT_AFFECTED))).exit_code == 0


def test_a_scan_that_rates_nothing_cannot_pass_a_gate_on_severity(judge, found):
    elsewhere = found(replace(LOW, asset="db"), id="B")
    for result in (found(UNRATED), found(), found(UNRATED, suggested_cvss=suggestion(Severity.LOW))):
        outcome = judge("high", result, elsewhere)
        assert (outcome.exit_code, outcome.gates[0].blocked_by) == (2, ["severity"])
        assert [item.examples for item in outcome.incomplete if item.cause == "severity"] == [(CVE,)]
    assert judge("high", found(UNRATED), allow_incomplete="severity").gates[0].allowed == ["severity"]


def test_a_finding_that_a_rating_scanner_left_unrated_is_named_and_passes(judge, found):
    (gate,) = judge("high", found(UNRATED), found(LOW, id="B")).gates
    assert (gate.state, [(miss.id, miss.reason) for miss in gate.near_misses]) == (
        "passed",
        [(CVE, "not rated")],
    )


def test_an_unrated_finding_that_looks_grave_or_has_no_text_blocks_but_never_trips(judge, found):
    suspect = found(UNRATED, suggested_cvss=suggestion(Severity.HIGH))
    assert [judge(level, suspect, found(LOW, id="B")).exit_code for level in ("high", "critical")] == [2, 0]
    unsure = found(UNRATED, suggested_cvss=suggestion(Severity.CRITICAL, 0.4))
    assert [judge(level, unsure, found(LOW, id="B")).exit_code for level in ("high", "critical")] == [2, 0]
    assert judge("high", found(UNRATED, status=Status.UNRESOLVED), found(LOW, id="B")).exit_code == 2


@pytest.mark.parametrize(
    ("condition", "code"), [("epss:0.007", 3), ("EPSS:0.7%", 3), ("epss:0.0071", 0), ("epss:10%", 0)]
)
def test_a_gate_on_epss_trips_from_its_score(judge, found, condition, code):
    assert judge(condition, found(epss=0.007), versions=TODAY).exit_code == code


@pytest.mark.parametrize("versions", [{}, {"epss": "2020-01-01"}])
def test_a_gate_on_epss_needs_current_scores(judge, found, versions):
    outcome = judge("epss:0.1", found(epss=0.01), versions=versions)
    assert (outcome.exit_code, outcome.gates[0].blocked_by) == (2, ["epss"])
    assert judge("epss:0.1", found(epss=0.5), versions=versions).exit_code == 3


def test_what_epss_does_not_score_is_named(judge, found):
    (gate,) = judge("epss:0.1", found(), found(id="ACME-1"), versions=TODAY).gates
    assert (gate.state, [miss.reason for miss in gate.near_misses]) == (
        "passed",
        ["no EPSS score yet", "no CVE id"],
    )
    unknown = found(id="GHSA-aaaa-bbbb-cccc", status=Status.UNRESOLVED)
    assert judge("epss:0.1", unknown, versions=TODAY).gates[0].blocked_by == ["unresolved"]


def test_a_predicted_secondary_impact_trips_nothing(judge, invent):
    for source, code in ((0.9, 0), (Source.CURATED, 3)):
        result = invent.result("A", {"CWE-89": 0.9, "T1190": 0.9, "T1486": source})
        way_in, impact = result.techniques
        result = replace(result, techniques=(way_in, replace(impact, role=Role.SECONDARY_IMPACT)))
        assert judge("T1486:0.3", result).exit_code == code


@pytest.fixture(scope="module")
def narrowly(invent, models):
    def gate_result(condition, result, **limits):
        gatekeeper = Gatekeeper([parse_gate(condition, models.knowledge)], Settings(0.3), **limits)
        gatekeeper.add(invent.report(result))
        return gatekeeper.results([], set())[0]

    return gate_result


def test_with_a_baseline_each_finding_is_judged_only_if_it_is_new(narrowly, found):
    result = found(replace(HIGH, change=Change.KNOWN), replace(LOW, change=Change.NEW), change=Change.NEW)
    gate = narrowly("high", result, only_new=True)
    assert (gate.state, gate.waived[0].reason) == ("passed", "high; in the baseline")
    assert narrowly("low", result, only_new=True).state == "tripped"
    assert narrowly("high", replace(result, newly_exploited=True), only_new=True).state == "tripped"
    assert narrowly("high", result).state == "tripped"
    bare = [narrowly("T1190", found(change=change), only_new=True).state for change in Change]
    assert bare == ["tripped", "passed"]


def test_only_fixable_passes_over_what_the_scanner_says_has_no_fix(narrowly, found):
    unfixable = replace(HIGH, fix_state=FixState.WILL_NOT_FIX)
    gate = narrowly("high", found(unfixable, replace(LOW, fix="2.0")), only_fixable=True)
    assert (gate.state, gate.waived[0].reason) == ("passed", "high; no fix")
    assert narrowly("high", found(unfixable)).state == "tripped"
    # Silence about fixes is not the absence of one.
    assert narrowly("high", found(HIGH), only_fixable=True).state == "tripped"
    assert narrowly("T1190", found(), only_fixable=True).state == "tripped"
