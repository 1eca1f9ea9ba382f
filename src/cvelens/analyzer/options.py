"""Every option of a run. A field added here appears in the command, the HTTP API and Python."""

import os
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cvelens.analyzer.declarations import About, OptionGroup
from cvelens.domain.errors import CvelensError, OptionError
from cvelens.domain.files import NamedFile
from cvelens.domain.incomplete import Cause
from cvelens.domain.options import AttackEngine, CweEngine, Labeller, Question, Scope
from cvelens.writers.formats import FORMATS, Format, format_for

if TYPE_CHECKING:
    from cvelens.llm import Endpoint

FormatName = StrEnum("FormatName", list(FORMATS))  # type: ignore[misc]

_BEST_ENGINE = CweEngine.best_installed()
ALL_CAUSES = "all"
_CAUSES_BY_WORD = {cause.value: {cause} for cause in Cause} | {
    ALL_CAUSES: set(Cause),
    "true": set(Cause),
    "false": set(),
}


@dataclass(frozen=True, kw_only=True)
class ReadingOptions(OptionGroup):
    """How files are read."""

    lines: Annotated[bool, About("Read plain text as one description a line.", flags=("--lines",))] = False
    column: Annotated[
        tuple[str, ...], About("Read a field, such as id or description, from this column.", "FIELD=HEADER")
    ] = ()
    sheet: Annotated[str | None, About("The worksheet to read.", "NAME")] = None


@dataclass(frozen=True, kw_only=True)
class AnalysisOptions(OptionGroup):
    """What decides the answers."""

    top: Annotated[
        int | None, About("Answers of each kind; facts are never cut. By default 3 and 5.", "N", minimum=1)
    ] = None
    only: Annotated[Question | None, About("Answer one question only.")] = None
    scope: Annotated[Scope, About("Which CWE entries may be predicted.")] = Scope.ALLOWED
    labeller: Annotated[Labeller, About("Whose choice of CWE to predict.")] = Labeller.ANY
    curated: Annotated[bool, About("Put CTID's mappings and ATT&CK's procedures first.")] = True
    decisions: Annotated[bool, About("Apply your analysts' decisions.")] = True
    cwe_engine: Annotated[CweEngine, About("The weakness engine; fast is for bulk.")] = _BEST_ENGINE
    attack_engine: Annotated[AttackEngine, About("The technique engine.")] = AttackEngine.FAST
    llm: Annotated[
        str | None,
        About("Send descriptions to this model, to write for v2w or choose for trace.", "MODEL", local=True),
    ] = None
    llm_url: Annotated[
        str | None,
        About(
            "Its OpenAI-compatible endpoint, up to /v1. A key goes in CVELENS_LLM_KEY.",
            "URL",
            envvar="CVELENS_LLM_URL",
            local=True,
        ),
    ] = None
    free_decoding: Annotated[
        bool,
        About(
            "v2w: write each answer to its end, as the paper does.", flags=("--free-decoding",), local=True
        ),
    ] = False
    encoder: Annotated[str | None, About("v2w: another sentence encoder.", "NAME", local=True)] = None
    models: Annotated[Path | None, About("A folder written by `cvelens train`.", local=True)] = None
    online: Annotated[
        bool | frozenset[str] | None,
        About(
            "Look up unknown CVE ids, even from files, or never. By default, only typed ones.",
            flags=("--online/--offline",),
            envvar="CVELENS_ONLINE",
            local=True,
        ),
    ] = None
    """A set names the ids that may be sent out. None sends nothing."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.free_decoding or self.encoder) and self.cwe_engine is not CweEngine.V2W:
            raise CvelensError("--free-decoding and --encoder are for --cwe-engine v2w")


@dataclass(frozen=True, kw_only=True)
class ReportOptions(OptionGroup):
    """How the report is checked and written. `cvelens convert` takes these too."""

    format: Annotated[
        FormatName | None, About("By default a table, or what -o implies.", flags=("--format", "-f"))
    ] = None
    output: Annotated[Path | None, About("Write to this file.", flags=("--output", "-o"), local=True)] = None
    explain: Annotated[bool | None, About("Give the evidence. JSON and HTML have it unless turned off.")] = (
        None
    )
    summary: Annotated[bool | None, About("Summarise. The table does for large scans unless turned off.")] = (
        None
    )
    coverage: Annotated[
        tuple[Path | NamedFile, ...],
        About("Your detections: a Navigator layer, or Sigma rules.", "PATH", local=True),
    ] = ()
    assets: Annotated[
        tuple[Path | NamedFile, ...],
        About("A table of asset, internet_facing, criticality and owner.", "FILE", local=True),
    ] = ()
    baseline: Annotated[
        tuple[Path | NamedFile, ...],
        About("An earlier report or scan. Gates then see only what is new.", "REPORT", local=True),
    ] = ()
    vex: Annotated[
        tuple[Path | NamedFile, ...],
        About("Apply these OpenVEX, CycloneDX or CSAF statements.", "FILE", local=True),
    ] = ()
    fail_on: Annotated[
        tuple[str, ...],
        About("Exit with 3 on kev, a severity, epss:0.1, a technique, tactic or CWE.", "GATE", commas=True),
    ] = ()
    only_fixable: Annotated[
        bool, About("Gates pass over findings that the scanner says have no fix.", flags=("--only-fixable",))
    ] = False
    allow_incomplete: Annotated[
        tuple[str, ...],
        About(
            f"Let a gate pass over what it could not check: everything, or these of {', '.join(Cause)}.",
            "[CAUSES]",
            commas=True,
        ),
    ] = ()
    max_age: Annotated[int, About("How old KEV and EPSS may be, by their own dates.", "DAYS", minimum=0)] = 30
    strict: Annotated[bool, About("Exit with 2 if any row is invalid.", flags=("--strict",))] = False
    cve_metrics: Annotated[
        bool, About("In a CVE block, add the suggested CVSS vector as `metrics`.", flags=("--cve-metrics",))
    ] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for word in self.allow_incomplete:
            if not names_causes(word):
                expected = f"expected {ALL_CAUSES} or any of {', '.join(Cause)}"
                raise OptionError("allow_incomplete", f"{expected}, not {word[:80]!r}")

    @property
    def allowed_causes(self) -> set[Cause]:
        return {cause for word in self.allow_incomplete for cause in _CAUSES_BY_WORD[word.lower()]}

    @property
    def asks_for_summary(self) -> bool:
        """Detection gaps are a part of the summary, so coverage asks for it too."""
        return bool(self.summary or self.coverage)

    @property
    def chosen_format(self) -> Format | None:
        """The format that is named, or that the output's name implies."""
        if self.format:
            return FORMATS[self.format]
        return format_for(self.output) if self.output else None


@dataclass(frozen=True, kw_only=True)
class Options(AnalysisOptions, ReportOptions, ReadingOptions):
    """The options of `cvelens map`, with `_` for `-`: `Options(only="cwe", fail_on=["kev", "CWE-74"])`."""


def names_causes(text: str) -> bool:
    """Whether this is a value for `allow_incomplete`, such as `kev,scan`."""
    return all(word.strip().lower() in _CAUSES_BY_WORD for word in text.split(","))


def endpoint(model: str | None, url: str | None) -> Endpoint | None:
    """The LLM that `--llm` names. An address alone, as from the environment, sends nothing out."""
    if not model:
        return None
    if not (url := url or os.environ.get("CVELENS_LLM_URL")):
        raise CvelensError("--llm needs the endpoint's address: give --llm-url or set CVELENS_LLM_URL")
    from cvelens.llm import Endpoint

    return Endpoint(url.strip(), model, os.environ.get("CVELENS_LLM_KEY", "").strip())
