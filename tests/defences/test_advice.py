import csv
import io
import json

import pytest
from msgspec.structs import replace
from outputs import SQL, Invent, written

from cvelens import Analyzer
from cvelens.analyzer.models import Models
from cvelens.defences.advisor import Advisor
from cvelens.defences.clues import Trait
from cvelens.defences.cwe_advice import best_sentence
from cvelens.defences.flaws import Flaw, flaw_of
from cvelens.defences.mitigations import FleetMitigations, leading, stand_ins
from cvelens.defences.playbook import rules
from cvelens.defences.situation import Gain
from cvelens.domain.defence import Purpose
from cvelens.domain.exposure import Exposure, Product, WayIn
from cvelens.domain.report import Answer, Role, Source
from cvelens.domain.vulnerability import Finding, FindingState, FixState, VexAnalysis
from cvelens.knowledge import Kind, Prose
from cvelens.knowledge.d3fend import d3fend

CVE = "CVE-2099-0001"


@pytest.fixture(scope="module")
def advise(models):
    """A report on one invented result. `gives` and `then` are its primary and secondary impacts."""
    invent, advisor = Invent(models.knowledge), Advisor(models.knowledge)

    def report(answers, way_in=None, product=None, *, id=CVE, gives=(), then=(), **fields):
        roles = dict.fromkeys(gives, Role.PRIMARY_IMPACT) | dict.fromkeys(then, Role.SECONDARY_IMPACT)
        exposure = Exposure(way_in and WayIn(way_in), product and Product(product))
        result = invent.result(id, dict.fromkeys(roles, 0.8) | answers, exposure=exposure, **fields)
        techniques = tuple(replace(t, role=roles.get(t.id, t.role)) for t in result.techniques)
        return advisor.advised(invent.report(replace(result, techniques=techniques)))

    return report


def ids(report):
    return " ".join(defence.id for defence in report[0].defences)


@pytest.mark.parametrize(
    ("answers", "way_in", "product", "gives", "expected"),
    [
        ({"CWE-89": 0.9, "T1190": 0.9}, "public", "web", ["T1213"], "M1051 M1050 M1035 M1026 M1041"),
        ({"CWE-203": 0.9, "T1068": 0.9}, "local", "hardware", ["T1005"], "M1051 M1028 M1048 M1038"),
        ({"CWE-787": 0.9, "T1210": 0.9}, "internal", "service", ["T1059"], "M1051 M1030 M1042 M1031 M1026"),
        ({"CWE-416": 0.9, "T1189": 0.9}, "site", "browser", ["T1059"], "M1051 M1021 M1050 M1048"),
        ({"CWE-78": 0.9, "T1190": 0.9}, "public", "device", ["T1059"], "M1051 M1035 M1042 M1031 M1047 M1030"),
        ({"CWE-79": 0.9, "T1190": 0.9}, None, None, ["T1059"], "M1051 M1054 M1050 M1026"),
        ({"CWE-918": 0.9, "T1190": 0.9}, None, None, [], "M1051 M1035 M1037"),
        ({"CWE-506": 0.9}, None, None, [], "M1051 M1033 M1027 M1047"),
    ],
)
def test_defences_fit_the_way_in_and_the_weakness(advise, answers, way_in, product, gives, expected):
    report = advise(answers, way_in, product, gives=gives)
    assert ids(report) == expected
    purposes = [defence.purpose for defence in report[0].defences]
    assert purposes == sorted(purposes, key=list(Purpose).index)
    assert all(found in report.catalogue for d in report[0].defences for found in (d.id, *d.countermeasures))


def test_a_broader_weakness_tells_the_kind_of_flaw_where_no_entry_is_likely(advise):
    def advice(broader):
        answers, answer = {"CWE-787": 0.1, "T1189": 0.9}, Answer(broader, "", 0.9)
        return ids(advise(answers, "site", "browser", gives=["T1059"], broader=answer))

    assert advice("CWE-119") == "M1051 M1021 M1050 M1048"
    assert advice("CWE-20") == "M1051 M1021 M1048"


def test_advice_follows_the_leading_technique_however_unlikely(advise):
    assert ids(advise({"T1210": 0.2})) == "M1051 M1030 M1042 M1031"


def test_the_rules_name_only_what_exists(models):
    kinds = {"by": WayIn, "in": Product, "flaw": Flaw, "gives": Gain, "has": Trait}
    terms = {f"{kind}:{value}" for kind, values in kinds.items() for value in values} | {"in:unknown"}
    for rule in rules():
        assert rule.excludes.union(*rule.needs) <= terms, rule
        assert models.knowledge[rule.mitigation].kind is Kind.MITIGATION
        assert all(found in d3fend() for found in rule.countermeasures), rule


@pytest.mark.parametrize("way_in", WayIn)
def test_every_way_in_has_a_defence(advise, way_in):
    assert Purpose.WAY_IN in {defence.purpose for defence in advise({}, way_in)[0].defences}


def test_a_weakness_takes_the_kind_of_its_nearest_listed_ancestor(models):
    kinds = [flaw_of(f"CWE-{number}", models.knowledge) for number in (564, 122, 126, 259, 297, 20, 99999)]
    assert kinds == [Flaw.SQL, Flaw.MEMORY, Flaw.OVER_READ, Flaw.FIXED_SECRET, Flaw.CERTIFICATE, None, None]


def test_an_analyst_and_a_stated_vector_overrule_a_predicted_way_in(advise):
    assert ids(advise({"T1210": Source.ANALYST}, "public")).startswith("M1051 M1030")
    local = advise({"T1190": 0.6}, cvss="CVSS:3.1/AV:L/AC:L/PR:L/UI:N/S:U/C:H/I:H/A:H")
    assert ids(local).startswith("M1051 M1038")


@pytest.mark.parametrize(
    ("answers", "fields", "first"),
    [
        ({"T1210": Source.CURATED}, {}, "M1030"),
        ({}, {"cvss": "CVSS:3.1/AV:N/AC:L/PR:L/UI:N/S:U/C:H/I:H/A:H"}, "M1030"),
        ({}, {"description": "Remote code execution in the spooler."}, "M1030"),
        ({}, {"description": "Local users can abuse the remote desktop helper."}, "M1038"),
    ],
)
def test_a_service_that_yields_privileges_is_not_taken_for_a_local_flaw(advise, answers, fields, first):
    assert advise({"T1068": 0.7} | answers, "local", **fields)[0].defences[1].id == first


def test_only_a_known_secondary_impact_earns_a_defence(advise):
    assert "M1053" not in ids(advise({"T1190": 0.9}, then=["T1486"]))
    assert "M1053" in ids(advise({"T1190": 0.9, "T1486": Source.CURATED}, then=["T1486"]))


@pytest.mark.parametrize(
    ("fields", "mitigation", "reason"),
    [
        ({"findings": (Finding("a", "acme", "1.0", "1.2.3"),)}, "M1051", "Upgrade acme to 1.2.3"),
        ({"findings": (Finding("a", "acme", "2.0", "1.2, 2.1"),)}, "M1051", "Upgrade acme to 2.1"),
        ({"findings": (Finding("a", fix_state=FixState.NO_FIX),)}, "M1051", "No fix is out yet"),
        ({"findings": (Finding("a", fix_state=FixState.WILL_NOT_FIX),)}, "M1051", "will not fix it"),
        ({"id": "NESSUS-1", "findings": (Finding("a", fix="Require signing."),)}, "M1054", "Require signing"),
        ({"description": "Acme Shop before 2.4.1 leaks orders."}, "M1051", "Acme Shop before 2.4.1”"),
        ({"description": "Acme before 2.4.1 Build 77 leaks."}, "M1051", "before 2.4.1 Build 77”"),
        ({"description": "Acme before 2.4.1, 3.0.2 and 3.1.1 leaks."}, "M1051", "for each branch"),
    ],
)
def test_the_fix_says_what_is_known_of_it(advise, fields, mitigation, reason):
    fix = advise({"CWE-89": 0.9}, **fields)[0].defences[0]
    assert fix.id == mitigation and reason in fix.reason


def test_an_unpublished_flaw_gets_cwes_advice_first(analyzer, models):
    first, second, *_ = analyzer.map({"id": "ACME-7", "description": SQL})[0].defences
    assert (first.id, second.id) == ("CWE-89", "M1051")
    assert "prepared statements" in first.reason and "definitions/89.html" in first.reason
    prose = {"CWE-89": Prose("", mitigations=("Buy a firewall.", "Write prepared statements. Then rest."))}
    with_prose = Advisor(replace(models.knowledge, prose=prose)).advised(analyzer.map(SQL))
    assert with_prose[0].defences[0].reason.endswith("“Write prepared statements.”")


def test_a_malicious_package_is_to_be_removed_though_it_has_no_fix(advise):
    report = advise({"CWE-506": 0.9}, findings=(Finding("a", "acme", fix_state=FixState.NO_FIX),))
    assert report[0].defences[0].reason.startswith("Remove")


@pytest.mark.parametrize(
    ("mitigation", "quoted"),
    [
        ("Examples of encoded output include Acme. Where possible, use Acme.", "Where possible, use Acme."),
        ("Use these to encode output. Templates should escape [REF-1].", "Templates should escape."),
        ("This must encode output. Finally, output gets faster.", None),
    ],
)
def test_a_quoted_sentence_stands_alone_and_says_what_to_do(mitigation, quoted):
    assert best_sentence([mitigation], "Encode output") == quoted


def test_a_text_that_names_released_versions_is_told_to_update_first(advise):
    report = advise({"CWE-89": 0.9}, id="text:1", description="SQL injection in Acme Shop 2.4.")
    assert ids(report).startswith("M1051 CWE-89")


def test_there_is_no_advice_without_a_flaw(analyzer):
    rows = [
        "The lemon cake recipe is on the wiki.",
        "CVE-2099-0005",
        {"id": CVE, "description": "** REJECT **"},
    ]
    assert [(result.defences, result.detections) for result in analyzer.map(rows)] == [((), ())] * 3


@pytest.mark.parametrize(
    ("fields", "platforms"),
    [
        ({"description": "A flaw in Windows Server."}, ["Windows"]),
        (
            {"description": "Also on Windows.", "findings": (Finding("a", "acme", ecosystem="deb"),)},
            ["Linux"],
        ),
        ({"product": "device"}, ["Network Devices"]),
        ({}, ["Windows", "Linux"]),
        ({"description": "A flaw in an Android app."}, []),
    ],
)
def test_analytics_are_for_the_platform(advise, fields, platforms):
    report = advise({"T1190": 0.9}, **fields)
    analytics = [
        report.catalogue[found] for detection in report[0].detections for found in detection.analytics
    ]
    assert [analytic.name for analytic in analytics] == platforms
    assert all(analytic.log_sources for analytic in analytics)


def test_the_way_in_is_detected_where_facts_have_crowded_it_out(advise):
    facts = dict.fromkeys(("T1106", "T1496", "T1041", "T1070", "T1498"), Source.CURATED)
    assert advise(facts, "public", "device")[0].detections[0].technique == "T1190"


def test_the_terminal_asks_the_three_questions_apart(advise):
    answers = {"CWE-78": 0.9, "T1190": 0.9, "T1486": Source.CURATED}
    report = advise(answers, gives=["T1059"], then=["T1486", "T1496"], description="In Windows.")
    shown, in_full = (written(report, "table", paths=paths).decode() for paths in (False, True))
    for line in ("Way in     T1190", "Gives      T1059", "Seen next  T1486", "Fix        M1051", "AN0219"):
        assert line in shown
    assert "T1496" not in shown and "Maybe next T1496" in in_full
    assert "WinEventLog:Sysmon (EventCode" in shown and "D3-ITF Inbound Traffic Filtering" in in_full


def test_the_terminal_leaves_out_long_shots_unless_more_answers_were_asked_for(advise):
    answers = {"CWE-89": 0.9, "CWE-90": 0.01, "T1210": 0.2, "T1190": 0.1}
    shown = written(advise(answers, "internal"), "table").decode()
    assert "Way in     T1210" in shown and "T1210 on Linux" in shown
    assert "T1190" not in shown and "CWE-90" not in shown
    longer = answers | dict.fromkeys(("T1203", "T1204", "T1068", "T1078"), 0.05)
    assert "T1078" in written(advise(longer), "table").decode()


def test_other_formats_hold_the_advice(advise):
    report = advise({"CWE-89": 0.9, "T1190": 0.9}, then=["T1496"])
    (row,) = csv.DictReader(io.StringIO(written(report, "csv").decode()))
    assert row["mitigations"].startswith("M1051 Update Software; M1050") and "block SQL" in row["defences"]
    assert "D3-DQSA" in row["countermeasures"] and "AN0220 on Linux" in row["analytics"]
    assert row["secondary_impact"] == "T1496 (predicted 80%, secondary impact)"
    assert "block SQL" in json.loads(written(report, "cyclonedx"))["vulnerabilities"][0]["workaround"]
    links = [o for o in json.loads(written(report, "stix"))["objects"] if o["type"] == "relationship"]
    mitigating = [o for o in links if o["relationship_type"] == "mitigates" and "vuln" in o["target_ref"]]
    assert [link["description"] for link in mitigating] == [d.reason for d in report[0].defences]


def test_a_finding_that_is_ruled_out_shows_why_and_asks_for_nothing(advise):
    why = VexAnalysis(justification="vulnerable_code_not_in_execute_path", detail="Only tests load it.")
    finding = Finding("web-1", "acme", state=FindingState.NOT_AFFECTED, analysis=why)
    report = advise({"T1190": 0.9}, findings=(finding,))
    shown = " ".join(written(report, "table").decode().split())
    assert "not in execute path. Only tests load it." in shown and "M1051" not in shown
    analysis = json.loads(written(report, "cyclonedx"))["vulnerabilities"][0]["analysis"]
    assert analysis["justification"] == "code_not_reachable"


def test_a_fleets_mitigations_go_by_purpose_and_then_by_the_risk_left(advise):
    web = advise({"CWE-89": 0.9, "T1190": 0.9}, "public", "web", id="CVE-2099-0001")[0]
    browser = advise({"CWE-416": 0.9, "T1189": 0.9}, "site", "browser", id="CVE-2099-0002")[0]
    fleet = FleetMitigations()
    fleet.add(web, 1)
    fleet.add(browser, 3)
    steps = fleet.ranked()
    assert [(step.id, step.purpose, step.covered) for step in leading(steps)] == [
        ("M1051", "fix", 1),
        ("M1021", "way_in", 0.75),
        ("M1050", "way_in", 1),
        ("M1048", "impact", 0.75),
        ("M1026", "impact", 1),
    ]
    assert (steps[2].techniques, steps[2].vulnerabilities) == (["T1190"], [web.id])
    assert stand_ins([web, browser]) == (("M1050", "M1035", "M1021", "M1026"), ("DET0080", "DET0176"))


@pytest.mark.corpus
def test_with_the_catalogues_an_analytic_has_its_description(catalogues):
    report = Analyzer(models=Models(knowledge=catalogues), cwe_engine="fast").map(SQL)
    assert report.catalogue[report[0].detections[0].analytics[0]].definition
