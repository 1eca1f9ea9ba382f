"""Recognising a publisher's file by its content, and reading it as a Feed."""

import codecs
import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from cvelens.domain.cve_record import CveRecord
from cvelens.domain.errors import InputError
from cvelens.domain.ids import is_cve
from cvelens.knowledge.files import parse_catalogue, shipped_knowledge
from cvelens.knowledge.graph import CATALOGUE_OF, CATALOGUES, release_order
from cvelens.readers.cve_feeds import (
    FeedKind,
    cve5_record,
    feed_kind,
    kev_record,
    nvd1_record,
    nvd2_record,
)
from cvelens.readers.words import iso_date
from cvelens.store.feeds import (
    BY_CVE_PROGRAM,
    BY_NVD,
    AttackLabels,
    Catalogue,
    CveRow,
    Cves,
    Feed,
    Label,
    Snapshot,
    cve_row,
)
from cvelens.store.store import date_in

EXPECTED = "an NVD feed, CVE records, KEV, EPSS, CWE, CAPEC, ATT&CK, CTID's mappings or a corpus"
_HEAD_BYTES = 4096
_LEAST_SHARE_KEPT = 0.8
_CTID_ROLES = ("Primary Impact", "Secondary Impact", "Exploitation Technique", "Uncategorized")

Document = dict[str, msgspec.Raw]


def read_feed(content: bytes, name: str) -> Feed | None:
    """None for a file of another kind. A damaged one raises InputError, here or when it is saved."""
    content = content.removeprefix(codecs.BOM_UTF8)
    head = content[:_HEAD_BYTES].lstrip()
    with _as_input_error(name):
        if head.startswith(b"PAR1"):
            from cvelens.store.corpus_files import read_corpus_file

            return read_corpus_file(content)
        if head.startswith(b"{"):
            return _json_feed(content, name)
        if head.startswith(b"<") and re.search(rb"<(?:Weakness|Attack_Pattern)_Catalog\b", head):
            return _catalogue(content, name)
        if head.startswith((b"#model_version:", b"cve,epss,")):
            return _epss(content.decode())
        if head.startswith(b"CVE ID,Primary Impact,"):
            return _ctid_table(content.decode())
    return None


def nvd_rows(
    items: list[msgspec.Raw], name: str, read: Callable[[Any], CveRecord] = nvd2_record
) -> Iterator[CveRow]:
    with _as_input_error(name):
        for item in items:
            yield cve_row(read(msgspec.json.decode(item)), BY_NVD)


@contextmanager
def _as_input_error(name: str) -> Iterator[None]:
    try:
        yield
    except RecursionError as error:
        raise InputError(name, "JSON is nested too deeply") from error
    except KeyError as error:
        raise InputError(name, f"damaged: it has no {error}") from error
    except (ValueError, msgspec.DecodeError, csv.Error) as error:
        raise InputError(name, f"damaged or cut short ({error})") from error


def _json_feed(content: bytes, name: str) -> Feed | None:
    # JSON Lines is a user's own file, and not a damaged feed.
    if re.match(rb"\s*\{[^\n]*\}\s*\n\s*\{", content[:_HEAD_BYTES]):
        return None
    document = msgspec.json.decode(content, type=Document)

    def field(key: str, kind: Any) -> Any:
        return msgspec.json.decode(document[key], type=kind)

    feed = feed_kind(document)
    if feed is FeedKind.CVE5:
        return Cves([cve_row(cve5_record(msgspec.json.decode(content)), BY_CVE_PROGRAM)])
    if feed is FeedKind.NVD1:
        return Cves(nvd_rows(field("CVE_Items", list[msgspec.Raw]), name, nvd1_record))
    if feed is FeedKind.NVD2:
        return Cves(nvd_rows(field("vulnerabilities", list[msgspec.Raw]), name))
    if feed is FeedKind.KEV:
        version = field("catalogVersion", str)
        # The version tells how current the list is. CISA's is a date, but its schema does not promise one.
        if not date_in(version) and "dateReleased" in document:
            version = field("dateReleased", str)[:10]
        return _kev(version, field("count", int), field("vulnerabilities", list))
    if "mapping_objects" in document:
        return _ctid_mapping(field("metadata", dict[str, Any]), field("mapping_objects", list[msgspec.Raw]))
    if "objects" in document and b'"mitre-attack"' in content:
        return _catalogue(content, name)
    return None


def _catalogue(content: bytes, name: str) -> Catalogue | None:
    """A release that would take effect must be whole: MITRE also publishes slices in the same format."""
    knowledge = parse_catalogue(content, name)
    if not knowledge.entries:
        return None
    ((catalogue, version),) = knowledge.versions.items()
    if not release_order(version):
        raise InputError(name, "the release is not stated; name the file like enterprise-attack-19.1.json")
    built_in = shipped_knowledge()
    kept = [entry.id in knowledge for entry in built_in.entries if CATALOGUE_OF[entry.kind] == catalogue]
    takes_effect = release_order(version) >= release_order(built_in.versions[catalogue])
    if takes_effect and sum(kept) < _LEAST_SHARE_KEPT * len(kept):
        raise InputError(name, f"only a part of {CATALOGUES[catalogue]}; get the whole catalogue")
    return Catalogue(knowledge)


def _kev(version: str, count: int, entries: list[Any]) -> Snapshot:
    if not entries or len(entries) != count:
        raise ValueError(f"{len(entries):,} entries where it announces {count:,}")
    return Snapshot("kev", version, list(map(_kev_row, entries)))


def _kev_row(entry: Any) -> tuple[object, ...]:
    record = kev_record(entry)
    dates = (iso_date(entry.get("dateAdded")), record.kev_due)
    return (record.id, record.description, " ".join(record.cwe_cisa), *dates, record.ransomware)


def _epss(text: str) -> Snapshot:
    dated = re.match(r"#.*score_date:(\d{4}-\d\d-\d\d)", text)
    rows = []
    for line in text.splitlines():
        if line and not line.startswith(("#", "cve,")):
            cve, score, _percentile = line.split(",")[:3]
            if not (is_cve(cve) and 0 <= float(score) <= 1):
                raise ValueError(f"{line[:80]!r} is not a CVE and its score")
            rows.append((cve, float(score)))
    if not rows:
        raise ValueError("no scores")
    return Snapshot("epss", dated[1] if dated else "undated", rows)


def _ctid_table(text: str) -> AttackLabels:
    """The attack_to_cve project. Its first phase gave no roles."""
    datasets: defaultdict[str, list[Label]] = defaultdict(list)
    for row in csv.DictReader(io.StringIO(text, newline="")):
        for column in _CTID_ROLES:
            labels = _labels(row["CVE ID"], row[column] or "", column.lower().replace(" ", "_"))
            for label in labels:
                datasets["atcm-early" if row["Phase"] == "Phase 1" else "atcm"].append(label)
    return AttackLabels(datasets)


class _Mapping(msgspec.Struct):
    capability_id: str
    mapping_type: str | None = None
    attack_object_id: str | None = None


def _ctid_mapping(about: dict[str, Any], objects: list[msgspec.Raw]) -> AttackLabels | None:
    """Mappings Explorer has this format for other frameworks and domains too."""
    if (about.get("mapping_framework"), about.get("technology_domain")) != ("kev", "enterprise"):
        return None
    month, day, year = str(about["mapping_framework_version"]).split("/")
    mappings = (msgspec.json.decode(item, type=_Mapping) for item in objects)
    labels = [
        label
        for m in mappings
        for label in _labels(m.capability_id, m.attack_object_id or "", m.mapping_type or "uncategorized")
    ]
    return AttackLabels({"kev": labels}, f"{year}-{month}-{day}")


def _labels(cve: str, cell: str, role: str) -> Iterable[Label]:
    """Cells were typed by hand, with stray dots and letters."""
    return ((cve.strip(), technique, role) for technique in re.findall(r"T\d{4}(?:\.\d{3})?", cell))
