"""The options of `cvelens map` as query parameters and form parts, and those that a request may not use."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from enum import Enum
from typing import Annotated, Any

from cvelens.analyzer.declarations import About, Declaration, OptionGroup
from cvelens.analyzer.options import FormatName, Options
from cvelens.analyzer.typed_input import TypedInput
from cvelens.domain.errors import OptionError

MAX_TOP, MAX_GATES = 50, 100
INPUT_PART = "file"


@dataclass(frozen=True, kw_only=True)
class ServerOptions(OptionGroup):
    review: Annotated[bool, About("Queue unsure and contradicted results for review.")] = False


_DECLARED = TypedInput.declarations() | Options.declarations() | ServerOptions.declarations()
QUERY = {name: option for name, option in _DECLARED.items() if not option.about.local}
PARTS = {INPUT_PART: "Anything that `cvelens map` reads."} | {
    name: option.about.help for name, option in _DECLARED.items() if option.takes_uploads
}


@dataclass(frozen=True)
class ParsedRequest:
    options: Options
    typed: TypedInput
    review: bool


def parse_request(query: Iterable[tuple[str, str]], parts: Iterable[str] = ()) -> ParsedRequest:
    """From a request's query and the names of its form parts. Anything unknown is refused, never ignored."""
    texts = defaultdict(list)
    for name, text in query:
        texts[name].append(text)
    values = {name: _value(name, given) for name, given in texts.items()}
    parts = set(parts)
    for name in parts - PARTS.keys():
        raise OptionError(name[:80], f"not a part of an upload; those are {', '.join(PARTS)}")
    options = Options.picked_from(values)
    if (options.top or 0) > MAX_TOP:
        raise OptionError("top", f"must be at most {MAX_TOP}")
    if len(options.fail_on) > MAX_GATES:
        raise OptionError("fail_on", f"names more than the limit of {MAX_GATES} gates")
    options = _with_suitable_format(options, parts)
    return ParsedRequest(options, TypedInput.picked_from(values), ServerOptions.picked_from(values).review)


def _value(name: str, given: list[str]) -> object:
    if name not in QUERY:
        raise OptionError(name[:80], _why_refused(name[:80]))
    option = QUERY[name]
    if len(given) > 1 and not option.repeatable:
        raise OptionError(name, "is given more than once")
    value = option.parse(given if option.repeatable else given[0])
    if _downloads(value):
        raise OptionError(name, f"{value} downloads a model, so only the command and Python run it")
    return value


def _why_refused(name: str) -> str:
    if name in PARTS:
        return "a request cannot name a file; send it to /v1/upload as a form part of this name"
    if name in _DECLARED:
        return "a request cannot name a file or an address, go online or download a model"
    close = get_close_matches(name.lower().replace("-", "_"), QUERY, 1, 0.7)
    return f"no such parameter; {f'did you mean {close[0]}?' if close else 'use ' + ', '.join(QUERY)}"


def _downloads(choice: object) -> bool:
    return getattr(choice, "downloads", False)


def _with_suitable_format(options: Options, parts: set[str]) -> Options:
    """Default to the JSON report where an array has no place for what is asked, such as gates."""
    format, summary = options.chosen_format, options.summary or "coverage" in parts
    if format is None and (summary or options.fail_on or parts & {"assets", "baseline", "vex"}):
        return replace(options, format=FormatName("json"))
    if format and summary and not (format.holds_summary or format.summarises_on_request):
        raise OptionError("format", f"{format.name} has no place for the summary or detection gaps; use json")
    return options


def query_description() -> list[dict[str, Any]]:
    """The parameters, for OpenAPI."""
    helps = {"format": "By default an array of results; with fail_on, summary or an option's file, json."}
    return [
        {
            "name": name,
            "in": "query",
            "description": helps.get(name, option.about.help),
            "schema": _schema(option),
        }
        for name, option in QUERY.items()
    ]


def form_description() -> dict[str, Any]:
    """An upload's body, for OpenAPI."""
    files = {"type": "array", "items": {"type": "string", "contentMediaType": "application/octet-stream"}}
    properties = {name: files | {"description": about} for name, about in PARTS.items()}
    return {"content": {"multipart/form-data": {"schema": {"type": "object", "properties": properties}}}}


def _schema(option: Declaration) -> dict[str, Any]:
    kind = option.types[0]
    schema: dict[str, Any] = {"type": {bool: "boolean", int: "integer"}.get(kind, "string")}
    if issubclass(kind, Enum):
        schema["enum"] = [choice.value for choice in kind if not _downloads(choice)]
    if option.about.minimum is not None:
        schema["minimum"] = option.about.minimum
    if option.repeatable:
        return {"type": "array", "items": schema}
    return schema if option.default is None else schema | {"default": option.default}
