"""Hidden folders for files that are not yet whole, and clearing away those of killed processes."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

_PREFIX, _LOCK = ".agentsim-", ".in-use"
_SECONDS_TO_LOCK = 60


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """Its lock is held while it is in use, and the operating system drops that if the process dies."""
    clear_drafts(parent)
    with TemporaryDirectory(dir=parent, prefix=_PREFIX) as folder, FileLock(Path(folder) / _LOCK):
        yield Path(folder)


def clear_drafts(parent: Path) -> None:
    for folder in parent.glob(_PREFIX + "?" * 8):
        with suppress(OSError):  # it is in use, has just gone, or is another user's
            if folder.is_symlink() or _may_be_starting(folder):
                continue
            with FileLock(folder / _LOCK, timeout=0):
                pass
            shutil.rmtree(folder)


def _may_be_starting(folder: Path) -> bool:
    """A folder exists for a moment before it is locked, and holds no draft until then."""
    is_empty = all(path.name == _LOCK for path in folder.iterdir())
    return is_empty and time.time() - folder.stat().st_mtime < _SECONDS_TO_LOCK
