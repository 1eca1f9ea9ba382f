"""--vex closes the findings that its statements name, and no others."""

import io
import json

import pytest
from vex_documents import CVE, DIGEST, IMAGE, ORM, csaf, cyclonedx, entry, openvex, trivy

from cvelens import CvelensError
from cvelens.domain.files import NamedFile

GHSA = "GHSA-aaaa-bbbb-cccc"
ANY_ORM, OTHER_ORM = "pkg:npm/@acme/orm", "pkg:npm/%40acme/orm@1.0.1"
SERIAL = "11111111-2222-4333-8444-555555555555"


def file(document):
    text = document if isinstance(document, str) else json.dumps(document)
    return NamedFile("file", io.BytesIO(text.encode()))


@pytest.fixture(scope="module")
def applied(analyzer):
    def report(*documents, scans=None):
        inputs = list(map(file, scans or [trivy()]))
        return analyzer.run(inputs, vex=list(map(file, documents)), only="cwe", cwe_engine="fast").report

    return report


def states(report):
    return [finding.state for result in report for finding in result.findings]


@pytest.mark.parametrize(
    "document",
    [
        openvex(),
        openvex(ANY_ORM),
        openvex("pkg:npm/@acme/orm@1.0.0"),
        openvex(IMAGE),
        openvex("ghcr.io/acme/shop", ORM),
        openvex("pkg:oci/shop", ANY_ORM),
        openvex("pkg:oci/shop?repository_url=ghcr.io/acme/shop&tag=1.2", ORM),
        openvex(f"pkg:oci/shop@{DIGEST.replace(':', '%3A')}?tag=latest", ORM),
        openvex("pkg:docker/acme/shop@1.2?repository_url=ghcr.io", ORM),
        openvex(products=[{"@id": "https://acme.example/orm", "identifiers": {"purl": ORM}}]),
        openvex(products=[IMAGE], subcomponents=[ORM], vulnerability=CVE.lower()),
        openvex(vulnerability={"name": GHSA, "aliases": [CVE]}),
        cyclonedx(),
        cyclonedx(ANY_ORM, [{"version": "1.0.0", "status": "unaffected"}]),
        cyclonedx(ANY_ORM, [{"range": "vers:npm/>=0.9.0|<1.0.1"}]),
        cyclonedx(metadata={"component": {"name": "ghcr.io/acme/shop", "version": "1.2"}}),
        csaf(),
        csaf(ANY_ORM),
        csaf(ANY_ORM, branch=("product_version_range", "<=1.0.0")),
        csaf(within="pkg:oci/shop?tag=1.2"),
    ],
)
def test_a_statement_closes_the_finding_that_it_names_and_leaves_its_reasons(applied, document):
    report = applied(document)
    (finding,) = report[0].findings
    assert (finding.state, finding.analysis.detail) == ("not_affected", "Only the tests build queries.")
    assert finding.analysis.justification.endswith(("not_in_execute_path", "not_reachable"))
    assert (report.vex.statements, report.vex.unmatched) == (1, 0)
    assert [(item.id, item.finding) for item in report.vex.suppressed] == [(CVE, finding)]


@pytest.mark.parametrize(
    "document",
    [
        openvex(OTHER_ORM),
        openvex("pkg:npm/orm@1.0.0"),
        openvex("pkg:gem/%40acme/orm@1.0.0"),
        openvex(f"{ORM}#lib/legacy"),
        openvex(vulnerability={"name": "CVE-2030-0002"}),
        openvex(products=[]),
        openvex(IMAGE, OTHER_ORM),
        openvex("ghcr.io/acme/shop:1.3", ORM),
        openvex("ghcr.io/other/shop", ORM),
        openvex("pkg:oci/blog", ORM),
        openvex("pkg:oci/shop?tag=1.3", ORM),
        openvex("pkg:oci/shop?repository_url=quay.io/acme/shop", ORM),
        openvex("pkg:oci/shop@sha256%3Acdcd?tag=1.2", ORM),
        openvex("pkg:npm/another-app@1.0.0", ORM),
        openvex(products=[IMAGE], subcomponents=[OTHER_ORM]),
        openvex(products=[{"@id": IMAGE, "subcomponents": [{"hashes": {"sha-256": "cd"}}]}]),
        cyclonedx(OTHER_ORM),
        cyclonedx(ANY_ORM, [{"version": "1.0.1"}]),
        cyclonedx(ANY_ORM, [{"range": "vers:npm/>1.0.0"}]),
        cyclonedx(ANY_ORM, [{"range": "vers:nonsense"}]),
        cyclonedx(f"urn:cdx:{SERIAL}/1#{ORM}"),
        cyclonedx(metadata={"component": {"name": "blog"}}),
        cyclonedx(metadata={"component": {"name": "ghcr.io/acme/shop", "version": "1.3"}}),
        csaf(OTHER_ORM),
        csaf(ANY_ORM, branch=("product_version", "1.0.1")),
        csaf(ANY_ORM, branch=("product_version_range", "<1.0.0")),
        csaf(within="pkg:oci/blog"),
    ],
)
def test_a_statement_on_anything_else_changes_nothing_and_is_counted(applied, document):
    report = applied(document)
    assert states(report) == ["affected"]
    assert (report.vex.suppressed, report.vex.unmatched, len(report.vex.unmatched_statements)) == ([], 1, 1)


@pytest.mark.parametrize(
    "documents",
    [
        [openvex(), openvex(status="under_investigation")],
        [cyclonedx(ORM, [{"range": "vers:npm/>=2.0.0"}])],
        [
            cyclonedx(
                ANY_ORM,
                [{"version": "1.0.0", "status": "affected"}, {"version": "2", "status": "unaffected"}],
            )
        ],
    ],
)
def test_a_disputed_or_qualified_statement_leaves_the_finding_open(applied, documents):
    assert applied(*documents)[0].findings[0].exposed


@pytest.mark.parametrize(
    ("scanned", "named", "state"),
    [
        ("pkg:deb/debian/ssl@3.0?arch=amd64&epoch=1", "pkg:deb/debian/ssl@1:3.0", "not_affected"),
        ("pkg:deb/debian/ssl@3.0?arch=amd64", "pkg:deb/debian/ssl@3.0?arch=arm64", "affected"),
        ("pkg:deb/debian/ssl@3.0", "pkg:deb/ubuntu/ssl@3.0", "affected"),
        ("pkg:maven/acme/ssl@3.0", "pkg:maven/acme/ssl@3.0?classifier=tests", "affected"),
        ("pkg:golang/acme.example/ssl@v3.0", "pkg:golang/acme.example/ssl@3.0", "not_affected"),
        ("pkg:pypi/py-ssl@3.0", "pkg:pypi/Py_SSL@3.0", "not_affected"),
        ("", "pkg:apk/alpine/ssl@3.0", "not_affected"),
        ("", "pkg:apk/alpine/ssl@3.1", "affected"),
        ("", "pkg:npm/%40acme/ssl@3.0", "affected"),
    ],
)
def test_package_urls_are_compared_by_their_meaning(applied, scanned, named, state):
    assert states(applied(openvex(named), scans=[trivy(entry(scanned, "ssl", "3.0"))])) == [state]


def test_a_name_without_a_url_matches_only_within_its_ecosystem(applied):
    audit = {"dependencies": [{"name": "orm", "version": "1.0", "vulns": [{"id": CVE, "fix_versions": []}]}]}
    found = [states(applied(openvex(f"pkg:{kind}/orm@1.0"), scans=[audit])) for kind in ("pypi", "npm")]
    assert found == [["not_affected"], ["affected"]]


def test_each_finding_is_judged_apart(applied):
    scans = [trivy(entry(), entry(OTHER_ORM, version="1.0.1")), trivy(image="acme/blog:1")]
    assert states(applied(openvex(IMAGE, ORM), scans=scans)) == ["not_affected", "affected", "affected"]
    assert states(applied(openvex(), scans=scans)) == ["not_affected", "affected", "not_affected"]


def test_a_shared_advisory_does_not_carry_a_statement_to_another_cve(applied):
    scan = trivy(entry(VendorIDs=[GHSA]), entry(VulnerabilityID="CVE-2030-0002", VendorIDs=[GHSA]))
    document = openvex(vulnerability={"name": CVE, "aliases": [GHSA]})
    assert states(applied(document, scans=[scan])) == ["not_affected", "affected"]


def test_a_bom_link_reaches_only_into_its_own_bom(applied):
    scan = {
        "bomFormat": "CycloneDX",
        "serialNumber": f"urn:uuid:{SERIAL}",
        "metadata": {"component": {"name": "shop"}},
        "components": [{"bom-ref": "c1", "name": "orm", "version": "1.0.0"}],
        "vulnerabilities": [{"id": CVE, "affects": [{"ref": "c1"}]}],
    }
    linked = [states(applied(cyclonedx(f"urn:cdx:{SERIAL}/{n}#c1"), scans=[scan])) for n in (1, 2)]
    assert linked == [["not_affected"], ["affected"]]


def test_a_bare_id_stays_open(applied):
    report = applied(openvex(), scans=[f"{CVE}\n"])
    assert (len(report), report[0].findings, report.vex.unmatched) == (1, (), 1)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (trivy(), "holds no VEX statements"),
        ("just words", "holds no VEX"),
        (json.dumps(openvex())[:-9], "file"),
    ],
)
def test_a_file_that_is_no_vex_document_is_refused(applied, document, cause):
    with pytest.raises(CvelensError, match=cause):
        applied(document)
