"""The hosts, images and projects that were scanned."""

from enum import StrEnum

import msgspec


class Criticality(StrEnum):
    """How much an asset matters to its owner, least first."""

    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    CRITICAL = "critical"


class Asset(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """An asset that a scan covered, with what `--assets` says of it. None is for what it does not say."""

    name: str
    internet_facing: bool | None = None
    criticality: Criticality | None = None
    owner: str | None = None
    scanned: str | None = None
    """The ISO date of its scan, where the report has one."""

    @property
    def is_described(self) -> bool:
        """Whether a table of assets has said anything of it."""
        return self.internet_facing is not None or bool(self.criticality or self.owner)
