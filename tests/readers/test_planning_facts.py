"""What a patch plan, a priority and a comparison with a baseline need from the readers."""

import pytest
from reading import CVE, OTHER, distinct, inventory, scanned, states

from cvelens.domain.ssvc import SsvcPoints

CISA = "134c704f-9b21-4f2e-91b3-4a467353bcc0"


def trivy(**entry):
    result = {
        "Target": "app",
        "Type": "debian",
        "Vulnerabilities": [{"VulnerabilityID": CVE, "PkgName": "orm", **entry}],
    }
    return {"SchemaVersion": 2, "ArtifactName": "app", "Results": [result]}


def grype(**flaw):
    return {
        "matches": [{"vulnerability": {"id": CVE, **flaw}, "artifact": {"name": "orm", "type": "go-module"}}]
    }


def nessus(*items):
    host = '<HostProperties><tag name="HOST_END">Sat Jan  5 03:25:29 2030</tag></HostProperties>'
    hosts = f'<ReportHost name="web">{host}{"".join(items)}</ReportHost><ReportHost name="db"/>'
    return f"<NessusClientData_v2><Report>{hosts}</Report></NessusClientData_v2>"


@pytest.mark.parametrize(
    ("report", "ecosystem", "fix_state"),
    [
        (trivy(FixedVersion="1.1", Status="fixed"), "deb", None),
        (trivy(Status="affected"), "deb", "no_fix"),
        (trivy(Status="end_of_life"), "deb", "will_not_fix"),
        (grype(fix={"state": "wont-fix"}), "golang", "will_not_fix"),
        (grype(fix={"state": "not-fixed"}), "golang", "no_fix"),
        ([{"name": "orm", "vulns": [{"id": CVE, "fix_versions": []}]}], "pypi", "no_fix"),
        (grype(fix={"state": "unknown"}), "golang", "unknown"),
        (f"CVE,Package,Fixed Version\n{CVE},orm,\n", None, "unknown"),
        (f"CVE,Package,Fix Version/s\n{CVE},orm,\n", None, None),
        (f"CVE,Package\n{CVE},orm\n", None, None),
    ],
    ids=lambda _: "",
)
def test_the_ecosystem_and_why_there_is_no_fix(report, ecosystem, fix_state):
    (found,) = inventory(report)[CVE].findings
    assert (found.ecosystem, found.fix_state) == (ecosystem, fix_state)


def test_a_copy_with_a_fix_outweighs_one_without():
    for files in ((trivy(), trivy(FixedVersion="1.1")), (trivy(FixedVersion="1.1"), trivy())):
        (found,) = distinct(*files)[0].findings
        assert (found.fix, found.fix_state) == ("1.1", None)


def test_a_clean_scan_names_its_assets_and_a_failed_workload_is_none():
    assert scanned({"SchemaVersion": 2, "ArtifactName": "app", "CreatedAt": "2030-01-05T10:00:00Z"}) == {
        "app": "2030-01-05"
    }
    assert scanned({"matches": [], "source": {"target": {"userInput": "app"}}}) == {"app": None}
    assert scanned(nessus()) == {"web": "2030-01-05", "db": None}
    workloads = [{"Name": "web", "Results": trivy()["Results"]}, {"Name": "db", "Error": "timeout"}]
    assert scanned({"ClusterName": "c", "Resources": workloads}) == {"web": None}


@pytest.mark.parametrize(
    ("content", "state"),
    [
        ("<risk_factor>None</risk_factor>", "informational"),
        ("<description>A web server listens here.</description>", "informational"),
        ("<risk_factor>Low</risk_factor>", "affected"),
        (f"<cve>{OTHER}</cve>", "affected"),
    ],
)
def test_old_nessus_gives_severity_1_to_informational_checks_too(content, state):
    (flaw,) = inventory(nessus(f'<ReportItem pluginID="1" severity="1">{content}</ReportItem>')).values()
    assert states(flaw) == [state]


def test_cisas_facts_are_gathered_from_each_source():
    listed = {
        "cveID": CVE,
        "dateAdded": "2030-01-01",
        "dueDate": "2030-01-22",
        "knownRansomwareCampaignUse": "Known",
    }
    early = {"options": [{"Exploitation": "poc"}, {"Automatable": "no"}, {"Technical Impact": "partial"}]}
    container = {
        "providerMetadata": {"orgId": CISA},
        "metrics": [{"other": {"type": "ssvc", "content": early}}],
    }
    record = {"cveMetadata": {"cveId": CVE}, "containers": {"adp": [container]}}
    late = {"options": [{"exploitation": "active"}, {"automatable": "yes"}, {"technicalImpact": "total"}]}
    nvd = {
        "cve": {"id": CVE, "descriptions": [], "metrics": {"ssvcV203": [{"source": CISA, "ssvcData": late}]}}
    }

    assert inventory(record)[CVE].ssvc_points == SsvcPoints("poc", False, "partial")
    (flaw,) = distinct(nvd, listed, record)
    assert (flaw.kev_due, flaw.ransomware, flaw.ssvc_points) == (
        "2030-01-22",
        True,
        SsvcPoints("active", True, "total"),
    )
    flaw = inventory(
        grype(knownExploited=[{"dueDate": "2030-01-22", "knownRansomwareCampaignUse": "known"}])
    )[CVE]
    assert (flaw.kev_due, flaw.ransomware) == ("2030-01-22", True)
