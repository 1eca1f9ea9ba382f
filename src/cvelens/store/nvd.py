"""Keeping the CVEs in step with NVD, whose records also carry the CNA's and CISA's labels.

A checkpoint holds the time up to which the store has every change. It advances only once they are saved.
"""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import msgspec

from cvelens.domain.errors import InputError
from cvelens.store.client import ServiceError
from cvelens.store.downloads import Downloads
from cvelens.store.feeds import Cves, set_checkpoint
from cvelens.store.formats import nvd_rows
from cvelens.store.services import Service, nvd_key, redacted
from cvelens.store.updating import stated_checksum

FIRST_YEAR = 2002
_SYNCED, _PAGING = "nvd/synced", "nvd/paging"
# The feed of modified records covers eight days.
_MODIFIED_COVERS = timedelta(days=7)
_LONGEST_RANGE = timedelta(days=119)
_CLOCK_SLACK = timedelta(hours=2)
_PAGE_SIZE = 2000
_PAUSE_SECONDS, _PAUSE_SECONDS_WITH_KEY = 6.0, 0.6


class _Meta(NamedTuple):
    modified: datetime
    checksum: str


class _Page(msgspec.Struct, rename="camel"):
    total_results: int
    vulnerabilities: list[msgspec.Raw]


class _Paging(msgspec.Struct):
    """A query and how far it has been read. Without `since`, it is for every CVE."""

    since: datetime | None
    until: datetime
    index: int = 0
    total: int = 0


def sync_feeds(downloads: Downloads) -> None:
    """Load the feed of recent changes. A store too old for that first gets each year that has changed."""
    # The feeds' server now and then answers 404 for a file that it has.
    downloads = replace(downloads, client=downloads.client.also_retrying(404))
    recent, synced = _meta(downloads, "modified"), _synced(downloads)
    if synced is None or recent.modified - synced > _MODIFIED_COVERS:
        for year in range(FIRST_YEAR, recent.modified.year + 1):
            try:
                _load_feed(downloads, str(year))
            except ServiceError as error:
                # A year's feed appears with its first CVE, so in January it may not exist yet.
                year_has_just_begun = year == recent.modified.year and recent.modified.month == 1
                if not (error.status == 404 and year_has_just_begun):
                    raise
    _load_feed(downloads, "modified")
    with downloads.store.writing() as database:
        set_checkpoint(database, _SYNCED, recent.modified.isoformat())


def sync_api(downloads: Downloads) -> None:
    """Every change since the checkpoint, a page at a time. A stopped run goes on at its next page."""
    now, unfinished = datetime.now(UTC), downloads.store.checkpoint(_PAGING)
    if unfinished:
        _read_pages(downloads, msgspec.json.decode(unfinished, type=_Paging))
    while True:
        synced = _synced(downloads)
        since = min(synced, now) - _CLOCK_SLACK if synced else None
        until = min(now, since + _LONGEST_RANGE) if since else now
        _read_pages(downloads, _Paging(since, until))
        if until == now:
            return
        _pause(downloads)


def _synced(downloads: Downloads) -> datetime | None:
    checkpoint = downloads.store.checkpoint(_SYNCED)
    return datetime.fromisoformat(checkpoint) if checkpoint else None


def _feed_address(downloads: Downloads, feed: str, suffix: str) -> str:
    return f"{Service.NVD_FEEDS.address(downloads.mirror)}/nvdcve-2.0-{feed}{suffix}"


def _meta(downloads: Downloads, feed: str) -> _Meta:
    def decode(content: bytes) -> _Meta:
        text = content.decode()
        dated = re.search(r"^lastModifiedDate:(\S+)", text, re.MULTILINE)
        checksum = stated_checksum(text)
        if not (dated and checksum):
            raise ValueError("no date and checksum in it")
        return _Meta(datetime.fromisoformat(dated[1]).astimezone(UTC), checksum)

    return downloads.client.get(_feed_address(downloads, feed, ".meta"), decode)


def _load_feed(downloads: Downloads, feed: str) -> None:
    name, address = f"nvd-{feed}", _feed_address(downloads, feed, ".json.gz")
    downloads.repeat_if_damaged(lambda: downloads.load(name, address, _meta(downloads, feed).checksum))


def _read_pages(downloads: Downloads, paging: _Paging) -> None:
    address, count = Service.NVD_API.address(downloads.mirror), 0
    page = _page(downloads, address, paging)
    with downloads.log.progress("nvd-api", max(page.total_results - paging.index, 1)) as advance:
        while True:
            # A record that changes again leaves the range, and those after it move up to pages already read.
            moved_up = min(max(paging.total - page.total_results, 0), paging.index)
            if moved_up:
                paging.index -= moved_up
            else:
                paging.index += len(page.vulnerabilities)
            paging.total = page.total_results
            finished = paging.index >= paging.total
            if not (finished or moved_up or page.vulnerabilities):
                raise InputError(redacted(address), f"an empty page at {paging.index:,} of {paging.total:,}")
            with downloads.store.writing() as database:
                Cves(nvd_rows(page.vulnerabilities, redacted(address))).save(database, redacted(address))
                set_checkpoint(database, _PAGING, "" if finished else msgspec.json.encode(paging).decode())
                if finished:
                    set_checkpoint(database, _SYNCED, paging.until.isoformat())
            count += len(page.vulnerabilities)
            advance(len(page.vulnerabilities))
            if finished:
                return downloads.log.say(f"nvd-api: {count:,} CVE records")
            _pause(downloads)
            page = _page(downloads, address, paging)


def _page(downloads: Downloads, address: str, paging: _Paging) -> _Page:
    query: dict[str, str | int] = {"startIndex": paging.index, "resultsPerPage": _PAGE_SIZE}
    if paging.since:
        query["lastModStartDate"] = paging.since.isoformat(timespec="milliseconds")
        query["lastModEndDate"] = paging.until.isoformat(timespec="milliseconds")
    return downloads.client.get(address, msgspec.json.Decoder(_Page).decode, query, nvd_key())


def _pause(downloads: Downloads) -> None:
    downloads.client.sleep(_PAUSE_SECONDS_WITH_KEY if nvd_key() else _PAUSE_SECONDS)
