"""Reading made-up files as a user's would be read."""

import io
import json

import pytest

from cvelens.domain.errors import InputError
from cvelens.readers import Inventory, ReadOptions, read

CVE, OTHER, GHSA = "CVE-2030-0001", "CVE-2030-0002", "GHSA-2222-3333-4444"
V3 = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"
V2 = "AV:N/AC:L/Au:N/C:P/I:P/A:P"


def inventory(content, name="stdin", **options):
    """The distinct vulnerabilities by id. Anything but text or bytes is written as JSON first."""
    content = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
    stream = io.BytesIO(content.encode() if isinstance(content, str) else content)
    with Inventory(read(stream, ReadOptions(**options), name)) as distinct:
        return {vulnerability.id: vulnerability for vulnerability in distinct}


def refusal(content, name="scan", **options):
    with pytest.raises(InputError) as raised:
        inventory(content, name, **options)
    assert str(raised.value).startswith(name)
    return str(raised.value)


def states(vulnerability):
    return [finding.state for finding in vulnerability.findings]
