"""Scanners' names for the kinds of package, as the types that package URLs use."""

import re
from functools import lru_cache

# Package managers, distributions and lock files, in lower case and without punctuation.
_NAMES = {
    "alpm": "arch archlinux pacman",
    "apk": "alpine alpinelinux wolfi chainguard minimos",
    "cargo": "crates cratesio rust rustbinary rustcrate cargolock",
    "cocoapods": "pod podfilelock",
    "composer": "packagist php phpcomposer composervendor composerlock",
    "conan": "conancenter conanlock",
    "conda": "condapkg",
    "deb": "debian ubuntu dpkg apt",
    "gem": "rubygems ruby bundler gemspec gemfilelock",
    "golang": "go gomod gomodule gomodules gobinary golangdep gosum",
    "hex": "erlang mix",
    "maven": "gav gradle sbt java jar pom javaarchive pomxml buildgradle buildgradlekts buildsbt",
    "npm": "yarn pnpm bun nodejs nodepkg packagejson packagelockjson yarnlock pnpmlockyaml",
    "nuget": "dotnet dotnetcore packagesprops paket packageslockjson",
    "pub": "dartpub pubspeclock",
    "pypi": "pip pipenv poetry uv python pythonpkg setuptools requirementstxt pipfilelock poetrylock uvlock",
    "rpm": "redhat rhel centos fedora rocky rockylinux alma almalinux amazon amazonlinux amzn oracle "
    "oraclelinux suse opensuse sles photon cblmariner azurelinux mageia openeuler",
    "swift": "swifturl",
}
_TYPES = {name: kind for kind, names in _NAMES.items() for name in (kind, *names.split())}


@lru_cache(maxsize=256)
def ecosystem_of(name: str) -> str | None:
    """The purl type for a name such as `node-pkg`, `crates.io` or `Debian GNU/Linux 12`, if it is known."""
    words = re.findall("[a-z]+", name.lower())[:4]
    # A distribution's name goes on with its edition and release.
    openings = ("".join(words[:length]) for length in range(len(words), 0, -1))
    return next((_TYPES[opening] for opening in openings if opening in _TYPES), None)
