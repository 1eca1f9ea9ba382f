"""How ATT&CK says to detect a technique on one platform."""

import msgspec


class LogSource(msgspec.Struct, frozen=True, gc=False):
    name: str
    """Such as `WinEventLog:Sysmon`."""
    events: str
    """What to collect from it: event codes, system calls, or a kind of data such as Process Creation."""

    def __str__(self) -> str:
        return f"{self.name} ({self.events})" if self.events else self.name


class Analytic(msgspec.Struct, frozen=True, gc=False):
    id: str
    platform: str
    log_sources: tuple[LogSource, ...]
