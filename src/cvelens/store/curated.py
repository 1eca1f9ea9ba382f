"""Reading CTID's mapping of KEV from the store, in place of the one that came with the models."""

from collections import defaultdict

from cvelens.knowledge.curated import Curated, CuratedLabel, ctid_role
from cvelens.store.store import Store

_KEV_LABELS = "SELECT cve, technique, role FROM attack_labels WHERE dataset = 'kev' ORDER BY rowid"


def with_stored_mapping(built_in: Curated, store: Store) -> Curated:
    """For each CVE in the stored mapping, its labels replace CTID's earlier ones. Procedures are kept."""
    stored = defaultdict(list)
    for cve, technique, role in store.rows(_KEV_LABELS):
        stored[cve].append(CuratedLabel(technique, ctid_role(role)))
    for cve, labels in stored.items():
        labels.extend(label for label in built_in.get(cve, ()) if label.used_by)
    return {**built_in, **stored}
