"""The parts of the store that can be updated apart."""

from enum import StrEnum


class Topic(StrEnum):
    CVES = "cves"
    KEV = "kev"
    EPSS = "epss"
    CWE = "cwe"
    CAPEC = "capec"
    ATTACK = "attack"
    LABELS = "labels"
