"""VEX, the gates on scores and the formats for CI, through the HTTP API."""

import json

from serving import Server
from vex_documents import csaf, entry, trivy


def test_an_upload_is_gated_after_its_vex_and_written_for_ci(tmp_path):
    unfixable = entry("pkg:npm/zip@1.0.0", "zip", FixedVersion="", Status="will_not_fix")
    scan, vex = (
        ("file", ("scan.json", json.dumps(trivy(entry(), unfixable)))),
        ("vex", ("a.json", json.dumps(csaf()))),
    )
    with Server(tmp_path) as server:

        def upload(*parts, **options):
            options |= {"fail_on": "critical", "cwe_engine": "fast"}
            return server.http.post("/v1/upload", files=parts, params=options).raise_for_status()

        sarif = upload(scan, vex, format="sarif")
        comment = upload(scan, vex, format="markdown", only_fixable=True)
        event = upload(scan, format="misp", only_fixable=True)
    assert [reply.headers["Cvelens-Exit-Code"] for reply in (sarif, comment, event)] == ["3", "0", "3"]
    assert ["zip" in result["message"]["text"] for result in sarif.json()["runs"][0]["results"]] == [True]
    assert comment.text.startswith("## cvelens: passed")
    assert "VEX ruled out 1 finding" in comment.text
    assert event.json()["Event"]["Attribute"]
