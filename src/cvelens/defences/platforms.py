"""Which of ATT&CK's platforms a vulnerability is on, as far as its findings and description tell."""

import string

from cvelens.domain.exposure import Product
from cvelens.domain.report import Result

WINDOWS, LINUX, MACOS, NETWORK_DEVICES = "Windows", "Linux", "macOS", "Network Devices"
MOBILE = "Mobile"
"""Enterprise ATT&CK has no analytics for phones."""

_LINUX_PACKAGES = {"deb", "rpm", "apk", "alpm"}
_NAMED_BY = {
    word.encode(): platform
    for platform, words in {
        WINDOWS: "windows microsoft win32k dll exe iis sharepoint ntlm netlogon",
        LINUX: "linux ubuntu debian rhel glibc sudo polkit systemd bash openssh qemu kvm grub2",
        MACOS: "macos safari",
        "ESXi": "esxi",
        "Containers": "docker kubernetes runc containerd podman",
        MOBILE: "android iphone ipados",
    }.items()
    for word in words.split()
}
_FOLD = bytes(
    ord(c.lower() if c in string.ascii_letters + string.digits else " ") for c in map(chr, range(256))
)


def platforms_of(result: Result) -> frozenset[str]:
    """The platforms that the result names. Empty where it names none."""
    for finding in result.findings[:1]:
        if (
            finding.ecosystem or (finding.purl or "").removeprefix("pkg:").partition("/")[0]
        ) in _LINUX_PACKAGES:
            return frozenset({LINUX})
    if result.exposure and result.exposure.product is Product.DEVICE:
        return frozenset({NETWORK_DEVICES})
    words = result.description.encode("ascii", "replace").translate(_FOLD).split()
    return frozenset(map(_NAMED_BY.__getitem__, _NAMED_BY.keys() & words))
