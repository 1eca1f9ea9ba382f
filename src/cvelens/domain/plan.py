"""The patch plan: open findings, grouped by the action that closes them."""

from enum import StrEnum

import msgspec

from cvelens.domain.priority import Tier


class Action(StrEnum):
    """The first two are the steps of a report's `plan`, and the others those of its `unfixed`."""

    UPGRADE = "upgrade"
    """Take one package to a version."""
    PATCH = "patch"
    """Follow one solution that the scanner gives in words, such as a vendor's patch."""
    NO_FIX = "no_fix"
    """The scanner says that no fix is out yet."""
    WILL_NOT_FIX = "will_not_fix"
    """The vendor has declined to fix it, or no longer supports the product."""
    FIX_UNKNOWN = "fix_unknown"
    """The scan does not say whether there is a fix."""


class Work(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """Some open findings that one action covers."""

    tier: Tier
    """That of the most urgent vulnerability."""
    reason: str
    """Why it stands where it does, in one line."""
    installed: tuple[str, ...]
    """The package's versions that were found, oldest first."""
    assets: tuple[str, ...]
    """Those that face the internet first, and then by criticality."""
    vulnerabilities: tuple[str, ...]
    """Ids, most urgent first."""
    exploited: tuple[str, ...]
    """Those of the ids that are known to be exploited."""
    new: tuple[str, ...]
    """Those of the ids that are new here since the baseline, or newly exploited."""
    due: str | None
    """The earliest of KEV's due dates."""
    findings: int


class Ticket(Work, frozen=True, kw_only=True):
    """One owner's part of a step."""

    owner: str | None


class PlanStep(Work, frozen=True, kw_only=True):
    action: Action
    package: str | None
    fix: str | None
    """The lowest version that fixes all of the step's findings, or the scanner's solution."""
    check: str | None
    """The title of the network scanner's check, where all the findings come from one."""
    ecosystem: str | None
    """The type of the package's URL, such as `npm`, whose rules ordered the versions."""
    share: float
    """Of the whole report's risk."""
    techniques: tuple[str, ...]
    """What its vulnerabilities let an attacker do, by exposure."""
    mitigations: tuple[str, ...] = ()
    detections: tuple[str, ...] = ()
    """With `mitigations`, what stands in where there is no fix. The Report's catalogue names both."""
    tickets: tuple[Ticket, ...] = ()
    """The step by owner, where any of its assets has one."""
