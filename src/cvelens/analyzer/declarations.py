"""How an option is declared, so that the command, HTTP and Python can all be built from one declaration."""

from collections.abc import Collection
from dataclasses import Field, dataclass, fields
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, Self, get_args, get_origin, get_type_hints

from cvelens.domain.errors import OptionError
from cvelens.domain.files import NamedFile

_BOOLEANS = {
    **dict.fromkeys(("true", "1", "yes", "on"), True),
    **dict.fromkeys(("false", "0", "no", "off"), False),
}


@dataclass(frozen=True)
class About:
    """Annotates a field of an `OptionGroup` with what the interfaces need to offer it."""

    help: str
    metavar: str | None = None
    flags: tuple[str, ...] = ()
    """Its spellings on the command line, where they are not those that the field's name gives."""
    envvar: str | None = None
    """A variable from which the command takes it."""
    minimum: int | None = None
    commas: bool = False
    """One value may list several, separated by commas."""
    local: bool = False
    """It names a file or an address, goes online or serves an engine that downloads, so HTTP refuses it."""


@dataclass(frozen=True)
class Declaration:
    """One field of an `OptionGroup`, as read from its annotation."""

    name: str
    types: tuple[Any, ...]
    """What a value may be. Text is converted to the first."""
    repeatable: bool
    default: Any
    about: About

    @property
    def takes_uploads(self) -> bool:
        """HTTP takes it as form parts of this name."""
        return NamedFile in self.types

    def parse(self, given: object) -> object:
        """The field's value, from its own type or from text. A repeatable option also takes a list."""
        if given is None:
            return self.default
        if not self.repeatable:
            return self._one(given)
        values = list(given) if isinstance(given, list | tuple | set | frozenset) else [given]
        if self.about.commas:
            values = [piece.strip() for value in values for piece in str(value).split(",")]
        return tuple(map(self._one, values))

    def _one(self, given: object) -> object:
        value = self._converted(given)
        if value is None:
            raise OptionError(self.name, f"expected {_expected(self.types[0])}, not {str(given)[:80]!r}")
        if self.about.minimum is not None and value < self.about.minimum:
            raise OptionError(self.name, f"must be at least {self.about.minimum}, not {value}")
        return value

    def _converted(self, given: Any) -> Any:
        """One value as one of `types`, or None if it cannot be converted."""
        kind = self.types[0]
        if isinstance(given, self.types):
            return given
        if frozenset in self.types and isinstance(given, Collection) and not isinstance(given, str):
            return frozenset(given)
        if kind is bool:
            return _BOOLEANS.get(str(given).lower())
        if kind is str:
            return str(given) if isinstance(given, int) else None
        try:
            return kind(str(given).lower() if issubclass(kind, Enum | int) else given)
        except TypeError, ValueError:
            return None


@dataclass(frozen=True, kw_only=True)
class OptionGroup:
    """A frozen set of options, each annotated with an `About`. Values are checked when it is made."""

    def __post_init__(self) -> None:
        for option in self.declarations().values():
            if (given := getattr(self, option.name)) is not option.default:
                object.__setattr__(self, option.name, option.parse(given))

    @classmethod
    @cache
    def declarations(cls) -> dict[str, Declaration]:
        hints = get_type_hints(cls, include_extras=True)
        return {field.name: _declared(field, *get_args(hints[field.name])) for field in fields(cls)}

    @classmethod
    def picked_from(cls, values: dict[str, Any]) -> Self:
        """This group, from values that may include other groups' options."""
        return cls(**{name: values[name] for name in cls.declarations() if name in values})


def _declared(field: Field[Any], kind: Any, about: About) -> Declaration:
    repeatable = get_origin(kind) is tuple
    if repeatable:
        kind = get_args(kind)[0]
    choices = get_args(kind) if isinstance(kind, UnionType) else (kind,)
    types = tuple(get_origin(choice) or choice for choice in choices if choice is not NoneType)
    return Declaration(field.name, types, repeatable, field.default, about)


def _expected(kind: type) -> str:
    if issubclass(kind, Enum):
        return f"one of {', '.join(choice.value for choice in kind)}"
    return {bool: "true or false", int: "a whole number", str: "text"}.get(kind, "a path")
