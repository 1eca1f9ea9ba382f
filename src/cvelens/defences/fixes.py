"""What a finding's `fix` tells its owner to do: scanners give versions, ranges or a sentence."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from cvelens.defences.assets import system_of
from cvelens.defences.packages import Package, package_of
from cvelens.defences.versions import SYSTEM_ECOSYSTEMS, is_version, newer_than, system_marked_in
from cvelens.domain.plan import Action
from cvelens.domain.vulnerability import Finding, FixState

_SEPARATORS = re.compile(r"\s*(?:[,;|/\s]|\b(?:or|and)\b)+\s*")
# Within a distribution's version, a `~` or `^` is no operator.
_LOWER_BOUND = re.compile(r"(?<!\w)(?:>=|≥|==?|\^|~>?)\s*(?=v?\d)")
_OR_LATER = re.compile(r"(?:,? (?:or|and) (?:later|newer|higher|above)\.?|\+)$", re.IGNORECASE)
_UPPER_BOUND = re.compile(r"<=?\s*v?\d[\w.+-]*")
# npm audit names the direct dependency to upgrade where the flaw is in one of its own.
_OTHER_PACKAGE = re.compile(r"(@?[\w./-]+)@(\d\S*)")
_UPGRADE_TO = re.compile(
    r"(?:upgrade|update) to (?:(?P<product>[a-z][\w .+-]{0,60}?) )??(?:version )?"
    r"(?P<versions>\d[\w.-]*(?:(?:, | / |,? or )\d[\w.-]*)*),? or (?:later|newer|higher|above)\.?",
    re.IGNORECASE,
)
_NO_SOLUTION = re.compile(r"(?:there is )?no (?:known )?(?:solution|fix|patch)\b", re.IGNORECASE)
_SAYS_NOTHING = re.compile(r"n/?a|none|null|unknown(?: at this time)?\.?|no|yes|true|false|-*", re.IGNORECASE)
_LONGEST_LIST = 2_000
_WITHOUT_FIX: dict[FixState | None, Action] = {
    FixState.NO_FIX: Action.NO_FIX,
    FixState.WILL_NOT_FIX: Action.WILL_NOT_FIX,
}


class Remedy(NamedTuple):
    action: Action
    package: Package | None
    installed: str | None = None
    versions: tuple[str, ...] = ()
    """For an upgrade: the fixed versions above the installed one, oldest first."""
    solution: str | None = None
    """For a patch: the scanner's words."""


def remedies_for(findings: Sequence[Finding]) -> list[Remedy]:
    """One for each finding of one vulnerability.

    Where one scanner names no fix, another's upgrade of the same version of the same package holds.
    """
    remedies = list(map(remedy_for, findings))
    if all(remedy.action is not Action.FIX_UNKNOWN for remedy in remedies):
        return remedies
    upgrades = {_installation(remedy): remedy for remedy in remedies if remedy.versions and remedy.installed}
    return [
        upgrades.get(_installation(remedy), remedy) if remedy.action is Action.FIX_UNKNOWN else remedy
        for remedy in remedies
    ]


def _installation(remedy: Remedy) -> tuple[str | None, str | None]:
    return remedy.package.key if remedy.package else None, remedy.installed


def remedy_for(finding: Finding) -> Remedy:
    package = package_of(finding)
    if package and not package.distribution and package.ecosystem in SYSTEM_ECOSYSTEMS:
        package = package._replace(distribution=system_of(finding.location) or system_of(finding.asset))
    return _remedy(package, finding.version, finding.fix or "", finding.fix_state)


@lru_cache(maxsize=16384)
def _remedy(package: Package | None, installed: str | None, fix: str, state: FixState | None) -> Remedy:
    fix = " ".join(fix.split())
    if package and not package.ecosystem:
        package = package._replace(ecosystem=system_marked_in(installed or fix[:_LONGEST_LIST]))
    if _SAYS_NOTHING.fullmatch(fix):
        return Remedy(_WITHOUT_FIX.get(state, Action.FIX_UNKNOWN), package, installed)
    if _NO_SOLUTION.match(fix):
        return Remedy(_WITHOUT_FIX.get(state, Action.NO_FIX), package, installed)
    if other := _OTHER_PACKAGE.fullmatch(fix):
        package, installed, fix = Package(other[1], package.ecosystem if package else None), None, other[2]
    elif (advised := _UPGRADE_TO.fullmatch(fix[:_LONGEST_LIST])) and (package or _names_a_product(advised)):
        package, fix = package or Package(advised["product"], None), advised["versions"]
    versions = _versions_in(fix) if package else None
    if package is None or versions is None:
        return Remedy(Action.PATCH, package, installed, solution=fix)
    upgrades = newer_than(installed, versions, package.ecosystem)
    # A fix on older branches alone is no way forward.
    return Remedy(Action.UPGRADE if upgrades else Action.FIX_UNKNOWN, package, installed, upgrades)


def _names_a_product(advised: re.Match[str]) -> bool:
    return (advised["product"] or "version").lower() != "version"


def _versions_in(fix: str) -> list[str] | None:
    """The lower ends of a list such as `>=2.8.9 <3.0.0 || >=3.0.8`. None if it has other words."""
    if len(fix) > _LONGEST_LIST:
        return None
    listed = _LOWER_BOUND.sub("", _UPPER_BOUND.sub("", _OR_LATER.sub("", fix)))
    words = list(filter(None, _SEPARATORS.split(listed)))
    return words if all(map(is_version, words)) else None
