"""Errors whose message is written for the user."""


class CvelensError(Exception):
    """A problem that the user can fix. The message is one line and names the cause."""


class InputError(CvelensError):
    """An input that cannot be read."""

    def __init__(self, origin: object, cause: str, line: int | None = None) -> None:
        super().__init__(f"{origin}: {cause}" if line is None else f"{origin}, line {line}: {cause}")


class OptionError(CvelensError):
    """An option that is unknown, or whose value is not one that it takes."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(f"{name}: {cause}")


def cause_of(error: OSError) -> str:
    return (error.strerror or str(error)).lower()


def unreadable(origin: object, error: OSError) -> InputError:
    return InputError(origin, cause_of(error))


class ModelError(CvelensError):
    """A model folder that is missing, damaged or of another format."""


class MissingExtraError(CvelensError):
    """A feature whose optional dependencies are not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f"{feature} needs the '{extra}' extra: run pip install '.[{extra}]' in the cvelens checkout"
        )
