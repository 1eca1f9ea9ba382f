"""The public CVE feeds, NVD 2.0 and 1.1, CVE JSON 5 and CISA's KEV: telling them apart, and reading an item.

Each `*_record` function raises ValueError, with the cause, for an item of another shape. Unknown fields
are ignored.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from enum import Enum
from typing import Any

from cvelens.domain.cve_record import CveRecord
from cvelens.domain.ids import is_cve, public_id
from cvelens.domain.ssvc import Exploitation, SsvcPoints, TechnicalImpact
from cvelens.readers.words import iso_date

Item = dict[str, Any]

_NVD = "nvd@nist.gov"
_CISA = "134c704f-9b21-4f2e-91b3-4a467353bcc0"
_CWE = re.compile(r"\bCWE-(\d{1,9})\b", re.IGNORECASE)
_CAPEC = re.compile(r"\bCAPEC-(\d{1,9})\b", re.IGNORECASE)
# Version 3 comes first: most records have it, and it has every metric that the models use.
_NVD_METRICS = ("cvssMetricV31", "cvssMetricV30", "cvssMetricV40", "cvssMetricV2")
_CVE5_METRICS = ("cvssV3_1", "cvssV3_0", "cvssV4_0", "cvssV2_0")


class FeedKind(Enum):
    """Each value names the members that a whole document of that kind always has."""

    CVE5 = "cveMetadata"
    NVD1 = "CVE_Items"
    NVD2 = "vulnerabilities totalResults"
    KEV = "vulnerabilities catalogVersion"


def feed_kind(members: Collection[str]) -> FeedKind | None:
    """Which feed a JSON document is, by the names of its top-level members."""
    return next((kind for kind in FeedKind if all(name in members for name in kind.value.split())), None)


def nvd2_record(item: Item) -> CveRecord:
    """A member of `vulnerabilities` in an API reply or a 2.0 feed, or the `cve` object inside one."""
    with _shaped_as("an NVD 2.0 item"):
        cve = item.get("cve", item)
        labels: dict[str, list[Item]] = {_NVD: [], _CISA: [], "cna": []}
        for weakness in _each(cve, "weaknesses"):
            labels.get(weakness.get("source", ""), labels["cna"]).extend(_each(weakness, "description"))
        nvd, cisa, cna = (_ids(_CWE, "CWE", (d["value"] for d in found)) for found in labels.values())
        vectors = (
            metric["cvssData"]["vectorString"]
            for version in _NVD_METRICS
            for metric in sorted(_each(cve.get("metrics"), version), key=lambda m: m.get("source") != _NVD)
        )
        assessments = _each(cve.get("metrics"), "ssvcV203")
        return CveRecord(
            _cve_id(cve["id"]),
            _english(_each(cve, "descriptions")),
            _text(next(vectors, None)),
            rejected=cve.get("vulnStatus") == "Rejected",
            published=_date(cve.get("published")),
            modified=_time(cve.get("lastModified")),
            cwe_nvd=nvd,
            cwe_cna=cna,
            cwe_cisa=cisa,
            kev=bool(cve.get("cisaExploitAdd")),
            kev_added=iso_date(cve.get("cisaExploitAdd")),
            kev_due=iso_date(cve.get("cisaActionDue")),
            ssvc_points=_ssvc_points(a.get("ssvcData") for a in assessments if a.get("source") == _CISA),
        )


def nvd1_record(item: Item) -> CveRecord:
    """A member of `CVE_Items` in a retired 1.1 feed."""
    with _shaped_as("an NVD 1.1 item"):
        cve, impact = item["cve"], item.get("impact") or {}
        description = _english(_each(cve.get("description"), "description_data"))
        problems = _each(cve.get("problemtype"), "problemtype_data")
        vectors = (
            impact[f"baseMetric{version}"][f"cvss{version}"]["vectorString"]
            for version in ("V3", "V2")
            if impact.get(f"baseMetric{version}")
        )
        return CveRecord(
            _cve_id(cve["CVE_data_meta"]["ID"]),
            description,
            _text(next(vectors, None)),
            rejected=description.startswith(("** REJECT **", "Rejected reason:")),
            published=_date(item.get("publishedDate")),
            modified=_time(item.get("lastModifiedDate")),
            cwe_nvd=_ids(_CWE, "CWE", (d["value"] for p in problems for d in _each(p, "description"))),
        )


def cve5_record(document: Item) -> CveRecord:
    """A CVE Program record: the CNA's container, and CISA's where it added one."""
    with _shaped_as("a CVE JSON 5 record"):
        about, containers = document["cveMetadata"], document.get("containers") or {}
        cna = containers.get("cna") or {}
        cisa = [c for c in _each(containers, "adp") if c.get("providerMetadata", {}).get("orgId") == _CISA]
        metrics = [metric for container in (cna, *cisa) for metric in _each(container, "metrics")]
        from_cisa = [
            metric.get("other") or {} for container in cisa for metric in _each(container, "metrics")
        ]
        return CveRecord(
            _cve_id(about["cveId"]),
            _english(_each(cna, "descriptions") or _each(cna, "rejectedReasons")),
            _vector(metrics),
            rejected=about.get("state") == "REJECTED",
            published=_date(about.get("datePublished")),
            modified=_time(about.get("dateUpdated")),
            cwe_cna=_problem_types([cna]),
            cwe_cisa=_problem_types(cisa),
            capec_cna=_attack_patterns(cna),
            kev=any(metric.get("other", {}).get("type") == "kev" for metric in metrics),
            ssvc_points=_ssvc_points(m.get("content") for m in from_cisa if m.get("type") == "ssvc"),
        )


def cna_record(draft: Item) -> CveRecord:
    """A CNA's container, alone or as `cnaContainer`, which is how a record is drafted. It has no id."""
    with _shaped_as("a CNA container"):
        cna = draft.get("cnaContainer", draft)
        return CveRecord(
            "",
            _english(_each(cna, "descriptions")),
            _vector(_each(cna, "metrics")),
            cwe_cna=_problem_types([cna]),
            capec_cna=_attack_patterns(cna),
        )


def kev_record(entry: Item) -> CveRecord:
    """A member of `vulnerabilities` in CISA's catalogue. The description is CISA's own summary."""
    with _shaped_as("a KEV entry"):
        return CveRecord(
            _cve_id(entry["cveID"]),
            _text(entry.get("shortDescription") or entry.get("vulnerabilityName")) or "",
            cwe_cisa=_ids(_CWE, "CWE", _each(entry, "cwes")),
            kev=True,
            kev_added=iso_date(entry.get("dateAdded")),
            kev_due=iso_date(entry.get("dueDate")),
            ransomware=entry.get("knownRansomwareCampaignUse") == "Known",
        )


def _ssvc_points(assessments: Iterable[Item | None]) -> SsvcPoints | None:
    """The points of the latest assessment. NVD spells `Technical Impact` as `technicalImpact`."""
    latest = max(filter(None, assessments), key=lambda one: str(one.get("timestamp", "")), default=None)
    stated = {
        name.replace(" ", "").lower(): str(value).lower()
        for option in _each(latest, "options")
        for name, value in option.items()
    }
    exploitation, impact = stated.get("exploitation", ""), stated.get("technicalimpact", "")
    points = SsvcPoints(
        Exploitation(exploitation) if exploitation in Exploitation else None,
        {"yes": True, "no": False}.get(stated.get("automatable", "")),
        TechnicalImpact(impact) if impact in TechnicalImpact else None,
    )
    return None if points == SsvcPoints() else points


@contextmanager
def _shaped_as(kind: str) -> Iterator[None]:
    """Turns a missing or mistyped field into a ValueError that names the kind of item."""
    try:
        yield
    except KeyError as error:
        raise ValueError(f"not {kind}: it has no {error}") from error
    except (AttributeError, TypeError) as error:
        raise ValueError(f"not {kind}: a field has the wrong type") from error


def _each(parent: Item | None, key: str) -> list[Any]:
    members = (parent or {}).get(key) or []
    if not isinstance(members, list):
        raise TypeError(key)
    return members


def _text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    raise TypeError(value)


def _cve_id(value: str) -> str:
    found = public_id(value)
    if not (found and is_cve(found)):
        raise ValueError(f"{value[:80]!r} is not a CVE id")
    return found


def _english(descriptions: list[Item]) -> str:
    """`en`, `en-US` and `eng` all occur. A record in another language only keeps that text."""
    ranked = sorted(descriptions, key=lambda text: not text.get("lang", "en").lower().startswith("en"))
    return str(ranked[0]["value"].strip()) if ranked else ""


def _problem_types(containers: list[Item]) -> tuple[str, ...]:
    """Older records have the id in the text alone."""
    problems = (problem for container in containers for problem in _each(container, "problemTypes"))
    texts = (d.get("cweId") or d.get("description") or "" for p in problems for d in _each(p, "descriptions"))
    return _ids(_CWE, "CWE", texts)


def _vector(metrics: list[Item]) -> str | None:
    vectors = (m[version]["vectorString"] for version in _CVE5_METRICS for m in metrics if m.get(version))
    return _text(next(vectors, None))


def _attack_patterns(container: Item) -> tuple[str, ...]:
    return _ids(_CAPEC, "CAPEC", (impact.get("capecId") or "" for impact in _each(container, "impacts")))


def _ids(pattern: re.Pattern[str], prefix: str, texts: Iterable[str]) -> tuple[str, ...]:
    numbers = (int(number) for text in texts for number in pattern.findall(text))
    return tuple(dict.fromkeys(f"{prefix}-{number}" for number in numbers if number))


def _date(value: object) -> str | None:
    return (_text(value) or "")[:10] or None


def _time(value: object) -> str | None:
    return (_text(value) or "").removesuffix("Z")[:23] or None
