"""What a description's own words tell of the platform, and of a few traits that no model predicts."""

import string
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from cvelens.defences.packages import package_of
from cvelens.defences.versions import SYSTEM_ECOSYSTEMS
from cvelens.domain.exposure import Product
from cvelens.domain.report import Result

WINDOWS, LINUX, MACOS, NETWORK_DEVICES = "Windows", "Linux", "macOS", "Network Devices"


class Trait(StrEnum):
    ACCOUNT = "account"
    """The attacker needs one. The CVSS vector tells this and the next."""
    ADMIN = "admin"
    KERNEL = "kernel"
    WINDOWS = "windows"
    PHONE = "phone"
    HTTP = "http"
    MAIL = "mail"
    RADIO = "radio"
    BOOT = "boot"
    GUEST = "guest"
    CIPHER = "cipher"
    PROMPT = "prompt"
    REMOTE = "remote"
    LOCAL = "local"


class Clues(NamedTuple):
    platforms: frozenset[str]
    """In ATT&CK's words. Empty where none is named."""
    traits: frozenset[Trait]


_WINDOWS_WORDS = "windows microsoft win32k dll iis sharepoint ntlm netlogon smartscreen"
_MAIL_SERVERS = "exim postfix sendmail dovecot"
_PHONE_WORDS = "android iphone ipados"
_PLATFORM_WORDS = {
    WINDOWS: _WINDOWS_WORDS,
    LINUX: f"linux ubuntu debian rhel glibc sudo polkit systemd bash openssh qemu kvm grub2 {_MAIL_SERVERS}",
    MACOS: "macos safari",
    "ESXi": "esxi",
    "Containers": "docker kubernetes runc containerd podman",
    # Enterprise ATT&CK has no analytics for this one, and those of a desktop would mislead.
    "Mobile": _PHONE_WORDS,
}
_TRAIT_WORDS = {
    Trait.KERNEL: "kernel",
    Trait.WINDOWS: _WINDOWS_WORDS,
    Trait.PHONE: _PHONE_WORDS,
    Trait.HTTP: "http https web url urls",
    Trait.MAIL: f"smtp imap pop3 {_MAIL_SERVERS}",
    Trait.RADIO: "bluetooth wi wifi wlan baseband",
    Trait.BOOT: "bootloader uefi grub grub2 bios smm",
    Trait.GUEST: "guest container containers",
    Trait.CIPHER: "cipher ciphers padding downgrade negotiation",
    Trait.PROMPT: "prompt prompts",
    Trait.REMOTE: "remote remotely",
    Trait.LOCAL: "local locally",
}
_WORDS = frozenset(" ".join([*_PLATFORM_WORDS.values(), *_TRAIT_WORDS.values()]).encode().split())
_WORD_CHARACTERS = string.ascii_letters + string.digits
_FOLD = bytes(ord(char.lower() if char in _WORD_CHARACTERS else " ") for char in map(chr, range(256)))


def clues_in(result: Result) -> Clues:
    """The kind of package or product says more of the platform than the description does."""
    words = result.description.encode("ascii", "replace").translate(_FOLD).split()
    return _clues(_WORDS.intersection(words), _known_platform(result))


def _known_platform(result: Result) -> str | None:
    package = package_of(result.findings[0]) if result.findings else None
    if package and package.ecosystem in SYSTEM_ECOSYSTEMS:
        return LINUX
    return NETWORK_DEVICES if result.exposure and result.exposure.product is Product.DEVICE else None


@lru_cache(maxsize=4096)
def _clues(words: frozenset[bytes], known_platform: str | None) -> Clues:
    def named[Name](lists: dict[Name, str]) -> frozenset[Name]:
        return frozenset(
            name for name, listed in lists.items() if words.intersection(listed.encode().split())
        )

    return Clues(
        frozenset({known_platform}) if known_platform else named(_PLATFORM_WORDS), named(_TRAIT_WORDS)
    )
