"""Ordering versions by their ecosystem's rules, and finding the lowest that has every fix."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

SYSTEM_ECOSYSTEMS = frozenset({"deb", "rpm", "apk", "alpm"})
# univers's class for each purl type. Composer is left out: its class takes a patch level, as in 2.4.5-p1,
# for a pre-release, and ignores a fourth number.
_SCHEMES = {
    **dict.fromkeys(("npm", "cargo", "hex", "pub", "swift", "cocoapods"), "SemverVersion"),
    "alpm": "ArchLinuxVersion",
    "apk": "AlpineLinuxVersion",
    "conan": "ConanVersion",
    "deb": "DebianVersion",
    "gem": "RubygemsVersion",
    "golang": "GolangVersion",
    "maven": "MavenVersion",
    "nuget": "NugetVersion",
    "pypi": "PypiVersion",
    "rpm": "RpmVersion",
}
_SYSTEM_MARKS = {
    "apk": re.compile(r"-r\d+$"),
    "rpm": re.compile(r"[.+](?:el|fc|amzn|ph|cm|azl)\d"),
    "deb": re.compile(r"[+~]deb\d|ubuntu|dfsg|^\d+:"),
}
_PRE_RELEASE = re.compile(r"(?<=\d)[-._]?(?=alpha|beta|rc|pre|dev|snapshot|[abm]\d)")
_VERSION = re.compile(
    r"(?:(?P<epoch>\d+:)|go|v)?(?P<plain>(?P<major>\d+)(?:\.(?P<minor>\d+))?[\w.+~^-]*)",
    re.ASCII | re.IGNORECASE,
)
_LONGEST_VERSION = 128


@lru_cache(maxsize=16384)
def is_version(text: str) -> bool:
    return len(text) <= _LONGEST_VERSION and bool(_VERSION.fullmatch(text))


def system_marked_in(version: str) -> str | None:
    """The ecosystem of a version that only a distribution would write, such as `1.2-3.el9`."""
    return next((ecosystem for ecosystem, mark in _SYSTEM_MARKS.items() if mark.search(version)), None)


@lru_cache(maxsize=16384)
def release_of(version: str) -> tuple[int, int]:
    """The major and minor numbers."""
    parts = _parts(version)
    return int(parts["major"]), int(parts["minor"] or 0)


def in_order(versions: Iterable[str], ecosystem: str | None) -> list[str]:
    """The distinct versions, oldest first, and then whatever is not a version."""
    distinct = sorted(set(versions))
    readable = list(filter(is_version, distinct))
    if len(readable) > 1:
        readable.sort(key=_keys(readable, ecosystem).__getitem__)
    return [*readable, *(text for text in distinct if not is_version(text))]


def newer_than(installed: str | None, fixes: Sequence[str], ecosystem: str | None) -> tuple[str, ...]:
    """Those of one flaw's fixed versions that are upgrades, oldest first.

    Where the installed version is not known, any but the newest could be a downgrade.
    """
    if not (installed and is_version(installed)):
        return tuple(in_order(fixes, ecosystem)[-1:])
    return _upgrades(installed, tuple(sorted(set(fixes))), ecosystem)


@lru_cache(maxsize=16384)
def _upgrades(installed: str, fixes: tuple[str, ...], ecosystem: str | None) -> tuple[str, ...]:
    key = _keys([installed, *fixes], ecosystem)
    return tuple(sorted((fix for fix in fixes if key[installed] < key[fix]), key=key.__getitem__))


def lowest_fixing_all(fixes_by_flaw: Collection[Sequence[str]], ecosystem: str | None) -> str:
    """The lowest of the versions that has a fix for every flaw. Each flaw's fixes come oldest first.

    A flaw with several is fixed on several branches, and the releases between those are still open:
    with fixes in 2.12.2 and 2.16.0, 2.12.4 is safe and 2.15.0 is not.
    """
    candidates = in_order((fix for fixes in fixes_by_flaw for fix in fixes), ecosystem)
    place = {version: number for number, version in enumerate(candidates)}

    def has_fix(version: str, fixes: Sequence[str]) -> bool:
        return place[fixes[-1]] <= place[version] or any(
            place[fix] <= place[version] and _is_on_branch(version, fix, following)
            for fix, following in pairwise(fixes)
        )

    hardest_first = sorted(fixes_by_flaw, key=lambda fixes: place[fixes[0]], reverse=True)
    return next(v for v in candidates if all(has_fix(v, fixes) for fixes in hardest_first))


def _is_on_branch(version: str, fix: str, following: str) -> bool:
    """A fix's branch is its major release or, if the following fix shares that, its minor release."""
    own, of_fix, of_following = map(release_of, (version, fix, following))
    if of_fix[0] != of_following[0]:
        return own[0] == of_fix[0]
    return own == of_fix != of_following


def _keys(versions: Collection[str], ecosystem: str | None) -> dict[str, Any]:
    """A comparable value for each. If the ecosystem's rules reject one, the general rules order all."""
    if scheme := _SCHEMES.get(ecosystem or ""):
        keys = {version: _parsed(version, scheme) for version in versions}
        if all(key is not None for key in keys.values()):
            return keys
    return {version: _general_key(version) for version in versions}


@lru_cache(maxsize=65536)
def _parsed(version: str, scheme: str) -> Any:
    from univers import nuget, versions

    try:
        return getattr(versions, scheme)(version.removeprefix("go"))
    except ValueError, nuget.InvalidNuGetVersion:
        return None


@lru_cache(maxsize=65536)
def _general_key(version: str) -> Any:
    """Debian's rules order any run of numbers and letters, and put a pre-release first if it has a `~`."""
    parts = _parts(version)
    plain = re.sub(r"[_^-]", ".", _PRE_RELEASE.sub("~", parts["plain"].lower()))
    return _parsed(f"{parts['epoch']}{plain}", "DebianVersion")


def _parts(version: str) -> dict[str, str]:
    if not (parts := _VERSION.fullmatch(version)):
        raise ValueError(f"not a version: {version!r}")
    return parts.groupdict("")
