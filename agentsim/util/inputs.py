"""Keeping a command from writing over a file that its study or run was made from."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from agentsim.errors import InputError
from agentsim.util.settings import read_toml


def check_is_no_input(target: Path, settings: object, folders: Iterable[Path]) -> None:
    """Refuse a `target` that `settings` name, with their relative paths counted from any of `folders`."""
    if not target.is_file():
        return
    seen: set[Path] = set()
    for folder in folders:
        for path in _named(settings, folder, seen):
            if path.samefile(target) or _is_read_with(target, path):
                raise InputError(f"{target} is one of the inputs, or is named like one; name another file")


def _is_read_with(file: Path, folder: Path) -> bool:
    """A folder stands for its Parquet files or, without any, for its texts or tables."""
    return folder in file.resolve().parents and file.suffix.lower() in (".parquet", ".txt", ".md", ".csv")


def _named(value: object, folder: Path, seen: set[Path], key: str = "") -> Iterator[Path]:
    """The files that exist, those that they name in turn, and folders that are read whole."""
    if isinstance(value, Mapping):
        for name, part in value.items():
            yield from _named(part, folder, seen, name)
    elif isinstance(value, list):
        for part in value:
            yield from _named(part, folder, seen, key)
    elif isinstance(value, str):
        with suppress(OSError, ValueError, RuntimeError):  # most texts are no paths
            path = (folder / Path(value).expanduser()).resolve()
            if path.is_file() or (key in ("path", "personas") and path.is_dir()):
                yield path
            if path.suffix.lower() == ".toml" and path not in seen:
                seen.add(path)
                yield from _named(read_toml(path), path.parent, seen)
