"""Time the command from scans to a patch plan. It prints Markdown, and exits with 1 past a target.

    python benchmarks/plan.py DATA [--findings 50000] [--distinct 5000] [--cwe-engine fast] [CASE...]

The findings are of real CVEs, in invented reports of Trivy, Grype and Nessus. The time is the process's own
CPU time, which other work on the machine hardly changes. It needs a Unix.
"""

import argparse
import json
import multiprocessing
import os
import random
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING
from xml.sax.saxutils import escape

from interfaces import peak_memory

if TYPE_CHECKING:
    from inputs import Item

TARGET_SECONDS, TARGET_MEGABYTES = 10, 500
CASES = {
    "table": ["-o", "plan.txt"],
    "json": ["-o", "plan.json"],
    "tickets": ["-o", "plan.tickets.csv"],
    "baseline": ["--baseline", "earlier", "-o", "changes.txt"],
}
ASSETS = 500
SEVERITIES = ("Low", "Medium", "Medium", "High", "Critical")
PACKAGES = (("deb/debian", "{}-1+deb12u1"), ("npm", "{}"), ("pypi", "{}"), ("maven/org.acme", "{}.Final"))


class Flaw:
    """A CVE in an invented package. Each package has about five, fixed on up to two branches."""

    def __init__(self, item: Item, distinct: int) -> None:
        self.id, self.text, self.number = item.id, item.text, item.number
        package = item.number % max(distinct // 5, 1)
        kind, self._spelling = PACKAGES[package % len(PACKAGES)]
        self.package, self.purl = f"package-{package}", f"pkg:{kind}/package-{package}"
        self.severity = SEVERITIES[item.number % 7 % len(SEVERITIES)]
        fixes = [f"1.4.{10 + item.number % 23}", f"2.0.{item.number % 11}"][: item.number % 9]
        self.fixes = list(map(self._spelling.format, fixes))

    def installed_on(self, asset: int) -> str:
        return self._spelling.format(f"1.4.{asset % 4}")


def trivy(asset: int, flaws: list[Flaw]) -> str:
    entries = [
        {
            "VulnerabilityID": flaw.id,
            "PkgName": flaw.package,
            "PkgIdentifier": {"PURL": f"{flaw.purl}@{flaw.installed_on(asset)}"},
            "InstalledVersion": flaw.installed_on(asset),
            "FixedVersion": ", ".join(flaw.fixes),
            "Severity": flaw.severity.upper(),
            "Description": flaw.text,
        }
        for flaw in flaws
    ]
    results = [{"Target": "app", "Vulnerabilities": entries}]
    return json.dumps({"SchemaVersion": 2, "ArtifactName": f"acme/app-{asset}:1.0", "Results": results})


def grype(asset: int, flaws: list[Flaw]) -> str:
    matches = [
        {
            "vulnerability": {
                "id": flaw.id,
                "severity": flaw.severity,
                "description": flaw.text,
                "fix": {"versions": flaw.fixes, "state": "fixed" if flaw.fixes else "not-fixed"},
            },
            "artifact": {
                "name": flaw.package,
                "version": flaw.installed_on(asset),
                "purl": f"{flaw.purl}@{flaw.installed_on(asset)}",
            },
        }
        for flaw in flaws
    ]
    return json.dumps({"matches": matches, "source": {"target": {"userInput": f"acme/app-{asset}:1.0"}}})


def nessus(asset: int, flaws: list[Flaw]) -> str:
    items = "".join(
        f'<ReportItem pluginID="{flaw.number + 1}" pluginName="{flaw.package} flaws" port="0">'
        f"<cve>{flaw.id}</cve><risk_factor>{flaw.severity}</risk_factor>"
        f"<solution>Run 'yum update {flaw.package}' to update your system.</solution>"
        f"<description>{escape(flaw.text)}</description></ReportItem>"
        for flaw in flaws
    )
    host = f'<ReportHost name="host-{asset}">{items}</ReportHost>'
    return f"<NessusClientData_v2><Report>{host}</Report></NessusClientData_v2>"


def write_scans(data: Path, folder: Path, findings: int, distinct: int) -> None:
    """This week's scans, last week's with a twentieth of the findings different, and a table of assets."""
    from inputs import fresh_items

    flaws = [Flaw(item, distinct) for item in fresh_items(data, distinct)]
    chance = random.Random(0)
    # Every flaw is found at least once, and none twice on one asset.
    places = {(number % ASSETS, number) for number in range(min(distinct, findings))}
    while len(places) < findings:
        places.add((chance.randrange(ASSETS), chance.randrange(distinct)))
    earlier = {(asset, chance.randrange(distinct) if chance.random() < 0.05 else n) for asset, n in places}
    for name, chosen in (("scans", places), ("earlier", earlier)):
        by_asset = defaultdict(list)
        for asset, number in sorted(chosen):
            by_asset[asset].append(flaws[number])
        (folder / name).mkdir()
        for asset, found in by_asset.items():
            scanner = (trivy, trivy, trivy, grype, nessus)[asset % 5]
            path = folder / name / f"{asset}.{'nessus' if scanner is nessus else 'json'}"
            path.write_text(scanner(asset, found), "utf-8")
    rows = (f"*-{digit}*,{digit < 3},{SEVERITIES[digit % 5]},team {digit}\n" for digit in range(10))
    (folder / "assets.csv").write_text("asset,internet_facing,criticality,owner\n" + "".join(rows))


def measure(words: list[str], folder: Path) -> tuple[float, float, float]:
    """One run's CPU seconds, wall seconds and peak megabytes, with those of the processes that it starts."""
    command = [sys.executable, "-m", "cvelens", "map", "scans", "--assets", "assets.csv", *words]
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True)
    with process, peak_memory(process.pid) as sampled:
        assert process.stderr
        notes = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(notes)
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return usage.ru_utime + usage.ru_stime, time.perf_counter() - start, max(peak_bytes / 1e6, *sampled)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", choices=list(CASES))
    parser.add_argument("--findings", type=int, default=50_000)
    parser.add_argument("--distinct", type=int, default=5_000, help="how many CVEs the findings are of")
    parser.add_argument("--cwe-engine")
    given = parser.parse_intermixed_args()
    if not 0 < given.findings <= given.distinct * ASSETS // 2:
        parser.error("--findings must be positive, and at most 250 times --distinct")
    engine = ["--cwe-engine", given.cwe_engine] if given.cwe_engine else []
    missed = False
    with TemporaryDirectory() as folder:
        # A child inherits its parent's peak memory, so the corpus is read in another process.
        with multiprocessing.Pool(1) as pool:
            pool.apply(write_scans, (given.data, Path(folder), given.findings, given.distinct))
        print(f"| {given.findings:,} findings of {given.distinct:,} CVEs | CPU | Wall | Memory |")
        print("|---|---|---|---|")
        for case in given.cases or CASES:
            cpu, wall, megabytes = measure([*CASES[case], *engine], Path(folder))
            print(f"| {case} | {cpu:.1f} s | {wall:.1f} s | {megabytes:.0f} MB |", flush=True)
            # A baseline doubles the findings that are read.
            missed |= case != "baseline" and (cpu > TARGET_SECONDS or megabytes > TARGET_MEGABYTES)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
