"""Walking JSON that other tools wrote, where any member may be missing or null."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw

# Larger values are decoded a level at a time, so that a report needs little more memory than its own bytes.
_EAGER_BYTES = 1 << 18
_ONE_LEVEL: dict[bytes, Any] = {b"{": dict[str, Raw], b"[": list[Raw]}


class ReportError(Exception):
    """A report that records a failure, or that is not laid out as its format says."""


class Node:
    """A JSON value. A path is a series of member names; a missing member is an empty Node."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        if type(value) is Raw:
            opening = bytes(memoryview(value)[:1]) if len(value) > _EAGER_BYTES else b""
            value = msgspec.json.decode(value, type=_ONE_LEVEL.get(opening, Any))
        self.value = value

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
        try:
            return float(self.text(*path))
        except ValueError:
            return None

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
