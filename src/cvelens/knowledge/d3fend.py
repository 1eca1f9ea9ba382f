"""D3FEND's countermeasures: their ids, names and pages, and the ATT&CK entries that they bear on.

`python -m cvelens.training.d3fend` writes the table. It is apart from the other catalogues because no
model depends on it, so every model folder and store shares the one in the package.
"""

from functools import cache

import msgspec

from cvelens.assets import SHIPPED
from cvelens.knowledge.graph import Knowledge

TABLE = SHIPPED / "d3fend.json"


@cache
def d3fend() -> Knowledge:
    """The countermeasures. Those that counter a technique are linked to it best first."""
    return msgspec.json.decode(TABLE.read_bytes(), type=Knowledge)


def with_d3fend(knowledge: Knowledge) -> Knowledge:
    """The catalogues and D3FEND as one graph."""
    table = d3fend()
    links = [link for link in table.links if link.target in knowledge]
    return msgspec.structs.replace(
        knowledge, entries=knowledge.entries + table.entries, links=knowledge.links + links
    )
