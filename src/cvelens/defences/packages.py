"""A finding's package, under the same name whichever scanner reported it."""

import re
from functools import lru_cache
from typing import NamedTuple

from cvelens.domain.vulnerability import Finding


class Package(NamedTuple):
    name: str
    ecosystem: str | None
    """A purl type, such as `npm`."""
    distribution: str | None = None
    """The system that it was built for, such as `debian-12`, where its purl says."""

    @property
    def key(self) -> str:
        """The same for all spellings of the name."""
        return (
            re.sub(r"[_.]", "-", self.name.casefold()) if self.ecosystem == "pypi" else self.name.casefold()
        )


def package_of(finding: Finding) -> Package | None:
    return _package(finding.package, finding.purl, finding.ecosystem) if finding.package else None


@lru_cache(maxsize=16384)
def _package(name: str, purl: str | None, ecosystem: str | None) -> Package:
    if purl is None:
        return Package(name, ecosystem)
    from packageurl import PackageURL

    try:
        url = PackageURL.from_string(purl)
    except ValueError:
        return Package(name, ecosystem)
    if url.type == "maven" and url.namespace:
        # Grype and CycloneDX give the artifact alone, and Trivy gives its group too.
        name = f"{url.namespace}:{url.name}"
    elif url.type == "npm" and url.namespace:
        name = f"{url.namespace}/{url.name}"
    qualifiers = url.qualifiers if isinstance(url.qualifiers, dict) else {}
    return Package(name, ecosystem if url.type == "generic" else url.type, qualifiers.get("distro"))
