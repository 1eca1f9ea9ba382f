"""The user's own copy of the CVEs, KEV, EPSS and MITRE's catalogues, and what keeps it current."""

from cvelens.store.store import Store

__all__ = ["Store"]
