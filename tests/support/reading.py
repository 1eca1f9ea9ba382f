"""Reading made-up files as a user's would be read."""

import io
import json

import pytest

from cvelens.domain.asset import Asset
from cvelens.domain.errors import InputError
from cvelens.readers import Inventory, ReadOptions, read

CVE, OTHER, GHSA = "CVE-2030-0001", "CVE-2030-0002", "GHSA-2222-3333-4444"
V3 = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"
V2 = "AV:N/AC:L/Au:N/C:P/I:P/A:P"


def all_rows(content, name="stdin", **options):
    """Anything but text or bytes is written as JSON first."""
    content = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
    stream = io.BytesIO(content.encode() if isinstance(content, str) else content)
    return list(read(stream, ReadOptions(**options), name))


def rows_of(content, name="stdin", **options):
    """Without the rows that only name a scanned asset."""
    return [row for row in all_rows(content, name, **options) if not isinstance(row, Asset)]


def scanned(content, name="stdin"):
    """The date of each asset's scan, by the asset's name."""
    with Inventory(all_rows(content, name)) as flaws:
        return {asset.name: asset.scanned for asset in flaws.scanned}


def inventory(content, name="stdin", **options):
    """The distinct vulnerabilities of one file, by id."""
    with Inventory(rows_of(content, name, **options)) as flaws:
        return {vulnerability.id: vulnerability for vulnerability in flaws}


def distinct(*files):
    """The distinct vulnerabilities of several files."""
    with Inventory(row for content in files for row in rows_of(content)) as flaws:
        return list(flaws)


def incomplete(content):
    with Inventory(rows_of(content)) as flaws:
        return list(flaws.incomplete)


def is_exposed(vulnerability):
    findings = vulnerability.findings
    return not vulnerability.rejected and (not findings or any(found.exposed for found in findings))


def places(vulnerability):
    return [finding.asset for finding in vulnerability.findings]


def refusal(content, name="scan", **options):
    with pytest.raises(InputError) as raised:
        inventory(content, name, **options)
    assert str(raised.value).startswith(name)
    return str(raised.value)


def states(vulnerability):
    return [finding.state for finding in vulnerability.findings]
