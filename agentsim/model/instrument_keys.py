"""From the keys of an instrument as they are written to those that it holds."""

import os
from collections.abc import Mapping
from pathlib import Path

from agentsim.errors import InputError, unknown
from agentsim.model.item import Item
from agentsim.model.item_table import read_item_table
from agentsim.util import limits
from agentsim.util.files import built_in, data_folder, locate
from agentsim.util.settings import Keys, read_toml, within
from agentsim.util.tables import TableFormat

_CHANGES = {"only", "without", "skip_unsupported"}


def built_in_instruments() -> dict[str, Path]:
    return built_in(data_folder("instruments"), ".toml")


def keys_in(name: str, folder: Path, skip_unsupported: bool = False) -> tuple[Keys, Path]:
    """The keys of a built-in instrument or of a file, and that file."""
    path = locate("instrument", name, built_in_instruments(), folder)
    if path.suffix.lower() == ".qsf":
        from agentsim.model.qualtrics import keys_of_survey

        return keys_of_survey(path, skip_unsupported), path
    if skip_unsupported:
        raise InputError(f"skip_unsupported is for a Qualtrics survey (.qsf), which {name} is not; remove it")
    if path.suffix.lower() != ".toml":
        raise InputError(
            f"{path} is not a TOML file; a table of items needs one beside it, with name, "
            f'labels and items = "{path.name}"'
        )
    return read_toml(path), path


def filled_in(keys: Keys, folder: Path) -> Keys:
    """With the keys of the instrument that it extends or cuts, and with each of its items as an `Item`."""
    is_based_on_it = bool(keys.keys() & _CHANGES) or str(keys.get("name")).lower().endswith(".qsf")
    if is_based_on_it and "name" in keys and not keys.keys() & {"items", "extends"}:
        skip_unsupported = keys.pop("skip_unsupported", False)
        if not isinstance(skip_unsupported, bool):
            raise InputError(f"skip_unsupported takes true or false, not {skip_unsupported!r:.40}")
        whole, path = keys_in(str(keys.pop("name")), folder, skip_unsupported)
        keys, folder = whole | keys, path.parent
    if base := keys.pop("extends", None):
        if not isinstance(base, str) or base not in built_in_instruments():
            raise unknown("instrument", base, built_in_instruments())
        keys = _extended(read_toml(built_in_instruments()[base])) | keys
    items = keys.get("items")
    if isinstance(items, str | os.PathLike | Mapping):
        options = dict(items) if isinstance(items, Mapping) else {"path": items}
        file = folder / options.pop("path", "")
        items = read_item_table(file, TableFormat(**options))
    if isinstance(items, list | tuple) and len(items) <= limits.ITEMS:
        keys["items"] = [_item(given, number) for number, given in enumerate(items, 1)]
    return keys


def _extended(keys: Keys) -> Keys:
    """A built-in instrument may itself extend another."""
    base = keys.pop("extends", None)
    return _extended(read_toml(built_in_instruments()[base])) | keys if base else keys


def _item(given: object, number: int) -> object:
    if isinstance(given, str):
        given = {"text": given}
    if not isinstance(given, Mapping):
        return given
    with within(f"items {number}"):
        return Item(**{"id": f"i{number}", **given})
