"""One invented flaw, as each scanner would report it: in the package `orm` 1.0 of `app`, or on its port."""

import json

from reading import CVE, GHSA, V2, V3

TEXT = "A crafted filter lets remote attackers run SQL commands."
PURL = "pkg:npm/orm@1.0"

SNYK_FLAW = {
    "id": "SNYK-JS-ORM-1",
    "title": CVE,
    "description": f"## Overview\n{TEXT}\n## Remediation\nUpgrade.",
    "identifiers": {"CVE": [CVE], "CWE": ["CWE-89"]},
    "CVSSv3": V3,
    "severity": "high",
    "packageName": "orm",
    "version": "1.0",
    "packageManager": "npm",
    "fixedIn": ["1.1"],
}
SNYK = {"ok": False, "projectName": "app", "vulnerabilities": [SNYK_FLAW]}

_METRICS = {
    "attackVector": "NETWORK",
    "attackComplexity": "LOW",
    "privilegesRequired": "NONE",
    "userInteraction": "NONE",
    "scope": "UNCHANGED",
    "confidentialityImpact": "HIGH",
    "integrityImpact": "HIGH",
    "availabilityImpact": "HIGH",
}
CHECKED_FLAW = {
    "name": CVE,
    "severity": "HIGH",
    "cvssv3": _METRICS,
    "cwes": ["CWE-89"],
    "description": TEXT,
    "vulnerableSoftware": [
        {"software": {"versionEndExcluding": "9"}},
        {"software": {"vulnerabilityIdMatched": "true", "versionEndExcluding": "1.1"}},
    ],
}
DEPENDENCY_CHECK = {
    "scanInfo": {},
    "projectInfo": {"name": "app", "reportDate": "2030-01-05T10:00:00Z"},
    "dependencies": [{"packages": [{"id": PURL}], "vulnerabilities": [CHECKED_FLAW]}],
}
DEPENDENCY_CHECK_XML = f"""<?xml version="1.0"?><analysis xmlns="https://a.example/dependency-check.4.0.xsd">
<scanInfo/><projectInfo><name>app</name></projectInfo><dependencies><dependency isVirtual="false">
<description>Maps rows to objects.</description>
<identifiers><package confidence="HIGH"><id>{PURL}</id></package></identifiers>
<vulnerabilities><vulnerability source="NVD"><name>{CVE}</name><severity unscored="true">HIGH</severity>
<cvssV3>{"".join(f"<{name}>{value}</{name}>" for name, value in _METRICS.items())}</cvssV3>
<cwes><cwe>CWE-89</cwe></cwes><description>{TEXT}</description>
<vulnerableSoftware><software>cpe:/a:a:b</software>
<software vulnerabilityIdMatched="true" versionEndExcluding="1.1">cpe:/a:a:orm</software></vulnerableSoftware>
</vulnerability></vulnerabilities></dependency></dependencies></analysis>"""

TRACKED = {
    "component": {"name": "orm", "version": "1.0", "purl": PURL, "projectName": "app"},
    "vulnerability": {
        "vulnId": GHSA,
        "aliases": [{"cveId": CVE, "ghsaId": GHSA}],
        "description": TEXT,
        "cwes": [{"cweId": 89}],
        "cvssV3Vector": V3,
        "severity": "HIGH",
        "affectedVersions": [
            {"identity": "pkg:npm/other", "versionEndExcluding": "9"},
            {"identity": "pkg:npm/orm", "versionEndExcluding": "1.1"},
        ],
    },
}
DEPENDENCY_TRACK = {
    "meta": {"application": "Dependency-Track"},
    "project": {"name": "app"},
    "findings": [TRACKED],
}

GITLAB_FLAW = {
    "id": "0f3a",
    "description": TEXT,
    "severity": "High",
    "solution": "Upgrade orm to 1.1",
    "cvss_vectors": [{"vendor": "NVD", "vector": V3}],
    "identifiers": [{"type": "cwe", "name": "CWE-89", "value": "89"}, {"type": "cve", "value": CVE}],
    "location": {
        "image": "app",
        "operating_system": "debian 12",
        "dependency": {"package": {"name": "orm"}, "version": "1.0"},
    },
}
GITLAB = {"version": "15.0.7", "vulnerabilities": [GITLAB_FLAW], "scan": {"scanner": {}, "status": "success"}}

INSPECTED = {
    "findingArn": "arn:aws:inspector2:finding/1",
    "description": TEXT,
    "severity": "HIGH",
    "status": "ACTIVE",
    "resources": [{"id": "app", "details": {"awsEc2Instance": {"platform": "AMAZON_LINUX_2"}}}],
    "packageVulnerabilityDetails": {
        "vulnerabilityId": CVE,
        "cvss": [{"scoringVector": V3}],
        "vulnerablePackages": [
            {"name": "orm", "epoch": 0, "version": "1.0", "fixedInVersion": "0:1.1", "packageManager": "OS"}
        ],
    },
}
HUB_FINDING = {
    "ProductArn": "arn:aws:securityhub:product/aws/inspector",
    "Title": f"{CVE} - orm",
    "Description": TEXT,
    "Severity": {"Label": "HIGH"},
    "Resources": [{"Id": "app"}],
    "Vulnerabilities": [
        {
            "Id": CVE,
            "Cvss": [{"BaseVector": V3}],
            "VulnerablePackages": [
                {"Name": "orm", "Version": "1.0", "FixedInVersion": "1.1", "PackageManager": "NPM"}
            ],
        }
    ],
}

DEFENDED = {
    "deviceName": "app",
    "softwareName": "orm",
    "softwareVersion": "1.0",
    "cveId": CVE,
    "vulnerabilitySeverityLevel": "High",
    "recommendedSecurityUpdateId": "5000001",
}
DEFENDER = {"@odata.context": "https://api.securitycenter.example/$metadata", "value": [DEFENDED]}
HUNTED = {name[0].upper() + name[1:]: value for name, value in DEFENDED.items()}

NUCLEI = {
    "template-id": "orm-sqli",
    "info": {
        "name": "SQL commands",
        "description": TEXT,
        "severity": "high",
        "remediation": "Upgrade.",
        "classification": {"cve-id": [CVE.lower()], "cwe-id": ["cwe-89"], "cvss-metrics": V3},
    },
    "host": "https://app:8443",
    "matched-at": "https://admin:secret@app:8443/list?filter=x9f3",
}

_XRAY_ISSUE = {"issue_id": "XRAY-1", "summary": TEXT, "severity": "High"}
_XRAY_CVE = {"cve": CVE, "cwe": ["CWE-89"], "cvss_v3_vector": V3}
_XRAY_OLD_CVE = {"cve": CVE, "cwe": ["CWE-89"], "cvss_v3": f"9.8/{V3}"}
XRAY_ROW = _XRAY_ISSUE | {
    "cves": [_XRAY_CVE],
    "vulnerable_component": "npm://orm:1.0",
    "impacted_artifact": "docker://app",
    "fixed_versions": ["1.1"],
}
_XRAY_EXPORTED = _XRAY_ISSUE | {
    "source_comp_id": "npm://orm:1.0",
    "component_versions": {"fixed_versions": ["≥ 1.1"], "more_details": {"cves": [_XRAY_OLD_CVE]}},
}
_XRAY_SUMMARISED = _XRAY_ISSUE | {
    "cves": [_XRAY_OLD_CVE],
    "components": [{"component_id": "orm", "version": "1.0", "pkg_type": "Npm", "fixed_versions": ["[1.1]"]}],
}
XRAY_SCAN = {
    "scan_id": "1",
    "component_id": "docker://app",
    "status": "completed",
    "vulnerabilities": [
        _XRAY_ISSUE | {"cves": [_XRAY_CVE], "components": {"npm://orm:1.0": {"fixed_versions": ["[1.1]"]}}}
    ],
}
XRAY_SIMPLE = {
    "issueId": "XRAY-1",
    "summary": TEXT,
    "severity": "High",
    "cves": [{"id": CVE, "cwe": ["CWE-89"], "cvssV3Vector": V3}],
    "impactedPackageName": "orm",
    "impactedPackageVersion": "1.0",
    "impactedPackageType": "npm",
    "fixedVersions": ["[1.1]"],
    "impactPaths": [[{"name": "app"}, {"name": "orm"}]],
}

HARBOR = {
    "generated_at": "2030-01-05T10:00:00Z",
    "scanner": {"name": "Trivy"},
    "artifact": {"repository_name": "app"},
    "vulnerabilities": [
        {
            "id": CVE,
            "package": "orm",
            "version": "1.0",
            "fix_version": "1.1",
            "severity": "High",
            "description": TEXT,
            "cwe_ids": ["CWE-89"],
            "vendor_attributes": {"CVSS": {"redhat": {"V2Vector": V2, "V3Vector": V3}}},
        }
    ],
}

_PRISMA_FLAW = {
    "status": "fixed in 1.1",
    "description": TEXT,
    "severity": "important",
    "packageName": "orm",
    "packageVersion": "1.0",
}
PRISMA_RESULT = {
    "name": "app",
    "distro": "Alpine Linux v3.20",
    "vulnerabilityDistribution": {},
    "packages": [{"type": "os", "name": "orm", "version": "1.0"}],
    "vulnerabilities": [_PRISMA_FLAW | {"id": CVE, "vector": V3}],
}
_PRISMA_IMAGE = {
    "repoTag": {"registry": "", "repo": "app", "tag": ""},
    "vulnerabilityDistribution": {},
    "packages": [{"pkgsType": "nodejs", "pkgs": [{"name": "orm", "version": "1.0"}]}],
    "vulnerabilities": [_PRISMA_FLAW | {"id": 49, "cve": CVE, "vecStr": V3}],
}

_WIZ_FLAW = {"name": CVE, "severity": "HIGH", "fixedVersion": "1.1", "description": TEXT}
WIZ = {
    "status": {"state": "SUCCESS"},
    "scanOriginResource": {"name": "app"},
    "result": {"osPackages": [{"name": "orm", "version": "1.0", "vulnerabilities": [_WIZ_FLAW]}]},
}
_WIZ_NODE = _WIZ_FLAW | {
    "detailedName": "orm",
    "version": "1.0",
    "remediation": "npm update orm",
    "vulnerableAsset": {"name": "app"},
}

AUDITED_CRATE = {
    "advisory": {"id": "RUSTSEC-2030-0001", "aliases": [CVE], "description": TEXT, "cvss": V3},
    "versions": {"patched": [">=1.1, <2"]},
    "package": {"name": "orm", "version": "1.0"},
}
CARGO_AUDIT = {"database": {}, "lockfile": {}, "vulnerabilities": {"list": [AUDITED_CRATE]}, "warnings": {}}

GO_CONFIG = {"config": {"protocol_version": "v1.0.0", "scan_level": "symbol"}}
GO_SBOM = {"SBOM": {"modules": [{"path": "app"}, {"path": "orm", "version": "1.0"}]}}
GO_RECORD = {"osv": {"id": "GO-2030-0001", "aliases": [CVE], "details": TEXT}}


def go_finding(**frame):
    trace = [{"module": "orm", "version": "1.0", **frame}]
    return {"finding": {"osv": "GO-2030-0001", "fixed_version": "1.1", "trace": trace}}


GOVULNCHECK = [GO_CONFIG, GO_SBOM, go_finding(), GO_RECORD, go_finding(package="orm", function="Filter")]

RAPID7_XML = f"""<NexposeReport version="2.0"><scans>
<scan name="s" status="finished" endTime="20300105T100000000"/></scans>
<nodes><node address="192.0.2.1"><names><name>app</name></names><endpoints>
<endpoint protocol="tcp" port="443"><services><service><tests>
<test id="ORM-sqli" status="vulnerable-version"/></tests>
</service></services></endpoint></endpoints></node></nodes><VulnerabilityDefinitions>
<vulnerability id="orm-sqli" title="SQL commands" severity="7" cvssVector="({V2})">
<description><Paragraph>{TEXT}</Paragraph></description>
<solution><Paragraph>Upgrade.</Paragraph></solution>
<references><reference source="CVE">{CVE}</reference></references></vulnerability>
</VulnerabilityDefinitions></NexposeReport>"""
RAPID7_CSV = f"""Asset IP Address,Asset Names,Service Port,Service Protocol,Vulnerability Test Result Code,\
Vulnerability ID,Vulnerability CVE IDs,Vulnerability Severity Level,Vulnerability Title,\
Vulnerability Description,Vulnerability CVSS Vector,Vulnerability Solution
192.0.2.1,"app,APP",443,tcp,vv,orm-sqli,{CVE},7,SQL commands,{TEXT},({V2}),Upgrade.
"""

OPENVAS_XML = f"""<report><report><scan_run_status>Done</scan_run_status><results><result>
<name>SQL commands</name><host>192.0.2.1<hostname>app</hostname></host><port>443/tcp</port>
<detection><result><details/></result></detection>
<nvt oid="1.3.6.1.4.1.25623.1.0.1"><tags>cvss_base_vector={V2}|summary={TEXT}|solution=Upgrade.
</tags>
<refs><ref type="cve" id="{CVE}"/></refs></nvt><threat>High</threat><severity>7.5</severity></result>
</results><result_count>1<filtered>1</filtered></result_count>
<host><ip>192.0.2.1</ip><end>2030-01-05T10:00:00Z</end></host></report></report>"""

_QID = f"""<TITLE>SQL commands</TITLE><SOLUTION><![CDATA[Upgrade.<P>]]></SOLUTION><CVSS3_BASE>7.5</CVSS3_BASE>
<CVSS_BASE>7.5 ({V2})</CVSS_BASE><CVE_ID_LIST><CVE_ID><ID>{CVE}</ID></CVE_ID></CVE_ID_LIST>"""
QUALYS_XML = f"""<?xml version="1.0"?><!DOCTYPE ASSET_DATA_REPORT SYSTEM "asset_data_report.dtd">
<ASSET_DATA_REPORT><HOST_LIST><HOST><IP>192.0.2.1</IP><DNS>app</DNS>
<VULN_INFO_LIST><VULN_INFO><QID>7</QID><TYPE>Vuln</TYPE><PORT>443</PORT><PROTOCOL>tcp</PROTOCOL><VULN_STATUS>Active</VULN_STATUS></VULN_INFO>
</VULN_INFO_LIST></HOST></HOST_LIST><GLOSSARY><VULN_DETAILS_LIST><VULN_DETAILS><QID>7</QID>
<SEVERITY>4</SEVERITY><THREAT>{TEXT}</THREAT>{_QID}</VULN_DETAILS></VULN_DETAILS_LIST></GLOSSARY>
</ASSET_DATA_REPORT>"""
QUALYS_SCAN = f"""<SCAN><HEADER><KEY value="STATUS">FINISHED</KEY></HEADER><IP value="192.0.2.1" name="app">
<VULNS><CAT port="443" protocol="tcp"><VULN number="7" severity="4"><DIAGNOSIS>{TEXT}</DIAGNOSIS>
{_QID}</VULN>
</CAT></VULNS></IP></SCAN>"""

DEFENDER_CSV = f"""DeviceName,SoftwareName,SoftwareVersion,CveId,VulnerabilitySeverityLevel,\
RecommendedSecurityUpdate
app,orm,1.0,{CVE},High,1.1
"""
PRISMA_CSV = f"""Registry,Repository,Tag,Distro,CVE ID,Compliance ID,Type,Severity,Packages,Source Package,\
Package Version,Fix Status,Description
,app,,debian-12,,41,CIS,high,,,,,The image runs as root.
,app,,debian-12,{CVE},46,OS,high,"liborm,orm",orm,1.0,fixed in 1.1,{TEXT}
"""
WIZ_CSV = f"""ID,Name,FindingStatus,VendorSeverity,Remediation,DetailedName,Version,FixedVersion,AssetName,\
Status,CVEDescription
1,{CVE},Open,High,npm update orm,orm,1.0,1.1,app,Inactive,{TEXT}
"""
DEPENDENCY_CHECK_CSV = f"""Project,DependencyName,Description,Identifiers,CVE,CWE,Vulnerability,\
CVSSv3_BaseSeverity,CVSSv3
app,orm.js,Maps rows to objects.,{PURL},{CVE},CWE-89 SQL Injection,{TEXT},HIGH,{V3}
"""

_PACKAGE = {"asset": "app", "package": "orm", "version": "1.0", "fix": "1.1", "severity": "high"}
_NPM, _BY_PURL = _PACKAGE | {"ecosystem": "npm"}, _PACKAGE | {"purl": PURL}
_PORT = {
    "asset": "app",
    "location": "443/tcp",
    "fix": "Upgrade.",
    "severity": "high",
    "check": "SQL commands",
}
_KB = _PACKAGE | {"fix": "KB5000001"}
_GO = _PACKAGE | {"severity": None, "ecosystem": "golang"}
_FULL, _NO_CWE, _ONLY_TEXT = (TEXT, ("CWE-89",), V3), (TEXT, (), V3), (TEXT, (), None)
_CHECK, _NOTHING = (TEXT, (), V2), ("", (), None)

# For each form: the report; the flaw's description, CWEs and vector; and the fields of its finding.
REPORTS = {
    "snyk": (SNYK, _FULL, _NPM),
    "snyk projects": ([SNYK, SNYK | {"ok": True, "vulnerabilities": []}], _FULL, _NPM),
    "dependency-check": (DEPENDENCY_CHECK, _FULL, _BY_PURL),
    "dependency-check xml": (DEPENDENCY_CHECK_XML, _FULL, _BY_PURL),
    "dependency-check csv": (DEPENDENCY_CHECK_CSV, _FULL, _BY_PURL | {"fix": None}),
    "dependency-track": (DEPENDENCY_TRACK, _FULL, _BY_PURL),
    "dependency-track api": ([TRACKED], _FULL, _BY_PURL),
    "gitlab": (GITLAB, _FULL, _PACKAGE | {"ecosystem": "deb"}),
    "inspector": ({"findings": [INSPECTED]}, _NO_CWE, _PACKAGE | {"ecosystem": "rpm"}),
    "inspector finding": (INSPECTED, _NO_CWE, _PACKAGE | {"ecosystem": "rpm"}),
    "security hub": ({"Findings": [HUB_FINDING]}, _NO_CWE, _NPM),
    "security hub list": ([HUB_FINDING], _NO_CWE, _NPM),
    "defender": (DEFENDER, _NOTHING, _KB),
    "defender hunting": ({"Schema": [{"Name": "CveId"}], "Results": [HUNTED]}, _NOTHING, _KB),
    "defender export": ([HUNTED | {"DeviceId": "1", "CveId": cve} for cve in (CVE, None)], _NOTHING, _KB),
    "defender csv": (DEFENDER_CSV, _NOTHING, _PACKAGE),
    "nuclei": (NUCLEI, _FULL, _PORT | {"location": "https://app:8443/list"}),
    "xray report": ({"total_rows": 1, "rows": [XRAY_ROW]}, _FULL, _NPM),
    "xray export": ({"total_count": 1, "data": [_XRAY_EXPORTED]}, _FULL, _NPM | {"asset": None}),
    "xray summary": (
        {"artifacts": [{"general": {"name": "app"}, "issues": [_XRAY_SUMMARISED]}]},
        _FULL,
        _NPM,
    ),
    "xray scan": ([XRAY_SCAN], _FULL, _NPM),
    "xray simple": ({"vulnerabilities": [XRAY_SIMPLE], "securityViolations": None}, _FULL, _NPM),
    "harbor": (HARBOR, _FULL, _PACKAGE),
    "harbor api": ({"application/vnd.security.vulnerability.report; version=1.1": HARBOR}, _FULL, _PACKAGE),
    "prisma": ({"results": [PRISMA_RESULT]}, _NO_CWE, _PACKAGE | {"ecosystem": "apk"}),
    "prisma api": ([_PRISMA_IMAGE], _NO_CWE, _NPM),
    "prisma ci": ([{"entityInfo": _PRISMA_IMAGE}], _NO_CWE, _NPM),
    "prisma csv": (PRISMA_CSV, _ONLY_TEXT, _PACKAGE | {"ecosystem": "deb"}),
    "wiz": (WIZ, _ONLY_TEXT, _PACKAGE),
    "wiz api": ({"data": {"vulnerabilityFindings": {"nodes": [_WIZ_NODE]}}}, _ONLY_TEXT, _NPM),
    "wiz csv": (WIZ_CSV, _ONLY_TEXT, _NPM),
    "cargo audit": (CARGO_AUDIT, _NO_CWE, _GO | {"asset": None, "ecosystem": "cargo"}),
    "govulncheck": ("\n".join(json.dumps(message, indent=2) for message in GOVULNCHECK), _ONLY_TEXT, _GO),
    "govulncheck lines": ("\n".join(map(json.dumps, GOVULNCHECK)), _ONLY_TEXT, _GO),
    "govulncheck list": (GOVULNCHECK, _ONLY_TEXT, _GO),
    "rapid7 xml": (RAPID7_XML, _CHECK, _PORT),
    "rapid7 csv": (RAPID7_CSV, _CHECK, _PORT),
    "openvas xml": (OPENVAS_XML, _CHECK, _PORT),
    "qualys xml": (QUALYS_XML, _CHECK, _PORT),
    "qualys scan": (QUALYS_SCAN, _CHECK, _PORT),
}


def as_bytes(report):
    return (report if isinstance(report, str) else json.dumps(report)).encode()
