"""The `cvelens` command. Commands import what they need when they run, so that start-up stays short."""

import gc
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer

from cvelens.cli.console import note
from cvelens.cli.options import MainGroup, MapCommand, WithOptionalCauses
from cvelens.domain.errors import CvelensError
from cvelens.version import __version__

EXIT_BAD_INPUT = 2

# Each is a module of this package, with the function or the group that it holds.
COMMANDS = {
    "map": "map_inputs",
    "show": "show",
    "convert": "convert",
    "update": "update",
    "serve": "serve",
    "decisions": "app",
    "train": "train",
    "evaluate": "evaluate",
    "v2w": "app",
}


def application(names: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        cls=MainGroup,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_about)
    for name in names:
        command = getattr(import_module(f"{__name__}.{name}"), COMMANDS[name])
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name, cls=MapCommand if name == "map" else WithOptionalCauses)(command)
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        from cvelens.analyzer.models import Models
        from cvelens.domain.options import CweEngine
        from cvelens.store import Store

        models = Models(store=Store())
        versions = {"cvelens": __version__, **models.versions, "severity_model": models.severity_version}
        if models.has_encoder and CweEngine.best_installed() is CweEngine.CAREFUL:
            versions["encoder"] = models.encoder_version
        for name, version in (versions | models.optional_versions).items():
            print(name.replace("_", " "), version)
        raise typer.Exit


def _about(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show versions and exit."),
    ] = False,
) -> None:
    """Find a vulnerability's root cause (CWE) and an attacker's likely techniques (MITRE ATT&CK).

    \b
    cvelens map --text "SQL injection in the login form" --explain
    cvelens map scan.json -o report.html
    cvelens show CWE-78
    """


def main() -> None:
    # Nearly all that start-up makes lives to the end, so looking through it for garbage is time lost.
    gc.set_threshold(200_000)
    named = COMMANDS.keys() & sys.argv[1:2]
    try:
        application(named or COMMANDS)(prog_name="cvelens")
    except (CvelensError, OSError) as error:
        note(f"error: {error}")
        sys.exit(EXIT_BAD_INPUT)
    finally:
        gc.freeze()
