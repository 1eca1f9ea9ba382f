"""Scanners' names for the kinds of package, as the types that package URLs use."""

import re
from functools import lru_cache

# Package managers, languages and distributions, in lower case and without punctuation.
_NAMES = {
    "alpm": "arch archlinux pacman",
    "apk": "alpine alpinelinux wolfi chainguard minimos",
    "cargo": "crates cratesio rust rustbinary rustcrate",
    "cocoapods": "pod",
    "composer": "packagist php phpcomposer composervendor",
    "conan": "conancenter",
    "conda": "condapkg",
    "deb": "debian ubuntu dpkg apt",
    "gem": "rubygems ruby bundler gemspec",
    "golang": "go gomod gomodule gomodules gobinary golangdep",
    "hex": "erlang mix",
    "maven": "gav gradle sbt java jar pom javaarchive",
    "npm": "yarn pnpm bun nodejs nodepkg",
    "nuget": "dotnet dotnetcore packagesprops paket",
    "pub": "dartpub",
    "pypi": "pip pipenv poetry uv python pythonpkg setuptools",
    "rpm": "yum dnf zypper redhat rhel centos fedora rocky rockylinux alma almalinux amazon amazonlinux "
    "amzn oracle oraclelinux suse opensuse sles photon cblmariner azurelinux mageia openeuler",
    "swift": "swifturl",
}
_FILES = {
    "cargo": r"cargo\.lock",
    "composer": r"composer\.lock",
    "conan": r"conan\.lock",
    "gem": r"gemfile(?:\.lock)?|gems\.locked|.*\.gemspec",
    "golang": r"go\.(?:mod|sum)",
    "maven": r"pom\.xml|build\.(?:gradle|gradle\.kts|sbt)|gradle\.lockfile|.*\.[jwe]ar",
    "npm": r"package(?:-lock)?\.json|npm-shrinkwrap\.json|yarn\.lock|pnpm-lock\.yaml",
    "nuget": r"packages\.lock\.json|.*\.deps\.json",
    "pypi": r"requirements.*\.txt|pipfile(?:\.lock)?|(?:poetry|uv)\.lock|setup\.py|metadata|pkg-info",
}
_TYPES = {name: kind for kind, names in _NAMES.items() for name in (kind, *names.split())}


@lru_cache(maxsize=256)
def ecosystem_of(name: str) -> str | None:
    """The purl type for a name such as `node-pkg`, `crates.io` or `Debian GNU/Linux 12`, if it is known."""
    words = re.findall("[a-z]+", name.lower())[:4]
    # A distribution's name goes on with its edition and release.
    openings = ("".join(words[:length]) for length in range(len(words), 0, -1))
    return next((_TYPES[opening] for opening in openings if opening in _TYPES), None)


@lru_cache(maxsize=256)
def ecosystem_of_file(path: str) -> str:
    """The purl type of the packages in a lock file, manifest or archive, or nothing for another file."""
    name = re.split(r"[/\\]", path.lower())[-1]
    return next((kind for kind, pattern in _FILES.items() if re.fullmatch(pattern, name)), "")
