"""Walking JSON that other tools wrote, where any member may be missing or null."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Raw

from cvelens.readers.words import number_in

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_XML_TEXT = "#text"
# Larger values are decoded a level at a time, so that a report needs little more memory than its own bytes.
_EAGER_BYTES = 1 << 18
_ONE_LEVEL: dict[bytes, Any] = {b"{": dict[str, Raw], b"[": list[Raw]}


class ReportError(Exception):
    """A report that records a failure, or that is not laid out as its format says."""


class FailedScanError(ReportError):
    """A report that records a failure and no results."""


class Node:
    """A JSON value. A path is a series of member names; a missing member is an empty Node."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        if type(value) is Raw:
            opening = bytes(memoryview(value)[:1]) if len(value) > _EAGER_BYTES else b""
            value = msgspec.json.decode(value, type=_ONE_LEVEL.get(opening, Any))
        self.value = value

    @classmethod
    def of_xml(cls, element: Element, without: Collection[str] = ()) -> Node:
        """An element in the shape of JSON, without its namespace or the children named.

        Attributes and children become members, and a child that repeats becomes a list.
        """
        text = (element.text or "").strip()
        if not (len(element) or element.attrib):
            return cls(text)
        children: dict[str, list[Any]] = {}
        for child in element:
            if (name := child.tag.rpartition("}")[2]) not in without:
                children.setdefault(name, []).append(cls.of_xml(child, without).value)
        members = {name: values if len(values) > 1 else values[0] for name, values in children.items()}
        return cls({**element.attrib, **members, _XML_TEXT: text})

    def __bool__(self) -> bool:
        return bool(self.value)

    def __contains__(self, name: str) -> bool:
        return self.is_object and name in self.value

    @property
    def is_object(self) -> bool:
        return isinstance(self.value, dict)

    @property
    def is_list(self) -> bool:
        return isinstance(self.value, list)

    def at(self, *path: str) -> Node:
        return Node(self._value_at(path))

    def text(self, *path: str) -> str:
        value = self._value_at(path)
        if type(value) is str:
            return value
        return str(value) if type(value) in (int, float) else ""

    def number(self, *path: str) -> float | None:
        return number_in(self.text(*path))

    def each(self, *path: str) -> Iterator[Node]:
        value = self._value_at(path)
        if value and type(value) is not list:
            raise ReportError(f"damaged: expected a list in {'.'.join(path)!r}")
        return map(Node, value or ())

    def members(self, *path: str) -> Iterator[tuple[str, Node]]:
        node = self.at(*path)
        if node and not node.is_object:
            raise ReportError(f"damaged: expected an object in {'.'.join(path)!r}")
        return ((name, Node(value)) for name, value in (node.value or {}).items())

    def first(self, *path: str) -> Node:
        return next(self.each(*path), Node(None))

    def texts(self, *path: str) -> list[str]:
        """The strings of a list, or the one that stands in its place."""
        value = self._value_at(path)
        if value is None:
            return []
        return [text for item in (value if type(value) is list else (value,)) if (text := Node(item).text())]

    def joined(self, *path: str) -> str:
        return ", ".join(self.texts(*path))

    def gather(self, path: tuple[str, ...]) -> list[str]:
        """The texts and numbers at a path that passes through lists, and in which `*` is every member."""
        texts: list[str] = []
        _gather(self.value, path, 0, texts)
        return texts

    def objects(self, path: tuple[str, ...], *, strict: bool = True) -> Iterator[Node]:
        """The objects at such a path, one at a time. Unless `strict`, other values there are passed over."""
        return map(Node, _objects(self.value, path, 0, strict))

    def mentions(self, text: bytes) -> bool:
        """Whether the text occurs anywhere in the value, which is not decoded to find out."""
        return text in msgspec.json.encode(self.value)

    def whole(self) -> Any:
        """As plain dicts and lists."""
        children = self.value.values() if self.is_object else self.value if self.is_list else ()
        if type(next(iter(children), None)) is Raw:
            return msgspec.json.decode(msgspec.json.encode(self.value))
        return self.value

    def _value_at(self, path: tuple[str, ...]) -> Any:
        value = self.value
        for name in path:
            if type(value) is dict:
                value = value.get(name)
                if type(value) is Raw:
                    value = Node(value).value
            elif value:
                raise ReportError(f"damaged: expected an object with {name!r}")
            else:
                return None
        return value


def _gather(value: Any, path: tuple[str, ...], depth: int, texts: list[str]) -> None:
    if type(value) is Raw:
        value = Node(value).value
    if type(value) is dict:
        name = path[depth] if depth < len(path) else _XML_TEXT
        member = list(value.values()) if name == "*" else value.get(name)
        if member is not None:
            _gather(member, path, min(depth + 1, len(path)), texts)
    elif type(value) is list:
        for item in value:
            _gather(item, path, depth, texts)
    elif depth == len(path) and value is not None and value != "":
        texts.append(str(value))


def _objects(value: Any, path: tuple[str, ...], depth: int, strict: bool) -> Iterator[dict[str, Any]]:
    if type(value) is Raw:
        value = Node(value).value
    if type(value) is list:
        for item in value:
            yield from _objects(item, path, depth, strict)
    elif type(value) is not dict:
        if value and strict:
            raise ReportError(f"damaged: expected an object in {'.'.join(path[:depth])!r}")
    elif depth == len(path):
        yield value
    else:
        member = list(value.values()) if path[depth] == "*" else value.get(path[depth])
        yield from _objects(member, path, depth + 1, strict)
