"""Reading a team's Sigma rules and Navigator layers, for their tags alone."""

import re
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import msgspec

from cvelens.defences.clues import LINUX, MACOS, WINDOWS
from cvelens.domain.entry_ids import without_subtechnique
from cvelens.domain.errors import InputError, unreadable
from cvelens.domain.files import NamedFile
from cvelens.domain.rules import Rule
from cvelens.text.display import one_line

MAX_FILE_BYTES, MAX_DEPTH = 20_000_000, 50
_LONGEST_TITLE = 256
_RULE_SUFFIXES = (".yml", ".yaml")
_TECHNIQUE_TAG = re.compile(r"attack\.(t\d{4}(?:\.\d{3})?)", re.IGNORECASE)
# Sigma 2 writes `cve.2021-44228`, and older rules `cve.2021.44228`.
_CVE_TAG = re.compile(r"cve[.-](?:cve[._-])?(\d{4})[._-](\d{4,})", re.IGNORECASE)
_RETIRED = {"deprecated", "unsupported"}
_PLATFORMS = {"windows": WINDOWS, "linux": LINUX, "macos": MACOS}


@dataclass(frozen=True)
class TaggedRule:
    rule: Rule
    techniques: frozenset[str]
    cves: frozenset[str] = frozenset()
    platform: str | None = None
    """The operating system whose logs it reads, where it is tied to one."""

    def is_for(self, technique: str) -> bool:
        """Whether it is tagged with this technique, or with one of its sub-techniques."""
        return technique in map(without_subtechnique, self.techniques)


class _Annotation(msgspec.Struct):
    id: str = msgspec.field(name="techniqueID")
    enabled: bool = True
    score: float | None = None
    color: str | None = None
    comment: str | None = None


class _Layer(msgspec.Struct):
    domain: str
    name: str = ""
    techniques: list[_Annotation] = []


def files_of(sources: Iterable[Path | NamedFile]) -> Iterator[Path | NamedFile]:
    """The files that `Coverage.read` would read: those named, and the rules in each folder."""
    for source in sources:
        if isinstance(source, Path) and source.is_dir():
            yield from (file for file in sorted(source.rglob("*")) if _is_rule(file) and file.is_file())
        else:
            yield source


def read_rules(sources: Iterable[Path | NamedFile]) -> Iterator[TaggedRule]:
    """The active rules and the layers in these files and folders. Raises if a source has none."""
    uploaded_rules = []
    for source in sources:
        if isinstance(source, NamedFile):
            if _is_rule(source):
                uploaded_rules.append(source)
            else:
                yield from _from_layers(source)
        elif (path := Path(source)).is_dir() or _is_rule(path):
            yield from _sigma_rules(files_of([path]), path)
        else:
            yield from _from_layers(path)
    if uploaded_rules:
        yield from _sigma_rules(uploaded_rules, "coverage")


def _is_rule(file: Path | NamedFile) -> bool:
    return file.name.lower().endswith(_RULE_SUFFIXES)


def _sigma_rules(files: Iterable[Path | NamedFile], origin: object) -> list[TaggedRule]:
    if found := [rule for file in files for rule in _from_rules(file)]:
        return found
    raise InputError(origin, "no active Sigma rule with a tag such as attack.t1190 or cve.2021-44228")


def _from_layers(path: Path | NamedFile) -> Iterator[TaggedRule]:
    import json

    try:
        # The standard decoder, because it reads the UTF-16 and the byte order marks of Windows tools.
        found = json.loads(_content(path))
        layers = msgspec.convert(found if isinstance(found, list) else [found], list[_Layer], strict=False)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(path, f"not a Navigator layer ({error})") from error
    enterprise = [layer for layer in layers if "enterprise" in layer.domain]
    if not enterprise:
        raise InputError(path, "no layer is for Enterprise ATT&CK")
    for layer in enterprise:
        # The Navigator also lists techniques that were merely unfolded, so marks decide where there are any.
        marked = [t for t in layer.techniques if t.score is not None or t.color or t.comment]
        techniques = frozenset(
            technique.id.upper()
            for technique in marked or layer.techniques
            if technique.enabled and (technique.score is None or technique.score > 0)
        )
        yield TaggedRule(_named(layer.name, path), techniques)


def _from_rules(path: Path | NamedFile) -> Iterator[TaggedRule]:
    for fields in _top_level_fields(path):
        tags = fields.get("tags", ())
        techniques = frozenset(tag[1].upper() for tag in map(_TECHNIQUE_TAG.fullmatch, tags) if tag)
        cves = frozenset(f"CVE-{tag[1]}-{tag[2]}" for tag in map(_CVE_TAG.fullmatch, tags) if tag)
        if (techniques or cves) and not _RETIRED.intersection(fields.get("status", ())):
            # The scalars of `logsource` are its keys and values by turns.
            source = dict(pairwise(fields.get("logsource", ())))
            platform = _PLATFORMS.get(source.get("product", "").lower())
            yield TaggedRule(_named(" ".join(fields.get("title", ())), path), techniques, cves, platform)


def _named(title: str, file: Path | NamedFile) -> Rule:
    return Rule(one_line(title[:_LONGEST_TITLE]), one_line(file.name))


def _top_level_fields(path: Path | NamedFile) -> Iterator[dict[str, list[str]]]:
    """For each YAML document, the scalars under each top-level key.

    It reads the parser's events and builds no objects, so nested aliases cannot exhaust memory.
    """
    import yaml

    fields: dict[str, list[str]] = {}
    depth, key = 0, None
    try:
        for event in yaml.parse(_content(path), yaml.CSafeLoader):
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            if depth > MAX_DEPTH:
                raise InputError(path, f"nested more than {MAX_DEPTH} deep")
            if isinstance(event, yaml.DocumentEndEvent):
                yield fields
                fields, key = {}, None
            elif key is None:
                key = event.value if depth == 1 and isinstance(event, yaml.ScalarEvent) else None
            else:
                if isinstance(event, yaml.ScalarEvent):
                    fields.setdefault(key, []).append(event.value)
                key = key if depth > 1 else None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or "not UTF-8 text"
        raise InputError(path, f"not valid YAML: {cause}", mark.line + 1 if mark else None) from error


def _content(path: Path | NamedFile) -> bytes:
    try:
        with path.open("rb") if isinstance(path, Path) else nullcontext(path.file) as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise unreadable(path, error) from error
    if len(content) > MAX_FILE_BYTES:
        raise InputError(path, f"larger than {MAX_FILE_BYTES // 1_000_000} MB")
    return content
