"""One entry of a scanner's report, in the scanner's own words, and the row that it becomes."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from cvelens.domain.ids import cves_in, is_cve, public_id
from cvelens.domain.vulnerability import FixState, VexAnalysis, Vulnerability
from cvelens.readers.findings import best_vector, finding, prose
from cvelens.readers.words import is_placeholder, is_yes, iso_date, number_in


class Entry(msgspec.Struct, kw_only=True, gc=False):
    """A flaw in one place. Whatever the report does not give is empty."""

    id: str = ""
    aliases: Sequence[str] = ()
    """Its other ids. Each CVE among them becomes a vulnerability of its own."""
    title: str = ""
    description: str = ""
    cwe: Sequence[str] = ()
    cvss: Sequence[str] = ()
    """Vectors, the most trusted first."""
    epss: str = ""
    kev: str = ""
    """A word for yes, or the date when CISA listed it."""
    kev_due: str = ""
    asset: str = ""
    release: str = ""
    """The asset's version, or an image's digest."""
    scan_date: str = ""
    package: str = ""
    version: str = ""
    purl: str = ""
    ecosystem: str = ""
    location: str = ""
    fix: str = ""
    if_unfixed: FixState | None = None
    """What it means in this format that `fix` is empty."""
    check: str = ""
    severity: str = ""
    state: str = ""
    analysis: VexAnalysis | None = None

    def row(self) -> Vulnerability:
        """The entry as a row with one finding, or as an invalid row if nothing names the flaw."""
        names = [public_id(name) or name for name in map(str.strip, (self.id, *self.aliases)) if name]
        if not any(names):
            subject = self.package or self.asset or "an unnamed package"
            return Vulnerability.invalid(subject, f"an entry for {subject} has no id")
        found = finding(
            self.asset,
            self.package,
            self.version,
            "" if is_placeholder(self.fix) else self.fix,
            self.severity,
            self.state,
            self.location,
            self.purl,
            ecosystem=self.ecosystem,
            if_unfixed=self.if_unfixed,
            check=self.check,
        )
        # A tool's own id can hold the CVE, as `acme-cve-2021-44228` does.
        names += () if any(map(is_cve, names)) else cves_in(names[0])
        # An entry with several CVEs does not say which of them its CWE, vector and scores belong to.
        facts = self if len(set(filter(is_cve, names))) < 2 else Entry()
        row = Vulnerability.of(
            names[0],
            prose(self.title, self.description),
            ", ".join(facts.cwe),
            best_vector(facts.cvss),
            aliases=names[1:],
            findings=[replace(found, analysis=self.analysis) if self.analysis else found],
            kev=is_yes(facts.kev),
            epss=number_in(facts.epss),
        )
        return replace(row, release=self.release, kev_due=iso_date(facts.kev_due) if row.kev else None)
