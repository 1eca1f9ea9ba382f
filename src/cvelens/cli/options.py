"""Offering declared options on the command line."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from inspect import Parameter, signature
from typing import Annotated, Any

from typer import Option
from typer.core import TyperArgument, TyperCommand, TyperGroup

from cvelens.analyzer.declarations import About, Declaration, OptionGroup
from cvelens.analyzer.options import ALL_CAUSES, Options, names_causes
from cvelens.analyzer.typed_input import TypedInput
from cvelens.domain.errors import CvelensError, OptionError

_ALLOW_INCOMPLETE = "--allow-incomplete"


def taking[Command: Callable[..., None]](*groups: type[OptionGroup]) -> Callable[[Command], Command]:
    """Gives a command each option of these groups. Their values arrive in its `**keywords`."""

    def extend(command: Any) -> Any:
        own = [p for p in signature(command).parameters.values() if p.kind is not Parameter.VAR_KEYWORD]
        added = [_parameter(option) for group in groups for option in group.declarations().values()]
        command.__signature__ = signature(command).replace(parameters=[*own, *added])
        return command

    return extend


def option_of_map(name: str) -> Any:
    """One option of `cvelens map`, to annotate a parameter of the same name in another command."""
    return _typer_option(Options.declarations()[name].about)


def _typer_option(about: About) -> Any:
    return Option(
        *about.flags,
        help=about.help,
        metavar=about.metavar,
        envvar=about.envvar,
        min=about.minimum,
        case_sensitive=False,
    )


def _parameter(option: Declaration) -> Parameter:
    kind = option.types[0]
    typed = list[kind] if option.repeatable else kind  # type: ignore[valid-type]
    default = None if option.repeatable else option.default
    annotation: Any = Annotated[typed | None, _typer_option(option.about)]
    return Parameter(option.name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


class WithOptionalCauses(TyperCommand):
    """Lets `--allow-incomplete` stand without a value, which Typer has no way to declare."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, list(_with_causes(args)))


class MapCommand(WithOptionalCauses):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _convert_lightly(self.get_params(ctx), TypedInput.declarations() | Options.declarations())
        return super().parse_args(ctx, args)


class MainGroup(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _convert_lightly(self.get_params(ctx), {})
        return super().parse_args(ctx, args)


def _convert_lightly(parameters: list[Any], declared: dict[str, Declaration]) -> None:
    """Let declarations convert their own values, and leave Typer the wording of a refusal.

    Typer converts with Pydantic, whose import would be a fifth of the time that one description takes.
    """

    def converted(parameter: Any, ctx: Any, value: Any) -> Any:
        if isinstance(parameter, TyperArgument):
            return list(value) if value else None
        if parameter.name in declared:
            with suppress(OptionError):
                return declared[parameter.name].parse(value)
        elif not value:  # A flag such as --help, which was not given.
            return value
        return type(parameter).process_value(parameter, ctx, value)

    for parameter in parameters:
        parameter.process_value = partial(converted, parameter)


def _with_causes(words: list[str]) -> Iterator[str]:
    """The next word is the option's value only if it names causes, so a file's name is never swallowed."""
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word != _ALLOW_INCOMPLETE:
            yield word
        elif not names_causes(following):
            yield f"{word}={ALL_CAUSES}"
        elif os.path.exists(following):  # noqa: PTH110 (Path.exists can raise)
            raise CvelensError(
                f"{following} is both a cause and a file; write {word}={following} or {word} ./{following}"
            )
        else:
            yield word
