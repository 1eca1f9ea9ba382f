"""Where a finding stands in SARIF, which wants a file even for a host or an image."""

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

from cvelens.defences.assets import plain_name, repository_of, system_of
from cvelens.domain.vulnerability import Finding

_NOWHERE = "unknown"
_LINE = re.compile(r"(.+):([1-9][0-9]{0,8})")
# A port, or an address: neither is a file. Trivy names a language where it has no path.
_NO_FILE = re.compile(
    r"\d+(?:/\w+)?|(?!file:)[a-z][a-z0-9+.-]+:(?://|\w+/).*|Java|Python|Node\.js|Ruby|Conda"
)
_SCHEME = re.compile(r"^[a-z][a-z0-9+.-]+://+")
_DRIVE = re.compile(r"^/?[A-Za-z]:/")


class Place(NamedTuple):
    uri: str
    line: int
    identity: str
    """What tells it from other places, and survives a new tag on the image or an edit to the file."""


def place_of(finding: Finding) -> Place:
    return _place(finding.asset or "", finding.location or "")


@lru_cache(maxsize=4096)
def _place(asset: str, location: str) -> Place:
    name = repository_of(plain_name(asset))
    # Trivy's location for a system's packages is the image again, with its tag.
    if asset and location.startswith(f"{asset} ("):
        location = ""
    elif system_of(location):
        location = repository_of(plain_name(location))
    line = 1
    if not _NO_FILE.fullmatch(location) and (at_line := _LINE.fullmatch(location)):
        location, line = at_line[1], int(at_line[2])
    if location and location != asset and not _NO_FILE.fullmatch(location):
        # Grype starts a path within the image or folder with a slash.
        uri = _relative(location)
    elif asset.startswith(("/", "file://")):
        # Code scanning makes such a path relative to the checkout.
        uri = "file:///" + _relative(asset)
    else:
        is_image = name != plain_name(asset)
        uri = _relative(name if is_image else asset)
    return Place(uri, line, f"{name}\0{location}")


def _relative(path: str) -> str:
    """GitHub refuses a whole upload for an empty URI, or for one that seems to have a scheme: `shop:1.2`."""
    bare = _DRIVE.sub("", _SCHEME.sub("", path.replace("\\", "/")))
    segments = [segment for segment in bare.split("/") if segment not in ("", ".", "..")]
    return quote("/".join(segments), safe="/@+", errors="replace") or _NOWHERE
