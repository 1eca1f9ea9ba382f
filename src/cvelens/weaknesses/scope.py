"""Which CWE entries each scope allows as predictions."""

from collections.abc import Sequence

import numpy as np

from cvelens.domain.options import Scope
from cvelens.knowledge import Kind, Knowledge, Relation
from cvelens.knowledge.graph import NVD_VIEW
from cvelens.models.arrays import Mask


def admitted_columns(scope: Scope, knowledge: Knowledge, ids: Sequence[str]) -> Mask:
    """For each of an engine's `ids`, whether it is in the scope."""
    return np.array([admits(scope, knowledge, cwe) for cwe in ids], bool)


def admits(scope: Scope, knowledge: Knowledge, cwe: str) -> bool:
    if cwe not in knowledge or knowledge[cwe].kind is not Kind.WEAKNESS:
        return False
    entry = knowledge[cwe]
    match scope:
        case Scope.ALLOWED:
            return entry.usage in ("Allowed", "Allowed-with-Review")
        case Scope.FINE:
            return entry.usage == "Allowed" and entry.abstraction in ("Base", "Variant")
        case Scope.NVD:
            return NVD_VIEW in knowledge.targets(cwe, Relation.MEMBER_OF)
        case Scope.ALL:
            return True
