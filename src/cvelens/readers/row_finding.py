"""The finding that a row of the user's own reports: where it is, and whether it is open."""

import re
from collections.abc import Mapping
from functools import lru_cache

from cvelens.domain.cvss import parse_cvss
from cvelens.domain.vulnerability import Finding, FixState
from cvelens.readers.columns import FINDING_FIELDS, bare_name
from cvelens.readers.findings import finding
from cvelens.readers.words import (
    FALSE_POSITIVE,
    RISK_ACCEPTED,
    is_placeholder,
    is_yes,
    number_in,
    rating,
    severity_of,
)

FLAGS = ("rejected", FALSE_POSITIVE, RISK_ACCEPTED)
OCCURRENCE_FIELDS = frozenset({"state", "address", *FLAGS, *FINDING_FIELDS})
_VERSIONS_THAT_FIX = ("fixed", "patched", "firstpatched")
_BETWEEN_HOSTS = re.compile(r"[,;\r\n]")
# One word that has a digit, or a dot or hyphen within it.
_HOST = re.compile(r"(?=.*(?:\d|\w[.-]\w))[\w.:/@-]+")
_REJECTED = frozenset({"rejected", "reject", "withdrawn"})
# Where a row has two columns with these names, either one can keep the finding open with these words.
_PLAIN_STATES, _OPEN = ("state", "status"), ("open", "reopened")
# These states belong to a CVE's record, and say nothing of an occurrence.
_RECORD_STATES = frozenset(
    {"published", "reserved", "received", "awaitinganalysis", "undergoinganalysis", "analyzed", "modified"}
)


def occurrence(
    cells: Mapping[str, str], columns: Mapping[str, str], *, is_ticket: bool
) -> tuple[tuple[Finding, ...], bool]:
    """The findings that a row reports, one for each of its assets, and whether the row itself is withdrawn.

    `cells` and `columns` give each field's cell and header. A ticket has an id of its own beside its CVE.
    """
    facts = {
        field: cell for field in FINDING_FIELDS if (cell := cells.get(field)) and _is_filled(field, cell)
    }
    if "asset" not in facts and not is_placeholder(cells.get("address", "")):
        facts["asset"] = cells["address"]
    if "location" in facts and re.fullmatch(r"\d+\.0", facts["location"]):
        # A spreadsheet can save a port as `443.0`.
        facts["location"] = facts["location"].removesuffix(".0")
    state = _state_word(cells.get("state", ""))
    withdrawn = is_yes(cells.get("rejected", ""))
    says_rejected = withdrawn or state.strip().lower() in _REJECTED
    if says_rejected and not is_ticket and facts.keys().isdisjoint(("asset", "package", "location", "purl")):
        return (), True
    other_state = cells.get("status", "").strip().lower()
    is_disputed = other_state in _OPEN and bare_name(columns.get("state", "")) in _PLAIN_STATES
    if is_disputed or _only_says_a_fix_exists(state, facts, columns):
        state = "affected"
    if not cells.keys().isdisjoint(FLAGS):
        state = next((flag for flag in FLAGS if is_yes(cells.get(flag, ""))), state)
    # An empty `Fix` or Jira's `Fix Version` may only mean that nobody has planned the work.
    lists_fixes = "package" in facts and bare_name(columns.get("fix", "")).startswith(_VERSIONS_THAT_FIX)
    if_unfixed = FixState.UNKNOWN if lists_fixes else None
    if not (facts or state):
        return (), withdrawn
    if not severity_of(facts.get("severity", "")) and (rated := _rating_of_score(cells)):
        facts["severity"] = rated
    assets = _assets_in(facts.pop("asset", ""))
    return tuple(finding(asset, **facts, state=state, if_unfixed=if_unfixed) for asset in assets), withdrawn


def _assets_in(cell: str) -> list[str]:
    """A tracker often lists a flaw's hosts in one cell. Other names, such as `Acme, Inc.`, stay whole."""
    names = [name for part in _BETWEEN_HOSTS.split(cell) if (name := part.strip())]
    return names if len(names) > 1 and all(map(_HOST.fullmatch, names)) else [cell]


def _rating_of_score(cells: Mapping[str, str]) -> str:
    """The rating of a CVSS score that stands without its vector. A score of 0 is written for none."""
    if parse_cvss(vector := cells.get("cvss", "")):
        return ""
    scores = (number_in(cell.replace(",", ".")) for cell in (cells.get("score", ""), vector))
    return rating(next((score for score in scores if score and 0 < score <= 10), None))


@lru_cache(maxsize=256)
def _state_word(cell: str) -> str:
    """The cell, or nothing where it says nothing of an occurrence."""
    word = bare_name(cell)
    return "" if word in _RECORD_STATES or (is_placeholder(cell) and word != "notapplicable") else cell


def _is_filled(field: str, cell: str) -> bool:
    # `None` is a severity, and `nan` and `null` are packages.
    return (field in ("severity", "package") and cell.isalpha() and cell != "NaN") or not is_placeholder(cell)


def _only_says_a_fix_exists(state: str, facts: Mapping[str, str], columns: Mapping[str, str]) -> bool:
    """Scanners write `fixed` beside the version that would fix a package. People write `Fixed` when it is."""
    if state.strip().lower() != "fixed":
        return False
    if bare_name(columns.get("package", "")) == "pkgname":
        return True
    fix = facts.get("fix", "")
    # A column that is only headed `Fix` can also tell what was done.
    is_a_version = bare_name(columns.get("fix", "fix")) != "fix" or re.fullmatch(r"v?\d+\.\S+", fix)
    return bool(is_a_version) and state.islower() and fix not in ("", facts.get("version"))
