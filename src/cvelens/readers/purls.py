"""Whether the package URL in a VEX statement names a scanned package or image."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from packageurl import PackageURL

# The namespace of these is a distribution, which scanners leave out of a package's name.
_DISTRIBUTED = frozenset({"alpm", "apk", "deb", "rpm"})
_IMAGE_TYPES = frozenset({"docker", "oci"})
_DOCKER_HUB = re.compile(r"^(?:(?:index\.)?docker\.io/)?(?:library/)?")
_RANGE_START = ("vers:", "<", ">")
# Where a range's scheme is not the package's type. Without a type, a range is read as semantic versions.
_RANGE_SCHEMES = {"apk": "alpine", "": "npm"}


class Image(NamedTuple):
    repository: str
    versions: frozenset[str]
    """Its tag and its digest, where they are given."""


@lru_cache(maxsize=1 << 16)
def parse_purl(text: str | None) -> PackageURL | None:
    """The URL in its canonical form. None for any other name."""
    if not (text and text.startswith("pkg:")):
        return None
    from packageurl import PackageURL

    try:
        return PackageURL.from_string(text)
    except ValueError:
        return None


def names_package(named: PackageURL, found: PackageURL) -> bool:
    """Whether they are one package, whatever its version. A qualifier that both have must agree."""
    if (named.type, named.namespace, named.name) != (found.type, found.namespace, found.name):
        return False
    if named.subpath and named.subpath != found.subpath:
        return False
    # A Maven artifact without a classifier is the main one. Other qualifiers are often just left out.
    stated = {"classifier": ""} | qualifiers(found)
    return all(stated.get(key, value) == value for key, value in qualifiers(named).items())


def spellings(purl: PackageURL) -> set[str]:
    """What a scanner that gives no URL may call the package, in lower case."""
    if not purl.namespace or purl.type in _DISTRIBUTED:
        return {purl.name.lower()}
    return {f"{purl.namespace}{separator}{purl.name}".lower() for separator in "/:"}


def version_of(purl: PackageURL) -> str | None:
    """With its epoch, which some tools write as a qualifier and others in the version."""
    epoch = qualifiers(purl).get("epoch", "0")
    return f"{epoch}:{purl.version}" if purl.version and epoch != "0" else purl.version


def names_version(named: str, installed: str, purl_type: str) -> bool:
    """Whether a version or a range holds the installed one. What cannot be compared is not held."""
    if named.startswith(_RANGE_START):
        return _in_range(named, installed, purl_type)
    # Go's versions are written with a `v` and without.
    return named.removeprefix("v") == installed.removeprefix("v")


@lru_cache(maxsize=4096)
def _in_range(versions: str, installed: str, purl_type: str) -> bool:
    """`versions` is `vers:npm/>=1.0|<2.0` or, as CSAF allows, its constraints alone."""
    from univers.version_range import VersionRange

    if not versions.startswith("vers:"):
        versions = f"vers:{_RANGE_SCHEMES.get(purl_type, purl_type)}/{versions}"
    if versions == "vers:all/*":
        return True
    try:
        named = VersionRange.from_string(versions)  # type: ignore[no-untyped-call]
        return named.version_class(installed) in named
    except Exception:  # Each ecosystem's parser has errors of its own.
        return False


@lru_cache(maxsize=4096)
def image_of(name: str) -> Image | None:
    """The image in a reference such as `ghcr.io/acme/shop:1.2`, or in its URL. None for another URL."""
    if (purl := parse_purl(name)) is None:
        reference, _, digest = name.partition("@")
        repository, colon, tag = reference.rpartition(":")
        # A colon before a slash belongs to the registry's port.
        if not colon or "/" in tag:
            repository, tag = reference, ""
        return _image(repository, tag, digest)
    if purl.type not in _IMAGE_TYPES:
        return None
    path = "/".join(filter(None, (purl.namespace, purl.name)))
    # By the standard, an `oci` URL's address ends in the image's name and a `docker` URL's does not.
    address = qualifiers(purl).get("repository_url", "").removeprefix("https://").rstrip("/")
    repository = address if address.endswith(f"/{path}") else f"{address}/{path}".lstrip("/")
    return _image(repository, qualifiers(purl).get("tag"), purl.version)


def _image(repository: str, *versions: str | None) -> Image:
    return Image(_DOCKER_HUB.sub("", repository), frozenset(filter(None, versions)))


def qualifiers(purl: PackageURL) -> dict[str, str]:
    return purl.qualifiers if isinstance(purl.qualifiers, dict) else {}
