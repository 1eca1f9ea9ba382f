"""Finding and opening MITRE's catalogue files."""

import gzip
import re
import zipfile
from pathlib import Path

import msgspec
from defusedxml import DefusedXmlException, ElementTree
from msgspec.structs import replace

from cvelens.assets import SHIPPED
from cvelens.domain.errors import InputError
from cvelens.knowledge.attack import parse_attack
from cvelens.knowledge.graph import Entry, Knowledge, release_order
from cvelens.knowledge.mitre_xml import parse_capec, parse_cwe
from cvelens.text.display import short_name

_UNREADABLE = "not a readable CWE, CAPEC or ATT&CK catalogue ({})"


def read_catalogues(folder: Path, attack_version: str | None = None) -> Knowledge:
    """The newest CWE, CAPEC and ATT&CK releases in a folder, found by MITRE's file names."""
    attack = f"enterprise-attack-{attack_version}.json*" if attack_version else "enterprise-attack*.json*"
    patterns = ("cwec_*.xml*", "capec_*.xml*", attack)
    return Knowledge.union(read_catalogue(_newest(folder, pattern)) for pattern in patterns)


def read_catalogue(path: Path) -> Knowledge:
    """One catalogue: plain, gzipped or zipped."""
    try:
        content = _unpack(path)
    except (OSError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(path, _UNREADABLE.format(error)) from error
    return parse_catalogue(content, str(path))


def parse_catalogue(content: bytes, name: str) -> Knowledge:
    """A CWE, CAPEC or ATT&CK catalogue. The file's `name` gives the release of a bundle that states none."""
    try:
        if content.lstrip().startswith(b"{"):
            named = re.search(r"attack-v?(\d+(?:\.\d+)*)[^/\\]*$", name)
            return parse_attack(content, named[1] if named else "unknown")
        root = ElementTree.fromstring(content)
        return (
            _with_short_names(parse_cwe(root)) if root.tag.endswith("Weakness_Catalog") else parse_capec(root)
        )
    except (
        LookupError,
        ValueError,
        ElementTree.ParseError,
        DefusedXmlException,
        msgspec.DecodeError,
    ) as error:
        raise InputError(name, _UNREADABLE.format(error)) from error


def shipped_knowledge() -> Knowledge:
    """The catalogues that come with the package, without their prose."""
    return msgspec.json.decode((SHIPPED / "knowledge.json").read_bytes(), type=Knowledge)


def _with_short_names(cwe: Knowledge) -> Knowledge:
    """From CWE 5.0 a name can lack its short form, such as `('SQL Injection')`. Put the shipped one back.

    Tables show the short form, and people search by it.
    """
    if release_order(cwe.versions["cwe"]) < [5]:
        return cwe
    short_names = {
        entry.id: short_name(entry.name)
        for entry in shipped_knowledge().entries
        if short_name(entry.name) != entry.name
    }

    def renamed(entry: Entry) -> Entry:
        short = short_names.get(entry.id)
        is_short_already = (
            short_name(entry.name) != entry.name or entry.name.casefold() == str(short).casefold()
        )
        if short is None or is_short_already or not entry.active:
            return entry
        return replace(entry, name=f"{entry.name} ('{short}')")

    return replace(cwe, entries=[renamed(entry) for entry in cwe.entries])


def _newest(folder: Path, pattern: str) -> Path:
    found = max(folder.glob(pattern), key=lambda path: release_order(path.name), default=None)
    if found is None:
        raise InputError(folder, f"no catalogue named {pattern}")
    return found


def _unpack(path: Path) -> bytes:
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            return archive.read(max(archive.infolist(), key=lambda member: member.file_size))
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
