"""Third-party files, fetched on first use and checked by SHA-256."""

import hashlib
import logging
import os
from pathlib import Path

from agentsim.errors import InputError
from agentsim.util.settings import Settings

log = logging.getLogger(__name__)


class Download(Settings):
    file: str
    url: str
    sha256: str

    def fetch(self) -> Path:
        """The file, from the folder that `AGENTSIM_DATA` names or else from the user's cache."""
        name = Path(self.file).name
        if folder := os.environ.get("AGENTSIM_DATA"):
            return self._checked(Path(folder).expanduser() / name)

        import pooch

        cache = Path(pooch.os_cache("agentsim")) / self.sha256[:16]
        if not (cache / name).exists():
            log.warning("Downloading %s from %s", name, self.url)
        try:
            return Path(pooch.retrieve(self.url, f"sha256:{self.sha256}", name, cache))
        except (OSError, ValueError) as error:
            cause = "its checksum is wrong" if "hash" in str(error) else "there was no valid reply"
            raise InputError(
                f"could not download {self.url}: {cause}. On an offline machine, save it as "
                f"{name} in a folder and set AGENTSIM_DATA to that folder"
            ) from error

    def _checked(self, path: Path) -> Path:
        if not path.is_file():
            raise InputError(
                f"AGENTSIM_DATA is set, but {path} does not exist; save {self.url} there, "
                "or unset AGENTSIM_DATA to have it downloaded"
            )
        if hashlib.sha256(path.read_bytes()).hexdigest() != self.sha256:
            raise InputError(f"{path} has the wrong checksum; replace it with {self.url}")
        return path
