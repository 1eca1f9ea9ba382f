"""Updating the store from the publishers, or from a mirror of their files."""

from collections.abc import Callable, Collection
from functools import partial
from urllib.parse import urljoin

import msgspec

from cvelens.knowledge.graph import release_order
from cvelens.store import nvd
from cvelens.store.catalogues import newest_releases
from cvelens.store.downloads import Downloads
from cvelens.store.services import NVD_NOTICE, Service
from cvelens.store.topics import Topic
from cvelens.store.updating import sole_updater


class _Release(msgspec.Struct):
    version: str
    url: str


class _Collection(msgspec.Struct):
    name: str
    versions: list[_Release]


class _Index(msgspec.Struct):
    collections: list[_Collection]


def update_online(downloads: Downloads, topics: Collection[Topic] = (), nvd_api: bool = False) -> None:
    """Bring the named topics up to date, or all of them. What fails is listed in the journal."""
    steps: list[tuple[Topic, Callable[[Downloads], None]]] = [
        (Topic.CWE, partial(_file, Service.CWE)),
        (Topic.CAPEC, partial(_file, Service.CAPEC)),
        (Topic.ATTACK, _attack),
        (Topic.KEV, partial(_file, Service.KEV)),
        (Topic.EPSS, partial(_file, Service.EPSS)),
        (Topic.LABELS, partial(_file, Service.CTID_KEV)),
        (Topic.LABELS, partial(_file, Service.CTID_CVE)),
        (Topic.CVES, nvd.sync_api if nvd_api else nvd.sync_feeds),
    ]
    with sole_updater(downloads.store):
        for topic, step in steps:
            if topic in (topics or Topic):
                with downloads.journal.step():
                    step(downloads)
                    if topic is Topic.CVES:
                        downloads.journal.say(NVD_NOTICE)


def _file(service: Service, downloads: Downloads) -> None:
    name = service.name.lower().replace("_", "-")
    downloads.twice(lambda: downloads.load(name, service.address(downloads.mirror)))


def _attack(downloads: Downloads) -> None:
    index = Service.ATTACK.address(downloads.mirror)
    release = downloads.client.get(index, _newest_enterprise)
    # Beside the index, wherever that is: a mirror's copy of it still names MITRE's host.
    address = urljoin(index, "./" + "/".join(release.url.split("/")[-2:]))
    if release_order(release.version) <= release_order(newest_releases(downloads.store).get("attack", "")):
        downloads.confirm("attack", address)
    else:
        downloads.twice(lambda: downloads.load("attack", address))


def _newest_enterprise(content: bytes) -> _Release:
    collections = msgspec.json.decode(content, type=_Index).collections
    releases = (release for c in collections if c.name == "Enterprise ATT&CK" for release in c.versions)
    return max(releases, key=lambda release: release_order(release.version))
