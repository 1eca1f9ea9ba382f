"""`cvelens map`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from cvelens.cli import map_input, map_output, trace_options
from cvelens.cli.console import note
from cvelens.domain.errors import CvelensError
from cvelens.domain.options import AttackEngine, Labeller, Question, Scope
from cvelens.readers import Inventory
from cvelens.store import Store


class CweEngine(StrEnum):
    FAST = "fast"


def map_inputs(
    names: map_input.Names = None,
    text: map_input.Texts = None,
    cwe: map_input.Cwe = None,
    cvss: map_input.Cvss = None,
    lines: map_input.Lines = False,
    column: map_input.Columns = None,
    sheet: map_input.Sheet = None,
    format: map_output.Format = None,
    output: map_output.File = None,
    explain: map_output.Explain = None,
    summary: map_output.Summary = None,
    coverage: map_output.Coverage = None,
    fail_on: map_output.FailOn = None,
    strict: map_output.Strict = False,
    top: Annotated[
        int | None, Option(min=1, help="Answers of each kind. By default 3 CWEs, 5 techniques.")
    ] = None,
    only: Annotated[Question | None, Option(help="Answer one question only.")] = None,
    scope: Annotated[Scope, Option(help="Which CWE entries may be predicted.")] = Scope.ALLOWED,
    labeller: Annotated[Labeller, Option(help="Whose choice of CWE to predict.")] = Labeller.ANY,
    curated: Annotated[bool, Option(help="Put CTID's mapping first where there is one.")] = True,
    decisions: Annotated[bool, Option(help="Apply your analysts' decisions.")] = True,
    cwe_engine: Annotated[CweEngine, Option(help="The weakness engine.")] = CweEngine.FAST,
    attack_engine: Annotated[AttackEngine, Option(help="The technique engine.")] = AttackEngine.FAST,
    llm: trace_options.LlmModel = None,
    llm_url: trace_options.LlmUrl = None,
    models: Annotated[Path | None, Option(help="A folder written by `cvelens train`.")] = None,
    online: Annotated[
        bool | None,
        Option(
            "--online/--offline",
            envvar="CVELENS_ONLINE",
            help="Look up unknown CVE ids, even from files, or never. By default, only typed ones.",
        ),
    ] = None,
) -> None:
    """Map descriptions, advisories and tables to CWE and ATT&CK.

    \b
    cvelens map --text "SQL injection in the login form"
    cvelens map CVE-2021-44228
    cvelens map advisories.csv --explain
    cvelens map cves.jsonl -o mapped.jsonl
    """
    from cvelens import Analyzer

    inputs = map_input.Inputs(names or [], text or [], cwe, cvss, lines, column or [], sheet)
    out = map_output.Output(format, output, explain, strict, summary, coverage or [], fail_on or [])
    if output and inputs.includes(output):
        raise CvelensError(f"{output}: writing there would replace an input; choose another name")
    advice: dict[str, None] = {}
    with Inventory(inputs.rows()) as inventory:
        analyzer = Analyzer(
            top=top,
            scope=scope,
            labeller=labeller,
            only=only,
            attack_engine=attack_engine,
            llm=trace_options.endpoint(llm, llm_url),
            explain=out.wants_evidence,
            curated=curated,
            decisions=decisions,
            models=models,
            online=frozenset(inputs.typed_ids()) if online is None else online,
            advise=advice.setdefault,
        )
        if "kev" in ",".join(fail_on or ()).lower() and "kev" not in Store().sources():
            note("the store has no KEV list, so the gate can miss exploited CVEs; run `cvelens update`")
        try:
            out.write(analyzer, inventory, len(inventory))
        finally:
            for line in advice:
                note(line)
