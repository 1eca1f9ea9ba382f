"""CSAF 2.0 and 2.1: security advisories and VEX."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from cvelens.domain.ids import public_id
from cvelens.domain.vulnerability import Finding, FixState, VexAnalysis, Vulnerability
from cvelens.readers.columns import bare_name
from cvelens.readers.findings import best_vector, finding, prose
from cvelens.readers.node import Node
from cvelens.readers.words import rating, severity_of

_VERSIONS = ("cvss_v3", "cvss_v4", "cvss_v2")
_NO_FIX = {"none_available": FixState.NO_FIX, "no_fix_planned": FixState.WILL_NOT_FIX}


class _Product(NamedTuple):
    asset: str
    package: str = ""
    version: str = ""
    purl: str = ""
    release: str = ""
    """Like `product_purl`, that of the asset, where `version` and `purl` can be its package's."""
    product_purl: str = ""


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
            is_vex=True,
        )
        row = replace(row, issued=True)
        by_product = groupby(_findings(entry, scores, products, groups), key=lambda pair: pair[0])
        yield from [
            replace(row, findings=tuple(found for _, found in pairs), release=release, product_purl=purl)
            for (release, purl), pairs in by_product
        ] or [row]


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
) -> Iterator[tuple[tuple[str, str], Finding]]:
    """Each product's status, after the release and the package URL of its asset."""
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
    unfixed = {
        product: _NO_FIX[remedy.text("category")]
        for remedy in entry.each("remediations")
        if remedy.text("category") in _NO_FIX
        for product in _products_of(remedy, groups)
    }
    justifications = _justifications(entry, groups)
    for status, listed in entry.members("product_status"):
        for product in listed.texts() if status != "recommended" else ():
            asset, package, version, purl, release, product_purl = products.get(product) or _Product(product)
            severity = impacts.get(product) or impacts.get("") or rated.get(product, "")
            fix, no_fix = fixes.get(product, ""), unfixed.get(product)
            found = finding(asset, package, version, fix, severity, status, purl=purl, if_unfixed=no_fix)
            if status == "known_not_affected":
                found = replace(found, analysis=justifications.get(product) or justifications.get(""))
            yield (release, product_purl), found


def _justifications(entry: Node, groups: dict[str, list[str]]) -> dict[str, VexAnalysis]:
    """Why each product is not affected: a flag's label, and a threat that states the impact in words."""
    labels = {
        product: flag.text("label") for flag in entry.each("flags") for product in _products_of(flag, groups)
    }
    details = {
        product: threat.text("details")
        for threat in entry.each("threats")
        if threat.text("category") == "impact" and not severity_of(threat.text("details"))
        for product in _products_of(threat, groups)
    }
    return {
        product: VexAnalysis("not_affected", labels.get(product, ""), detail=details.get(product, ""))
        for product in labels | details
    }


def _products_of(remark: Node, groups: dict[str, list[str]]) -> list[str]:
    """The ids of the products that a threat or remediation is about, by themselves or by their groups."""
    if not (remark.at("product_ids") or remark.at("group_ids")):
        return [""]
    grouped = (product for group in remark.texts("group_ids") for product in groups.get(group, ()))
    return [*remark.texts("product_ids"), *grouped]


def _products(tree: Node) -> dict[str, _Product]:
    """What each product id stands for. A relationship makes one product a package of another."""
    named: dict[str, _Product] = {}
    for product, branch in (*((listed, "") for listed in tree.each("full_product_names")), *_leaves(tree)):
        name = product.text("name")
        version = "" if branch == name else branch
        named[product.text("product_id")] = _Product(name, version=version, product_purl=_purl(product))
    for link in tree.each("relationships"):
        part, whole = link.text("product_reference"), link.text("relates_to_product_reference")
        package, asset = named.get(part) or _Product(part), named.get(whole) or _Product(whole)
        named[link.text("full_product_name", "product_id")] = _Product(
            asset.asset,
            package.asset,
            package.version,
            package.purl or package.product_purl,
            asset.release if asset.package else asset.version,
            asset.product_purl,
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
