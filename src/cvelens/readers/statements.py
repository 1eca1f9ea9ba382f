"""Which findings a VEX statement covers: those in the product, package and version that it names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from msgspec.structs import replace

from cvelens.domain.vulnerability import Finding, FindingState, Vulnerability
from cvelens.readers.purls import (
    image_of,
    names_package,
    names_version,
    parse_purl,
    qualifiers,
    spellings,
    version_of,
)

_STATES_FROM_OPEN_TO_CLOSED = list(FindingState)


class Origin(NamedTuple):
    """What a row knows of its findings' product, beyond the name. See the same fields of `Vulnerability`."""

    release: str = ""
    product_purl: str = ""
    bom_link: str = ""

    @classmethod
    def of(cls, row: Vulnerability) -> Origin:
        return cls(row.release, row.product_purl, row.bom_link)


class Statement(NamedTuple):
    subject: Finding
    """Its asset is the product, and its package a part of that. Either can be missing."""
    origin: Origin

    @property
    def product(self) -> str | None:
        return self.origin.product_purl or self.subject.asset

    @property
    def is_on_whole_product(self) -> bool:
        # CycloneDX names the whole product as a component of itself.
        return self.subject.package in (None, self.subject.asset)


def statements_in(row: Vulnerability) -> list[Statement]:
    return [Statement(subject, Origin.of(row)) for subject in row.findings] if row.is_vex else []


def ruling(statements: Iterable[Statement]) -> Statement:
    """Where statements on one finding disagree, the most open stands."""
    return min(statements, key=lambda statement: _STATES_FROM_OPEN_TO_CLOSED.index(statement.subject.state))


def restated(finding: Finding, statement: Statement) -> Finding:
    return replace(finding, state=statement.subject.state, analysis=statement.subject.analysis)


class Statements:
    """Statements on one vulnerability, filed so that each finding is compared with few of them.

    With `anywhere`, a statement on a package that names no product holds on every asset. That is for
    documents which the user chose to apply: an analysis within one scan says nothing of another's assets.
    """

    def __init__(self, statements: Iterable[Statement], *, anywhere: bool = False) -> None:
        self._anywhere = anywhere
        self._by_names: defaultdict[tuple[str, str], list[Statement]] = defaultdict(list)
        self._by_link: defaultdict[str, list[Statement]] = defaultdict(list)
        for statement in dict.fromkeys(statements):
            subject = statement.subject
            parts = {""} if statement.is_on_whole_product else _keys(subject.package, subject.purl)
            whole = subject.purl if statement.is_on_whole_product else None
            for key in product(_keys(statement.product, subject.asset, whole) or {""}, parts):
                self._by_names[key].append(statement)
            if statement.origin.bom_link:
                self._by_link[statement.origin.bom_link].append(statement)

    def covering(self, finding: Finding, origin: Origin) -> list[Statement]:
        candidates = dict.fromkeys(self._candidates(finding, origin))
        return [statement for statement in candidates if self._covers(statement, finding, origin)]

    def _candidates(self, finding: Finding, origin: Origin) -> Iterator[Statement]:
        assets = sorted(_keys(finding.asset, origin.product_purl))
        packages = sorted(_keys(finding.package, finding.purl))
        for key in (*product([*assets, ""], packages), *product([*assets, *packages], [""])):
            yield from self._by_names.get(key, ())
        yield from self._by_link.get(origin.bom_link, ())

    def _covers(self, statement: Statement, finding: Finding, origin: Origin) -> bool:
        subject, link = statement.subject, statement.origin.bom_link
        if link and link == origin.bom_link:
            return _names_version(subject, finding)
        if statement.is_on_whole_product:
            return _names_product(statement, finding, origin) or _names_as_product(statement, finding)
        if not _names_part(subject, finding):
            return False
        if statement.product:
            return _names_product(statement, finding, origin)
        # A BOM-Link names its product too: the BOM that it points into.
        return not (link and (origin.bom_link or finding.asset)) and (self._anywhere or not finding.asset)


def _names_product(statement: Statement, finding: Finding, origin: Origin) -> bool:
    """Whether the statement's product is the finding's asset, in a release that the statement is about."""
    if not (statement.product and finding.asset and _is_same_product(statement, finding.asset, origin)):
        return False
    named = _releases_named(statement) - set(finding.asset.split())
    known = {origin.release, *_releases_in(finding.asset), *_releases_in(origin.product_purl)} - {""}
    if finding.version and finding.package in (None, finding.asset):
        known.add(finding.version)
    if named and not known:
        # The scan does not say which release it saw, so only a package's own version can tie the two.
        is_exact = bool(statement.subject.version) and not statement.is_on_whole_product
        return is_exact and not _releases_in(statement.product)
    purl = parse_purl(statement.product)
    return _all_known(named, known, purl.type if purl else "")


def _is_same_product(statement: Statement, asset: str, origin: Origin) -> bool:
    """Whatever its release."""
    name = statement.product or ""
    purl, scanned_purl = parse_purl(name), parse_purl(origin.product_purl or asset)
    if asset == statement.subject.asset:
        return True
    if purl and scanned_purl and names_package(purl, scanned_purl):
        return True
    if (image := image_of(name)) is None:
        return bool(purl and not scanned_purl and asset.lower() in spellings(purl))
    if (scanned := image_of(asset)) is None:
        return False
    # Without an address, an `oci` URL has only the last part of the repository's name.
    is_short = purl and purl.type == "oci" and "repository_url" not in qualifiers(purl)
    return image.repository == (scanned.repository.rpartition("/")[2] if is_short else scanned.repository)


def _releases_named(statement: Statement) -> set[str]:
    in_name = _releases_in(statement.product or "")
    beside_name = (statement.is_on_whole_product and statement.subject.version) or statement.origin.release
    # A digest names the image whatever its tags are.
    return (
        {version for version in in_name if version.startswith("sha256:")} or in_name or {beside_name} - {""}
    )


def _releases_in(name: str) -> set[str]:
    """The tag and digest in an image's name, or the version in a package URL."""
    if image := image_of(name):
        return set(image.versions)
    purl = parse_purl(name)
    return {purl.version} if purl and purl.version else set()


def _all_known(named: Iterable[str], known: set[str], purl_type: str = "") -> bool:
    return all(any(names_version(version, seen, purl_type) for seen in known) for version in named)


def _names_as_product(statement: Statement, finding: Finding) -> bool:
    """Whether the statement's whole product is, by its URL, the package that the finding is in."""
    subject = statement.subject
    purl = subject.purl or statement.product
    version = subject.version or statement.origin.release or None
    return bool(parse_purl(purl)) and _names_part(Finding(purl=purl, version=version), finding)


def _names_part(subject: Finding, finding: Finding) -> bool:
    """URLs decide where both have one, and otherwise names."""
    named, found = parse_purl(subject.purl), parse_purl(finding.purl)
    if named and found:
        is_same = names_package(named, found)
    else:
        is_other_kind = named and finding.ecosystem not in (None, named.type)
        is_same = not (is_other_kind or _spellings(subject).isdisjoint(_spellings(finding)))
    return is_same and subject.location in (None, finding.location) and _names_version(subject, finding)


def _names_version(subject: Finding, finding: Finding) -> bool:
    """A statement without a version is about all of them."""
    named, found = parse_purl(subject.purl), parse_purl(finding.purl)
    version = (version_of(named) if named else None) or subject.version
    installed = set(filter(None, (finding.version, *((found.version, version_of(found)) if found else ()))))
    purl = found or named
    return _all_known([version] if version else [], installed, purl.type if purl else "")


def _spellings(finding: Finding) -> set[str]:
    purl = parse_purl(finding.purl)
    return (spellings(purl) if purl else set()) | ({finding.package.lower()} if finding.package else set())


def _keys(*names: str | None) -> set[str]:
    return {key for name in names if name for key in _last_words(name)}


@lru_cache(maxsize=1 << 16)
def _last_words(name: str) -> frozenset[str]:
    """What any two spellings of one package or image share: the last part of the name."""
    purl, image = parse_purl(name), image_of(name)
    names = [purl.name] if purl else [name, image.repository if image else name]
    return frozenset(re.split("[/:]", spelling.lower())[-1] for spelling in names)
