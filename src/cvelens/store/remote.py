"""Updating the store from the publishers, or from a mirror of their files."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from urllib.parse import urljoin

import msgspec

from cvelens.domain.errors import InputError
from cvelens.knowledge.graph import release_order
from cvelens.store import nvd
from cvelens.store.catalogues import newest_releases
from cvelens.store.client import ServiceError
from cvelens.store.downloads import Downloads
from cvelens.store.services import NVD_NOTICE, Service
from cvelens.store.topics import Topic
from cvelens.store.updating import update_lock

_CTID_KEV_FILE = re.compile(
    r"mappings/kev/.*/kev-(?P<month>\d\d)\.(?P<day>\d\d)\.(?P<year>\d{4})_attack-(?P<attack>[\d.]+)-enterprise\.json"
)


class _Release(msgspec.Struct):
    version: str
    url: str


class _Collection(msgspec.Struct):
    name: str
    versions: list[_Release]


class _Index(msgspec.Struct):
    collections: list[_Collection]


class _GitFile(msgspec.Struct):
    path: str


class _GitTree(msgspec.Struct):
    tree: list[_GitFile]


def update_online(downloads: Downloads, topics: Collection[Topic] = (), nvd_api: bool = False) -> None:
    """Bring the named topics up to date, or all of them. What fails is listed in the log."""
    steps: list[tuple[Topic, Callable[[Downloads], None]]] = [
        (Topic.CWE, partial(_file, Service.CWE)),
        (Topic.CAPEC, partial(_file, Service.CAPEC)),
        (Topic.ATTACK, _attack),
        (Topic.KEV, _kev),
        (Topic.EPSS, partial(_file, Service.EPSS)),
        (Topic.LABELS, _ctid_kev),
        (Topic.LABELS, partial(_file, Service.CTID_CVE)),
        (Topic.CVES, nvd.sync_api if nvd_api else nvd.sync_feeds),
    ]
    with update_lock(downloads.store):
        for topic, step in steps:
            if topic in (topics or Topic):
                with downloads.log.step(topic):
                    step(downloads)
                    if topic is Topic.CVES:
                        downloads.log.say(NVD_NOTICE)


def _file(service: Service, downloads: Downloads) -> None:
    name = service.name.lower().replace("_", "-")
    downloads.repeat_if_damaged(lambda: downloads.load(name, service.address(downloads.mirror)))


def _kev(downloads: Downloads) -> None:
    """CISA's site often refuses scripts, so fall back to GitHub, unless the user chose an address."""
    if Service.KEV.chosen_address(downloads.mirror):
        return _file(Service.KEV, downloads)
    try:
        return _file(Service.KEV, replace(downloads, client=downloads.client.retrying_once()))
    except (ServiceError, InputError) as error:
        downloads.log.say(f"{error}; using CISA's copy on GitHub")
    return downloads.repeat_if_damaged(lambda: downloads.load("kev", Service.KEV_ON_GITHUB.address()))


def _ctid_kev(downloads: Downloads) -> None:
    """CTID names each release by its date and has no index, so look in the listing of its repository."""
    if Service.CTID_KEV.chosen_address(downloads.mirror):
        return _file(Service.CTID_KEV, downloads)
    try:
        client = downloads.client.retrying_once()
        path = client.get(Service.CTID_LISTING.address(), _newest_kev_mapping, {"recursive": 1})
    except ServiceError as error:
        # GitHub's API allows an address 60 requests an hour, which a shared one soon uses up.
        downloads.log.say(f"{error}; using {Service.CTID_KEV.path}")
        return _file(Service.CTID_KEV, downloads)
    address = f"{Service.CTID_FILES.address()}/{path}"
    return downloads.repeat_if_damaged(lambda: downloads.load("ctid-kev", address))


def _newest_kev_mapping(content: bytes) -> str:
    files = msgspec.json.decode(content, type=_GitTree).tree
    mappings = filter(None, (_CTID_KEV_FILE.fullmatch(file.path) for file in files))
    return max(mappings, key=lambda m: (m["year"], m["month"], m["day"], release_order(m["attack"])))[0]


def _attack(downloads: Downloads) -> None:
    index = Service.ATTACK.address(downloads.mirror)
    release = downloads.client.get(index, _newest_enterprise)
    # Take the bundle from beside the index: a mirror's copy of the index still names MITRE's host.
    address = urljoin(index, "./" + "/".join(release.url.split("/")[-2:]))
    if release_order(release.version) <= release_order(newest_releases(downloads.store).get("attack", "")):
        downloads.mark_current("attack", address)
    else:
        downloads.repeat_if_damaged(lambda: downloads.load("attack", address))


def _newest_enterprise(content: bytes) -> _Release:
    collections = msgspec.json.decode(content, type=_Index).collections
    releases = (release for c in collections if c.name == "Enterprise ATT&CK" for release in c.versions)
    return max(releases, key=lambda release: release_order(release.version))
