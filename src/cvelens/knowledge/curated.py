"""What MITRE has published about single CVEs and their techniques.

There are two sources: the mappings of its Center for Threat-Informed Defense (CTID), and those procedures
in ATT&CK that name a CVE.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cvelens.domain.report import Role
from cvelens.knowledge.graph import Example, Kind, Knowledge, Relation

EXPLOITS = ("T1068", "T1189", "T1190", "T1203", "T1210", "T1211", "T1212")
"""The techniques that ATT&CK defines as the exploitation of a vulnerability."""
_RECONNAISSANCE, _RESOURCE_DEVELOPMENT = "TA0043", "TA0042"
_USE_OF_A_CVE = re.compile(
    r"\b(?:(?:us|exploit|leverag)(?:e|es|s|ed|ing)?|exploitation of|via|the) (CVE-\d{4}-\d+)", re.IGNORECASE
)


class CuratedLabel(NamedTuple):
    technique: str
    """As it was published. ATT&CK may have revoked it since."""
    role: Role | None
    used_by: tuple[str, ...] = ()
    """The groups, campaigns and software whose procedures say so. Empty for a label of CTID's."""


Curated = Mapping[str, Sequence[CuratedLabel]]
"""The labels of each CVE that has any."""


def ctid_role(published: str) -> Role | None:
    """The role that a column or mapping type of CTID's stands for."""
    name = published.removesuffix("_technique")
    return Role(name) if name in Role else None


def with_procedures(curated: Curated, knowledge: Knowledge) -> Curated:
    """CTID's labels in `curated`, and those from the procedures in `knowledge`, which must have its prose."""
    labels = {cve: [label for label in own if not label.used_by] for cve, own in curated.items()}
    for (cve, technique), actors in sorted(_reported_uses(knowledge).items()):
        role = Role.EXPLOITATION if technique in EXPLOITS else Role.PRIMARY_IMPACT
        labels.setdefault(cve, []).append(CuratedLabel(technique, role, tuple(sorted(actors))))
    return labels


def _reported_uses(knowledge: Knowledge) -> dict[tuple[str, str], set[str]]:
    """For a CVE and a technique, who used the one for the other."""
    actors = defaultdict(set)
    for technique in knowledge.ids(Kind.TECHNIQUE) + knowledge.ids(Kind.SUBTECHNIQUE):
        # Scanning for a CVE, or buying an exploit for it, says nothing of what it enables.
        if {_RECONNAISSANCE, _RESOURCE_DEVELOPMENT} & set(knowledge.targets(technique, Relation.ACHIEVES)):
            continue
        for procedure in knowledge.prose[technique].examples:
            for cve in _cves_used(procedure, technique):
                actors[cve, technique].add(procedure.actor or "unnamed")
    return actors


def _cves_used(procedure: Example, technique: str) -> Sequence[str]:
    """Under other techniques than exploits, a CVE is often only mentioned, or part of a citation's title."""
    if technique in EXPLOITS or not procedure.cves:
        return procedure.cves
    return [cve.upper() for cve in _USE_OF_A_CVE.findall(procedure.text)]
