"""Vulnerabilities that are typed as options, on the command line or in a query."""

from dataclasses import dataclass
from typing import Annotated

from cvelens.analyzer.declarations import About, OptionGroup
from cvelens.domain.errors import CvelensError
from cvelens.domain.ids import public_id
from cvelens.domain.vulnerability import Vulnerability
from cvelens.readers.rows import read_row


@dataclass(frozen=True, kw_only=True)
class TypedInput(OptionGroup):
    text: Annotated[tuple[str, ...], About("A description to map. Can be repeated.", "TEXT")] = ()
    cwe: Annotated[str | None, About("The stated CWE that goes with --text, or alone.", "ID")] = None
    cvss: Annotated[str | None, About("The CVSS vector that goes with --text, or alone.", "VECTOR")] = None

    def rows(self) -> list[Vulnerability]:
        """One row for each text, or one for a CWE or a vector without any."""
        if not all(map(str.strip, self.text)):
            raise CvelensError("--text is empty")
        facts = {"cwe": self.cwe, "cvss": self.cvss}
        texts = self.text or ([""] if any(facts.values()) else [])
        rows = [
            read_row({"id" if public_id(text) else "description": text, **facts}, "text", "item", number)
            for number, text in enumerate(texts, 1)
        ]
        for row in rows:
            if row.error:
                raise CvelensError(row.error)
        return rows
