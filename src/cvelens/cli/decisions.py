"""`cvelens decisions`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from cvelens.cli.console import note
from cvelens.domain.decision import Action, Decision
from cvelens.domain.errors import CvelensError
from cvelens.readers.source import ReadOptions, open_source
from cvelens.store import Store
from cvelens.store.decisions import Decisions
from cvelens.text.display import counted
from cvelens.writers import open_output

app = typer.Typer(no_args_is_help=True, help="Record, export and import analysts' decisions.")


@app.command()
def add(
    action: Annotated[Action, Argument(metavar="ACTION", help="accept, reject, replace, withdraw or undo.")],
    answer: Annotated[str, Argument(help="A CWE, a technique or a sub-technique. Undo needs none.")] = "",
    replacement: Annotated[str | None, Argument(help="What replaces it.")] = None,
    id: Annotated[str | None, Option(help="A CVE or advisory id, or your own together with --text.")] = None,
    text: Annotated[str, Option(help="The description, as it will be mapped.")] = "",
    why: Annotated[str, Option("--note", help="Why.")] = "",
    analyst: Annotated[str, Option(help="Who decided.")] = "",
) -> None:
    """Accept, reject or replace an answer, withdraw all decisions on it, or undo the last one.

    \b
    cvelens decisions add replace CWE-20 CWE-78 --id CVE-2030-1234 --note "reaches a shell"
    cvelens decisions add reject T1190 --id ACME-17 --text "The importer runs ..."
    cvelens decisions add undo --id CVE-2030-1234
    """
    from cvelens.analyzer.analyzer import Analyzer

    decision = Decision(
        id=id,
        description=text,
        action=action,
        answer=answer,
        replacement=replacement,
        note=why,
        analyst=analyst,
    )
    kept = Analyzer().decide(decision)
    note(f"recorded for {kept.id or 'this text'}: {kept.action} {kept.answer} {kept.replacement or ''}")


@app.command()
def export(
    output: Annotated[Path | None, Option("--output", "-o", help="Write to this file.")] = None,
) -> None:
    """Write every decision as JSONL, oldest first, to a file that only you can read."""
    from cvelens.analyzer.decisions import write_decisions

    store = Store()
    decisions = Decisions(store)
    if output and output.resolve() in (decisions.path.resolve(), store.path.resolve()):
        raise CvelensError(
            f"{output}: writing there would replace the decisions or the store; choose another name"
        )
    history = decisions.history()
    with open_output(output, private=True) as out:
        out.write(write_decisions(history))
    note(counted(len(history), "decision"))


@app.command("import")
def import_file(file: Annotated[Path, Argument(help="JSONL, as export writes it.")]) -> None:
    """Add decisions from a file: all, or none if a line is bad. Those already here are skipped."""
    from cvelens.analyzer.decisions import read_decisions

    with open_source(file, ReadOptions()) as source:
        found = list(read_decisions(source.rewound().read(), source.name))
    added = Decisions(Store()).merge(found)
    note(f"{counted(added, 'decision')} added, {len(found) - added:,} already here")
