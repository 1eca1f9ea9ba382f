"""A scan of an image, and VEX documents in each format."""

CVE = "CVE-2030-0001"
IMAGE = "ghcr.io/acme/shop:1.2"
DIGEST = "sha256:" + "ab" * 32
ORM = "pkg:npm/%40acme/orm@1.0.0"


def entry(purl=ORM, name="@acme/orm", version="1.0.0", **fields):
    """One of Trivy's vulnerabilities."""
    return {
        "VulnerabilityID": CVE,
        "PkgName": name,
        "PkgIdentifier": {"PURL": purl},
        "InstalledVersion": version,
        "FixedVersion": "9.0.0",
        "Status": "fixed",
        "Severity": "CRITICAL",
        "Description": "SQL injection in the query builder lets remote attackers run arbitrary SQL commands.",
    } | fields


def trivy(*entries, image=IMAGE, target="app/package-lock.json"):
    return {
        "SchemaVersion": 2,
        "ArtifactName": image,
        "Metadata": {"RepoDigests": [f"ghcr.io/acme/shop@{DIGEST}"]},
        "Results": [{"Target": target, "Vulnerabilities": list(entries or [entry()])}],
    }


def openvex(product=ORM, *parts, **fields):
    statement = {
        "vulnerability": {"name": CVE},
        "products": [{"@id": product, "subcomponents": [{"@id": part} for part in parts]}],
        "status": "not_affected",
        "justification": "vulnerable_code_not_in_execute_path",
        "impact_statement": "Only the tests build queries.",
    }
    return {"@context": "https://openvex.dev/ns/v0.2.0", "statements": [statement | fields]}


def cyclonedx(reference=ORM, versions=(), **fields):
    analysis = {
        "state": "not_affected",
        "justification": "code_not_reachable",
        "detail": "Only the tests build queries.",
    }
    affects = [{"ref": reference, "versions": list(versions)}]
    return {
        "bomFormat": "CycloneDX",
        "vulnerabilities": [{"id": CVE, "analysis": analysis, "affects": affects}],
    } | fields


def csaf(purl=ORM, within=None, branch=("product_version", "1.0.0")):
    """On a package or, with `within`, on that package as a component of another."""

    def product(id, purl):
        return {"product_id": id, "name": f"Product {id}", "product_identification_helper": {"purl": purl}}

    tree = {"branches": [{"category": branch[0], "name": branch[1], "product": product("A", purl)}]}
    if within:
        link = {"product_reference": "A", "relates_to_product_reference": "B"}
        tree["full_product_names"] = [product("B", within)]
        tree["relationships"] = [link | {"full_product_name": {"product_id": "AB", "name": "A in B"}}]
    ids = ["AB" if within else "A"]
    statement = {
        "cve": CVE,
        "product_status": {"known_not_affected": ids},
        "flags": [{"label": "vulnerable_code_not_in_execute_path", "product_ids": ids}],
        "threats": [{"category": "impact", "details": "Only the tests build queries.", "product_ids": ids}],
    }
    return {"document": {"csaf_version": "2.0"}, "product_tree": tree, "vulnerabilities": [statement]}
