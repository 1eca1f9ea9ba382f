"""CWE, CAPEC and ATT&CK as one graph."""

from cvelens.knowledge.graph import Entry, Example, Kind, Knowledge, Link, Prose, Relation

__all__ = ["Entry", "Example", "Kind", "Knowledge", "Link", "Prose", "Relation"]
