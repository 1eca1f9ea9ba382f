"""Which names are one asset, and what the user's table says of each."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import translate
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network

from cvelens.domain.asset import Asset
from cvelens.domain.errors import CvelensError

MAX_PATTERNS = 2_000
_FACTS = ("internet_facing", "criticality", "owner")
# Trivy writes an image's system after its name: `acme/shop:1.2 (debian 12.4)`.
_SYSTEM = re.compile(r" \(([a-z][\w. -]{0,40}\d[\w. ()-]{0,30})\)$", re.IGNORECASE)
_IMAGE = re.compile(
    r"(?:(?:docker|registry|podman):(?://|(?=[\w.-]+[/:]))|pkg:(?:oci|docker)/)?"
    r"(?:(?:index\.)?docker\.io/)?(?:library/)?"
    r"(?P<repository>[\w.-]+(?::\d+)?(?:/[\w.-]+)+|[\w-]+)"
    r"(?::(?P<tag>\w[\w.-]*))?(?:@sha256(?::|%3a)[0-9a-f]+)?(?:\?.*)?"
)
# Snyk names a project `acme/shop:package.json`, which is not a tag.
_MANIFEST = re.compile(r".*\.(?:json|xml|lock|txt|toml|mod|gradle|kts|ya?ml|csproj)|dockerfile|pipfile")
_LONGEST_IMAGE_NAME = 512


@lru_cache(maxsize=16384)
def plain_name(asset: str | None) -> str:
    """An asset's name without what differs between scanners. Findings without an asset share the name ''."""
    return _SYSTEM.sub("", asset or "").casefold()


def system_of(name: str | None) -> str | None:
    """The distribution and its release, where Trivy has written them after a name."""
    found = _SYSTEM.search(name or "")
    return found[1] if found else None


@lru_cache(maxsize=16384)
def repository_of(name: str) -> str:
    """For the `plain_name` of an image, that name without tag or digest. Any other name is kept."""
    image = _IMAGE.fullmatch(name) if len(name) <= _LONGEST_IMAGE_NAME else None
    if not image or image["repository"] == "sha256" or _MANIFEST.fullmatch(image["tag"] or ""):
        return name
    return image["repository"]


class AssetTable:
    """The rows of `--assets`. A row's name may be an asset's, a pattern with `*` or `?`, or a network."""

    def __init__(self, rows: Iterable[Asset] = ()) -> None:
        self._by_name: dict[str, Asset] = {}
        self._by_network: dict[IPv4Network | IPv6Network, Asset] = {}
        patterns = []
        for row in rows:
            name = plain_name(row.name)
            if "*" in name or "?" in name:
                patterns.append((name, row))
            elif network := _network(name):
                self._by_network[network] = row
            else:
                self._by_name[name] = row
        if len(patterns) > MAX_PATTERNS:
            raise CvelensError(f"the table of assets has more than the limit of {MAX_PATTERNS:,} patterns")
        patterns.sort(key=lambda pattern: len(pattern[0]) - pattern[0].count("*"), reverse=True)
        # Brackets are a part of some names, such as an IPv6 address with a port.
        self._patterns = [(re.compile(translate(name.replace("[", "[[]"))), row) for name, row in patterns]
        self._prefix_lengths = sorted({network.prefixlen for network in self._by_network}, reverse=True)

    def describe(self, asset: Asset) -> Asset:
        """The asset, with each fact from the most specific row that states it, or else as it was."""
        rows = [*self._rows_for(plain_name(asset.name)), asset]
        facts = {
            fact: next((value for row in rows if (value := getattr(row, fact)) is not None), None)
            for fact in _FACTS
        }
        return Asset(asset.name, **facts, scanned=asset.scanned)

    def _rows_for(self, name: str) -> Iterator[Asset]:
        """Names come first, then networks from the narrowest, then patterns from the longest."""
        names = (name, repository_of(name))
        yield from (self._by_name[known] for known in names if known in self._by_name)
        with suppress(ValueError):
            for length in self._prefix_lengths:
                address = ip_address(name)
                if length <= address.max_prefixlen:
                    network = ip_network((address, length), strict=False)
                    yield from [self._by_network[network]] if network in self._by_network else ()
        yield from (row for pattern, row in self._patterns if any(map(pattern.match, names)))


def _network(name: str) -> IPv4Network | IPv6Network | None:
    try:
        return ip_network(name, strict=False) if "/" in name else None
    except ValueError:
        return None
