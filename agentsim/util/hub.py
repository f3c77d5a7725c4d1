"""Files from Hugging Face. A whole cached copy is used as it is, with no traffic."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from agentsim.errors import HubUnavailable, InputError

log = logging.getLogger(__name__)


def snapshot(
    name: str,
    patterns: list[str],
    is_whole: Callable[[Path], bool],
    kind: str = "model",
    revision: str | None = None,
    ignore: list[str] | None = None,
) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError, LocalEntryNotFoundError

    wanted: dict[str, Any] = {"repo_type": kind, "revision": revision}
    wanted |= {"allow_patterns": patterns, "ignore_patterns": ignore}
    try:
        try:
            if is_whole(folder := Path(snapshot_download(name, local_files_only=True, **wanted))):
                return folder
        except LocalEntryNotFoundError:
            pass
        log.warning("Downloading %s from Hugging Face", name)
        folder = Path(snapshot_download(name, **wanted))
    except Exception as error:  # the hub's client raises its HTTP library's own errors too
        status = getattr(getattr(error, "response", None), "status_code", None)
        if isinstance(error, HFValidationError) or status in (401, 403, 404):
            raise InputError(
                f"{name!r} is neither on this disk nor a Hugging Face {kind} that you may read; "
                "check the name, and run `hf auth login` if it is gated"
            ) from error
        raise HubUnavailable(
            f"could not download {name}: there is no network connection to Hugging Face, or no "
            "room on the disk. Try again, or name a copy on this disk"
        ) from error
    if not is_whole(folder):
        raise HubUnavailable(f"{name} lacks some of {', '.join(patterns)}, or they could not be downloaded")
    return folder
