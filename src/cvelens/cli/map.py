"""`cvelens map`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from cvelens.cli import engine_options, map_input, map_output, v2w_options
from cvelens.cli.console import note
from cvelens.domain.errors import CvelensError
from cvelens.domain.options import AttackEngine, CweEngine, Labeller, Question, Scope
from cvelens.readers import Inventory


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
        int | None, Option(min=1, metavar="N", help="Answers of each kind. By default 3 CWEs, 5 techniques.")
    ] = None,
    only: Annotated[Question | None, Option(case_sensitive=False, help="Answer one question only.")] = None,
    scope: Annotated[
        Scope, Option(case_sensitive=False, help="Which CWE entries may be predicted.")
    ] = Scope.ALLOWED,
    labeller: Annotated[
        Labeller, Option(case_sensitive=False, help="Whose choice of CWE to predict.")
    ] = Labeller.ANY,
    curated: Annotated[bool, Option(help="Put CTID's mapping first where there is one.")] = True,
    decisions: Annotated[bool, Option(help="Apply your analysts' decisions.")] = True,
    cwe_engine: Annotated[
        CweEngine, Option(case_sensitive=False, help="The weakness engine.")
    ] = CweEngine.FAST,
    attack_engine: Annotated[
        AttackEngine, Option(case_sensitive=False, help="The technique engine.")
    ] = AttackEngine.FAST,
    llm: engine_options.LlmModel = None,
    llm_url: engine_options.LlmUrl = None,
    free_decoding: v2w_options.Free = False,
    encoder: v2w_options.Encoder = None,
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
    """Map ids, descriptions and scans to CWE and ATT&CK.

    \b
    cvelens map --text "SQL injection in the login form"
    cvelens map CVE-2021-44228
    cvelens map advisories.csv --explain
    cvelens map scan.json -o report.html
    cvelens map scan.json --coverage sigma-rules/
    trivy image -f json acme/shop | cvelens map --fail-on T1190
    """
    from cvelens.analyzer.analyzer import Analyzer
    from cvelens.weaknesses.v2w import V2w

    if (free_decoding or encoder) and cwe_engine is not CweEngine.V2W:
        raise CvelensError("--free-decoding and --encoder are for --cwe-engine v2w")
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
            cwe_engine=V2w(free=free_decoding, encoder=encoder)
            if cwe_engine is CweEngine.V2W
            else cwe_engine,
            attack_engine=attack_engine,
            llm=engine_options.endpoint(llm, llm_url),
            explain=out.wants_evidence,
            curated=curated,
            decisions=decisions,
            models=models,
            online=frozenset(inputs.typed_ids()) if online is None else online,
            advise=advice.setdefault,
        )
        try:
            out.write(analyzer, inventory, len(inventory))
        finally:
            for line in advice:
                note(line)
