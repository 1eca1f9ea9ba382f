"""CWE and CAPEC, from MITRE's XML downloads."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from cvelens.knowledge.graph import NVD_VIEW, Entry, Example, Kind, Knowledge, Link, Prose, Relation

# CWE 5.0 renamed Category to Grouping, and changed nothing else about it.
_CWE_KINDS = {
    "Weakness": Kind.WEAKNESS,
    "Category": Kind.CATEGORY,
    "Grouping": Kind.CATEGORY,
    "View": Kind.VIEW,
}
_RESEARCH_VIEW = "1000"


def parse_cwe(root: Element) -> Knowledge:
    """The weaknesses, categories and views of a CWE catalogue in schema 7 (CWE 4) or 8 (CWE 5)."""
    prose: dict[str, Prose] = {}
    catalogue = Knowledge({"cwe": root.attrib["Version"]}, [], [], prose)
    for tag, kind in _CWE_KINDS.items():
        for node in root.iterfind(f"*/{{*}}{tag}"):
            cwe = f"CWE-{node.attrib['ID']}"
            usage = _text(node, "Mapping_Notes/Usage") or None
            abstraction = node.get("Abstraction", kind.title())
            catalogue.entries.append(
                Entry(cwe, kind, node.attrib["Name"], _is_active(node), abstraction, usage)
            )
            catalogue.links.extend(_cwe_links(cwe, node))
            prose[cwe] = Prose(
                definition=_text(node, "Description") or _text(node, "Summary") or _text(node, "Objective"),
                details=" ".join(_texts(node, "Extended_Description") + _texts(node, "Technical_Nuance")),
                terms=_texts(node, "Alternate_Terms/Alternate_Term/Term"),
                examples=tuple(
                    Example(_text(example, "Description"), _texts(example, "Reference"))
                    for example in _find(node, "Observed_Examples/Observed_Example")
                ),
                mitigations=_texts(node, "Potential_Mitigations/Mitigation/Description"),
            )
    catalogue.entries.sort(key=lambda entry: int(entry.id.removeprefix("CWE-")))
    return catalogue


def parse_capec(root: Element) -> Knowledge:
    """The attack patterns of a CAPEC catalogue, with their links to CWE and ATT&CK."""
    prose: dict[str, Prose] = {}
    catalogue = Knowledge({"capec": root.attrib["Version"]}, [], [], prose)
    for node in _find(root, "Attack_Patterns/Attack_Pattern"):
        capec = f"CAPEC-{node.attrib['ID']}"
        catalogue.entries.append(
            Entry(capec, Kind.PATTERN, node.attrib["Name"], _is_active(node), node.get("Abstraction"))
        )
        catalogue.links.extend(_capec_links(capec, node))
        prose[capec] = Prose(
            definition=_text(node, "Description"),
            details=_text(node, "Extended_Description"),
            mitigations=_texts(node, "Mitigations/Mitigation"),
        )
    return catalogue


def _cwe_links(cwe: str, node: Element) -> Iterator[Link]:
    for related in _find(node, "Related_Weaknesses/Related_Weakness[@Nature='ChildOf']"):
        if related.get("View_ID") == _RESEARCH_VIEW:
            yield Link(cwe, Relation.CHILD_OF, f"CWE-{related.get('CWE_ID')}")
        # The view lists only its top level. The rest belong to it by having a parent in it.
        elif f"CWE-{related.get('View_ID')}" == NVD_VIEW:
            yield Link(cwe, Relation.MEMBER_OF, NVD_VIEW)
    for member in _find(node, "*/Has_Member"):
        yield Link(f"CWE-{member.get('CWE_ID')}", Relation.MEMBER_OF, cwe)
    for pattern in _find(node, "Related_Attack_Patterns/Related_Attack_Pattern"):
        yield Link(cwe, Relation.EXPLOITED_BY, f"CAPEC-{pattern.get('CAPEC_ID')}")


def _capec_links(capec: str, node: Element) -> Iterator[Link]:
    for parent in _find(node, "Related_Attack_Patterns/Related_Attack_Pattern[@Nature='ChildOf']"):
        yield Link(capec, Relation.CHILD_OF, f"CAPEC-{parent.get('CAPEC_ID')}")
    for weakness in _find(node, "Related_Weaknesses/Related_Weakness"):
        yield Link(f"CWE-{weakness.get('CWE_ID')}", Relation.EXPLOITED_BY, capec)
    for number in _texts(node, "Taxonomy_Mappings/Taxonomy_Mapping[@Taxonomy_Name='ATTACK']/Entry_ID"):
        yield Link(capec, Relation.MAPS_TO, f"T{number}")


def _is_active(node: Element) -> bool:
    return node.get("Status") != "Deprecated"


def _find(node: Element, path: str) -> list[Element]:
    """Search in any namespace: MITRE changes it with each major schema version."""
    return node.findall("/".join(f"{{*}}{step}" for step in path.split("/")))


def _texts(node: Element, path: str) -> tuple[str, ...]:
    return tuple(" ".join(" ".join(found.itertext()).split()) for found in _find(node, path))


def _text(node: Element, path: str) -> str:
    return " ".join(_texts(node, path))
