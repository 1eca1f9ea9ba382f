"""The ids of CWE, CAPEC and ATT&CK entries: what kind an id is, without a catalogue at hand."""

import re
from enum import StrEnum
from functools import lru_cache


class IdKind(StrEnum):
    """The value is the kind's name in a message."""

    CWE = "CWE"
    """A weakness, a category or a view. Only the catalogue can tell which."""
    CAPEC = "attack pattern"
    TECHNIQUE = "technique"
    """A technique or a sub-technique."""
    TACTIC = "tactic"
    MITIGATION = "mitigation"
    DETECTION = "detection strategy"


_FORMS = {
    IdKind.CWE: re.compile(r"CWE-\d+"),
    IdKind.CAPEC: re.compile(r"CAPEC-\d+"),
    IdKind.TECHNIQUE: re.compile(r"T\d+(\.\d+)?"),
    IdKind.TACTIC: re.compile(r"TA\d+"),
    IdKind.MITIGATION: re.compile(r"M\d+"),
    IdKind.DETECTION: re.compile(r"DET\d+"),
}


@lru_cache(maxsize=1024)
def kind_of(entry_id: str) -> IdKind | None:
    """The kind of an id in MITRE's own spelling, such as `CWE-79` or `T1059.007`. None for anything else."""
    return next((kind for kind, form in _FORMS.items() if form.fullmatch(entry_id)), None)


def without_subtechnique(entry_id: str) -> str:
    """`T1059` for `T1059.007`, and any other id as it is."""
    return entry_id.partition(".")[0]
