"""Invented scans, for tests of priorities, plans and baselines."""

import json

from msgspec.structs import replace

from cvelens.domain.vulnerability import Finding, Severity, Vulnerability

SQL = "SQL injection in the login form lets remote attackers run arbitrary SQL commands."
CRASH = "An infinite loop in the parser lets remote attackers cause a denial of service."


def flaw(number, *findings, text=SQL, **facts):
    """CVE-2099-000N, with these findings."""
    return replace(Vulnerability.of(f"CVE-2099-{number:04}", text, findings=findings), **facts)


def found(asset="web", package="acme", version="1.0.0", fix=None, severity="high", **more):
    return Finding(asset, package, version, fix, severity and Severity(severity), **more)


def trivy(path, image, *entries, date="2030-01-01"):
    """Write a Trivy report. An entry is a CVE's number, a package and its fix."""
    listed = [
        {"VulnerabilityID": f"CVE-2099-{number:04}", "PkgName": package, "InstalledVersion": "1.0.0"}
        | {"FixedVersion": fix, "Severity": "HIGH", "Description": SQL}
        | {"PkgIdentifier": {"PURL": f"pkg:npm/{package}@1.0.0"}}
        for number, package, fix in entries
    ]
    results = [{"Target": f"{image} (debian 12.1)", "Vulnerabilities": listed}]
    header = {"SchemaVersion": 2, "CreatedAt": f"{date}T08:00:00Z", "ArtifactName": image}
    path.write_text(json.dumps(header | {"Results": results}))
    return path
