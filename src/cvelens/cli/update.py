"""`cvelens update`."""

import time
from pathlib import Path
from typing import Annotated

from typer import Option

from cvelens.cli.console import note, progress
from cvelens.domain.errors import CvelensError
from cvelens.store import Store
from cvelens.store.topics import Topic
from cvelens.text.display import counted, one_line

_LINE = "{:<20}{:<12}{:>9}  {:<16}{}"
_UNITS = (("day", 86_400), ("hour", 3_600), ("minute", 60))


def update(
    origins: Annotated[
        list[Path] | None,
        Option("--from", metavar="PATH", help="Load this file or folder, and stay offline."),
    ] = None,
    only: Annotated[list[Topic] | None, Option(help="Download only this. Can be repeated.")] = None,
    mirror: Annotated[
        str | None, Option(metavar="URL", help="A server with the publishers' files under their names.")
    ] = None,
    nvd_api: Annotated[
        bool, Option("--nvd-api", help="Get CVEs from NVD's API instead of its feeds.")
    ] = False,
    status: Annotated[
        bool, Option("--status", help="Show what the store holds, and change nothing.")
    ] = False,
) -> None:
    """Update the local store: CVEs, KEV, EPSS and catalogues.

    \b
    cvelens update
    cvelens update --only kev --only epss
    cvelens update --from downloads/
    cvelens update --status
    """
    modes = [mode for mode in (origins, only or mirror or nvd_api, status) if mode]
    if len(modes) > 1:
        raise CvelensError("--from, --status and the options for downloads do not go together")
    store = Store()
    if status:
        return _show_status(store)
    from cvelens.store.updating import UpdateLog

    log = UpdateLog(note, progress)
    if origins:
        from cvelens.store.local import update_from

        for origin in origins:
            with log.step(origin):
                update_from(store, origin, log)
    else:
        from cvelens.store.client import Client
        from cvelens.store.downloads import Downloads
        from cvelens.store.remote import update_online

        with Client.open(log) as client:
            update_online(Downloads(store, client, log, mirror), only or (), nvd_api)
    if count := len(log.failures):
        advice = "" if origins else "; run it again to resume, or use --from on a machine that is offline"
        raise CvelensError(f"{counted(count, 'step')} failed, and the store keeps all else{advice}")
    return note(f"the store is in {store.home}")


def _show_status(store: Store) -> None:
    from cvelens.analyzer.models import Models
    from cvelens.knowledge.graph import CATALOGUES, release_order

    sources, built_in = store.sources(), Models().knowledge.versions
    titles = {"cves": "CVEs", "kev": "KEV", "epss": "EPSS", **CATALOGUES}
    print(_LINE.format("source", "version", "entries", "updated", "from"))
    for name in {**titles, **sources}:
        source, title = sources.get(name), titles.get(name, name)
        if name in built_in and release_order(source.version if source else "") < release_order(
            built_in[name]
        ):
            cells = (
                built_in[name],
                "",
                "",
                "built in" + (f"; the store's {source.version} is older" if source else ""),
            )
        elif source:
            cells = (source.version or "-", f"{source.entries:,}", _ago(source.updated), source.origin)
        else:
            cells = ("-", "", "never", "")
        print(_LINE.format(*map(one_line, (title, *cells))).rstrip())
    note(f"the store is in {store.home}" if sources else f"run `cvelens update` to fill {store.home}")


def _ago(moment: float) -> str:
    for unit, seconds in _UNITS:
        if (count := int((time.time() - moment) // seconds)) > 0:
            return f"{counted(count, unit)} ago"
    return "just now"
