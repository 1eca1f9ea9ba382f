"""The techniques that a team already detects, from Navigator layers and Sigma rules."""

import re
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import msgspec

from cvelens.domain.errors import InputError, unreadable
from cvelens.domain.files import NamedFile
from cvelens.knowledge import Knowledge

MAX_FILE_BYTES, MAX_DEPTH = 20_000_000, 50
_RULE_SUFFIXES = (".yml", ".yaml")
_TAG = re.compile(r"attack\.(t\d{4}(?:\.\d{3})?)", re.IGNORECASE)
_RETIRED = {"deprecated", "unsupported"}


class Detected(StrEnum):
    YES = "yes"
    PARTLY = "partly"
    """Only through one or more of its sub-techniques."""
    NO = "no"


@dataclass(frozen=True)
class Coverage:
    techniques: frozenset[str]

    @classmethod
    def read(cls, sources: Iterable[Path | NamedFile]) -> Coverage:
        """From layers, rules and folders of rules. Uploaded rules are taken together, as a folder's are."""
        found: set[str] = set()
        uploaded_rules = []
        for source in sources:
            if isinstance(source, NamedFile) and _is_rule(source):
                uploaded_rules.append(source)
            else:
                found |= _techniques_in(source if isinstance(source, NamedFile) else Path(source))
        if uploaded_rules:
            found |= _tagged_in(uploaded_rules, "coverage")
        return cls(frozenset(found))

    def current(self, knowledge: Knowledge) -> Coverage:
        """With the successors of revoked ids, since rules outlive ATT&CK releases."""
        return Coverage(frozenset(map(knowledge.current, self.techniques)))

    def of(self, technique: str) -> Detected:
        if technique in self.techniques:
            return Detected.YES
        return Detected.PARTLY if any(t.startswith(f"{technique}.") for t in self.techniques) else Detected.NO


class _Annotation(msgspec.Struct):
    id: str = msgspec.field(name="techniqueID")
    enabled: bool = True
    score: float | None = None
    color: str | None = None
    comment: str | None = None


class _Layer(msgspec.Struct):
    domain: str
    techniques: list[_Annotation] = []


def files_of(sources: Iterable[Path | NamedFile]) -> Iterator[Path | NamedFile]:
    """The files that `Coverage.read` would read: those named, and the rules in each folder."""
    for source in sources:
        if isinstance(source, Path) and source.is_dir():
            yield from (file for file in sorted(source.rglob("*")) if _is_rule(file) and file.is_file())
        else:
            yield source


def _techniques_in(source: Path | NamedFile) -> set[str]:
    if isinstance(source, Path) and source.is_dir():
        return _tagged_in(files_of([source]), source)
    return _tagged_in([source], source) if _is_rule(source) else set(_from_layers(source))


def _is_rule(file: Path | NamedFile) -> bool:
    return file.name.lower().endswith(_RULE_SUFFIXES)


def _tagged_in(rules: Iterable[Path | NamedFile], origin: object) -> set[str]:
    if found := {technique for file in rules for technique in _from_rules(file)}:
        return found
    raise InputError(origin, "no active Sigma rule with a technique tag, such as attack.t1190")


def _from_layers(path: Path | NamedFile) -> Iterator[str]:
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
        for technique in marked or layer.techniques:
            if technique.enabled and (technique.score is None or technique.score > 0):
                yield technique.id.upper()


def _from_rules(path: Path | NamedFile) -> Iterator[str]:
    for fields in _top_level_fields(path):
        if not _RETIRED.intersection(fields.get("status", ())):
            yield from (tag[1].upper() for tag in map(_TAG.fullmatch, fields.get("tags", ())) if tag)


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
