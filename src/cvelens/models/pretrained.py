"""Loading pretrained models from the Hugging Face hub or a folder, with advice where that fails."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from cvelens.domain.errors import ModelError

_LONGEST_TIMEOUT = 86_400


def limit_hub_timeout() -> None:
    """Some mirrors are set up with an endless timeout, which overflows in the hub's HTTP client."""
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_TIMEOUT)


def from_hub(load: Callable[..., Any], name: str, **options: Any) -> Any:
    """`load` is a `from_pretrained`. Once a model is on disk, the hub is never asked again."""
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import GatedRepoError
    from transformers import logging

    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    with suppress(OSError, ValueError):
        logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        # Given a name, transformers asks the hub for an adapter even with `local_files_only`.
        on_disk = name if Path(name).is_dir() else try_to_load_from_cache(name, "config.json")
        if isinstance(on_disk, str):
            return load(on_disk.removesuffix("config.json"), local_files_only=True, **options)
    limit_hub_timeout()
    try:
        return load(name, **options)
    except (OSError, ValueError) as error:
        if isinstance(error.__cause__ or error, GatedRepoError):
            raise ModelError(
                f"{name} is gated: accept its licence on its Hugging Face page, then run: hf auth login"
            ) from error
        raise ModelError(
            f"cannot load the model {name}; check the name and, with a connection, run: hf download {name}"
        ) from error
