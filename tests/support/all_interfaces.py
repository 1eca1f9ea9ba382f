"""Sending the same files and options through the command, Python and HTTP."""

import json
from pathlib import Path

from typer.testing import CliRunner

from cvelens import CvelensError
from cvelens.cli import application


def through_all(files, options, analyzer, server):
    """For each interface, the exit code, and the JSON report or else the refusal. Paths must be relative."""
    options = options | {"format": "json"}
    return {
        "command": _command(files, options),
        "python": _python(files, options, analyzer),
        "http": _http(files, options, server),
    }


def _command(files, options):
    words = ["map", *files]
    for name, given in options.items():
        flag, values = name.replace("_", "-"), given if isinstance(given, list) else [given]
        switches = {"True": f"--{flag}", "False": f"--no-{flag}"}
        words += [switches.get(str(value), f"--{flag}={value}") for value in values]
    done = CliRunner().invoke(application(["map"]), words)
    if isinstance(done.exception, CvelensError):
        return 2, str(done.exception)
    return done.exit_code, json.loads(done.stdout)


def _python(files, options, analyzer):
    try:
        outcome = analyzer.run(list(map(Path, files)), output="python.json", **options)
    except CvelensError as error:
        return 2, str(error)
    return outcome.exit_code, json.loads(Path("python.json").read_bytes())


def _http(files, options, server):
    named = [
        *(("file", name) for name in files),
        *(("coverage", name) for name in options.get("coverage", ())),
    ]
    reply = server.http.post(
        "/v1/upload",
        files=[(part, (name, Path(name).read_bytes())) for part, name in named],
        params={name: value for name, value in options.items() if name != "coverage"},
    )
    if reply.status_code == 400:
        return 2, reply.json()["detail"]
    return int(reply.raise_for_status().headers["Cvelens-Exit-Code"]), reply.json()
