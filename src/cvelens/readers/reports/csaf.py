"""CSAF 2.0 and 2.1: security advisories and VEX."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from cvelens.domain.ids import public_id
from cvelens.domain.vulnerability import Finding, Vulnerability
from cvelens.readers.columns import bare_name
from cvelens.readers.findings import best_vector, finding, prose
from cvelens.readers.node import Node
from cvelens.readers.words import rating, severity_of

_VERSIONS = ("cvss_v3", "cvss_v4", "cvss_v2")


class _Product(NamedTuple):
    asset: str
    package: str = ""
    version: str = ""
    purl: str = ""


def is_document(advisory: Node) -> bool:
    return "csaf_version" in advisory.at("document")


def read(advisory: Node) -> Iterator[Vulnerability]:
    document, products = advisory.at("document"), _products(advisory.at("product_tree"))
    groups = {
        group.text("group_id"): group.texts("product_ids")
        for group in advisory.each("product_tree", "product_groups")
    }
    entries = list(advisory.each("vulnerabilities"))
    for number, entry in enumerate(entries, 1):
        # Most other ids are bug numbers, which several flaws can share.
        others = [other.text("text") for other in entry.each("ids")]
        public = list(filter(None, map(public_id, others)))
        own = document.text("tracking", "id") + (f"#{number}" if len(entries) > 1 else "")
        text = _notes(entry) or (_notes(document) if len(entries) == 1 else "")
        scores = [*entry.each("scores"), *entry.each("metrics")]
        row = Vulnerability.of(
            entry.text("cve") or next(iter(public), own),
            text or entry.text("title"),
            ", ".join(cwe.text("id") for cwe in (entry.at("cwe"), *entry.each("cwes")) if cwe),
            best_vector(cvss.text("vectorString") for score in scores for cvss in _cvss(score)),
            aliases=public,
            findings=_findings(entry, scores, products, groups),
            is_vex=True,
        )
        yield replace(row, issued=True)


def _notes(holder: Node) -> str:
    """The notes that describe the flaw, without those on workarounds, products or the law."""
    notes = list(holder.each("notes"))
    described = [
        note.text("text")
        for note in notes
        if _category(note) in ("description", "summary") or "description" in note.text("title").lower()
    ]
    return prose(*(described or (note.text("text") for note in notes if _category(note) == "details")))


def _category(note: Node) -> str:
    return bare_name(note.text("category"))


def _cvss(score: Node) -> list[Node]:
    return list(filter(None, map((score.at("content") or score).at, _VERSIONS)))


def _findings(
    entry: Node, scores: list[Node], products: dict[str, _Product], groups: dict[str, list[str]]
) -> Iterator[Finding]:
    # A threat that names no product is about all of them, and is filed under "".
    impacts = {
        product: threat.text("details")
        for threat in reversed(list(entry.each("threats")))
        if threat.text("category") == "impact" and severity_of(threat.text("details"))
        for product in _products_of(threat, groups)
    }
    rated = {
        product: cvss.text("baseSeverity") or rating(cvss.number("baseScore"))
        for score in scores
        for cvss in _cvss(score)[:1]
        for product in score.texts("products")
    }
    fixes = {
        product: remedy.text("url") or remedy.text("details")
        for remedy in entry.each("remediations")
        if remedy.text("category") == "vendor_fix"
        for product in _products_of(remedy, groups)
    }
    for status, listed in entry.members("product_status"):
        for product in listed.texts() if status != "recommended" else ():
            asset, package, version, purl = products.get(product) or _Product(product)
            severity = impacts.get(product) or impacts.get("") or rated.get(product, "")
            yield finding(asset, package, version, fixes.get(product, ""), severity, status, purl=purl)


def _products_of(remark: Node, groups: dict[str, list[str]]) -> list[str]:
    """The ids of the products that a threat or remediation is about, by themselves or by their groups."""
    if not (remark.at("product_ids") or remark.at("group_ids")):
        return [""]
    grouped = (product for group in remark.texts("group_ids") for product in groups.get(group, ()))
    return [*remark.texts("product_ids"), *grouped]


def _products(tree: Node) -> dict[str, _Product]:
    """What each product id stands for. A relationship makes one product a package of another."""
    named = {p.text("product_id"): _Product(p.text("name")) for p in tree.each("full_product_names")}
    purls = {p.text("product_id"): _purl(p) for p in tree.each("full_product_names")}
    for product, version in _leaves(tree):
        name = product.text("name")
        named[product.text("product_id")] = _Product(name, version="" if version == name else version)
        purls[product.text("product_id")] = _purl(product)
    for link in tree.each("relationships"):
        part, whole = link.text("product_reference"), link.text("relates_to_product_reference")
        package, asset = named.get(part) or _Product(part), named.get(whole) or _Product(whole)
        named[link.text("full_product_name", "product_id")] = _Product(
            asset.asset, package.asset, package.version, purls.get(part, "")
        )
    return named


def _purl(product: Node) -> str:
    helper = product.at("product_identification_helper")
    return helper.text("purl") or next(iter(helper.texts("purls")), "")


def _leaves(parent: Node) -> Iterator[tuple[Node, str]]:
    """Each product in a tree of branches, with its version."""
    for branch in parent.each("branches"):
        if product := branch.at("product"):
            yield (
                product,
                branch.text("name") if branch.text("category").startswith("product_version") else "",
            )
        yield from _leaves(branch)
