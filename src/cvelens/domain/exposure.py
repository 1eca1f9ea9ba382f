"""What a vulnerable product is, and how an attacker reaches its flaw.

training/data/technique_guide.md defines each value.
"""

from enum import StrEnum

import msgspec


class Product(StrEnum):
    WEB = "web"
    SERVER = "server"
    DEVICE = "device"
    SERVICE = "service"
    INDUSTRIAL = "industrial"
    BROWSER = "browser"
    DOCUMENT = "document"
    PROGRAM = "program"
    OS = "os"
    HYPERVISOR = "hypervisor"
    LIBRARY = "library"
    HARDWARE = "hardware"
    AI = "ai"


class WayIn(StrEnum):
    PUBLIC = "public"
    INTERNAL = "internal"
    FILE = "file"
    SITE = "site"
    MESSAGE = "message"
    SCRIPT = "script"
    LINK = "link"
    LOCAL = "local"
    PLANT = "plant"
    EXPOSED = "exposed"
    PASSWORD = "password"
    GUESS = "guess"
    MIDDLE = "middle"
    SNIFF = "sniff"
    SUPPLY = "supply"
    PHYSICAL = "physical"
    BYPASS = "bypass"
    TICKET = "ticket"

    @property
    def in_words(self) -> str:
        return _WAYS_IN_WORDS[self]


class Exposure(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """Both are predictions. Each is None unless it is likelier than not."""

    way_in: WayIn | None = None
    product: Product | None = None


_WAYS_IN_WORDS = {
    WayIn.PUBLIC: "by requests to a service that may face the Internet",
    WayIn.INTERNAL: "over the internal network",
    WayIn.FILE: "by a file that a user opens",
    WayIn.SITE: "by a web page that a user visits",
    WayIn.MESSAGE: "by a message or reply that a client receives",
    WayIn.SCRIPT: "by script injected into a site's pages",
    WayIn.LINK: "by a link that a user follows",
    WayIn.LOCAL: "by a user or program already on the machine",
    WayIn.PLANT: "by a file planted where a program loads it",
    WayIn.EXPOSED: "by reading a secret that was left exposed",
    WayIn.PASSWORD: "by a default or hard-coded credential",
    WayIn.GUESS: "by guessing a password or token",
    WayIn.MIDDLE: "from a position between two parties",
    WayIn.SNIFF: "by listening to traffic",
    WayIn.SUPPLY: "through the software's supply chain",
    WayIn.PHYSICAL: "with physical access",
    WayIn.BYPASS: "by getting past a protection on the endpoint",
    WayIn.TICKET: "through an authentication protocol",
}
