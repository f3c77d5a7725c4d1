"""Finding and reading the user's files and the built-in ones."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from agentsim.errors import InputError, unknown
from agentsim.util.drafts import draft_folder

PathLike = str | os.PathLike[str]


def data_folder(kind: str) -> Path:
    """The folder of built-in `prompts`, `instruments` or `backends`."""
    return Path(str(files(f"agentsim_{kind}")))


def built_in(folder: Path, suffix: str) -> dict[str, Path]:
    """A folder's files by name. Those that begin with an underscore are parts of the others."""
    return {path.stem: path for path in sorted(folder.glob(f"[!_]*{suffix}"), key=lambda p: p.stem)}


def locate(what: str, name: str | Path, known: dict[str, Path], folder: Path) -> Path:
    """The file behind a built-in name, or behind a path relative to `folder`."""
    if name in known:
        return known[str(name)]
    path = folder / Path(name).expanduser()
    if Path(name).suffix[1:2].isalpha() or path.is_file():
        return path
    raise unknown(what, str(name), known)


def check_file(path: Path, most_bytes: int) -> None:
    if not path.is_file():
        problem = "is not a file" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}; check the path")
    if path.stat().st_size > most_bytes:
        raise InputError(f"{path} is larger than the limit of {most_bytes:,} bytes; split it")


def read_text(path: Path, most_bytes: int, encoding: str | None = None) -> str:
    check_file(path, most_bytes)
    try:
        return path.read_text(encoding=encoding or "utf-8-sig")
    except (UnicodeError, LookupError):
        raise InputError(f"{path} is not {encoding or 'UTF-8'} text; save it as UTF-8") from None


@contextmanager
def new_file(path: Path, replace: bool = True) -> Iterator[Path]:
    """A draft that takes the place of `path` only once it is whole. A run is never replaced."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if path.is_file() and not replace:
        raise InputError(f"{path} exists; name a new file, or delete that one")
    if path.is_file():
        with path.open("rb") as file:
            if file.read(15) == b"SQLite format 3":
                raise InputError(f"{path} is a run or another database; name another file")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft_folder(path.parent) as folder:
            yield folder / path.name
            (folder / path.name).replace(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror}); name another file") from error
