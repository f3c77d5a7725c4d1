"""From the keys of an instrument as they are written to those that it holds."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict

from agentsim.errors import InputError, unknown
from agentsim.model.item import Item
from agentsim.model.item_table import read_item_table
from agentsim.util import limits
from agentsim.util.files import PathLike, built_in, data_folder, locate
from agentsim.util.settings import Keys, read_toml, within
from agentsim.util.tables import TableFormat

if TYPE_CHECKING:
    from agentsim.model.instrument import Scale

# Under this key, `filled_in` lists each `only` with its `without`, in the order in which they apply.
CUTS = "only and without"
_CHANGES = {"only", "without", "skip_unsupported"}


class InstrumentKeys(TypedDict, total=False):
    name: str
    extends: str
    labels: Sequence[str | int]
    codes: Sequence[int]
    missing: Sequence[str] | Mapping[str, int]
    only: Sequence[str]
    without: Sequence[str]
    skip_unsupported: bool
    factors: Mapping[str, Sequence[str | float] | Mapping[str, str]]
    blocks: Mapping[str, Mapping[str, object]]
    memory: bool
    language: str
    items: Sequence[Item | Mapping[str, object] | str] | PathLike | Mapping[str, object]
    scales: "Sequence[Scale | Mapping[str, object]]"
    instructions: str | None
    centre: bool
    norms: Sequence[Mapping[str, object]]
    percentiles: Literal["normal", "johnson"]
    title: str | None
    citation: str | None
    terms: str | None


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
    keys, folder = _with_named_file(keys, folder)
    keys = _extended(keys)
    items = keys.get("items")
    if isinstance(items, str | os.PathLike | Mapping):
        options = dict(items) if isinstance(items, Mapping) else {"path": items}
        file = folder / options.pop("path", "")
        items = read_item_table(file, TableFormat(**options))
    if isinstance(items, list | tuple) and len(items) <= limits.ITEMS:
        keys["items"] = [_item(given, number) for number, given in enumerate(items, 1)]
    return keys


def _with_named_file(keys: Keys, folder: Path) -> tuple[Keys, Path]:
    """`name` may stand for a file, which may itself cut down another. Each cuts what the last one left."""
    cuts, opened = keys.pop(CUTS, []), set()
    while True:
        names_a_file = _names_a_file(keys)
        only, without = keys.pop("only", None), keys.pop("without", ())
        if only is not None or without:
            cuts = [(only, without), *cuts]
        if not names_a_file:
            return keys | {CUTS: cuts}, folder
        skip_unsupported = keys.pop("skip_unsupported", False)
        if not isinstance(skip_unsupported, bool):
            raise InputError(f"skip_unsupported takes true or false, not {skip_unsupported!r:.40}")
        whole, path = keys_in(str(keys.pop("name")), folder, skip_unsupported)
        if path.resolve() in opened:
            raise InputError(f"{path} names itself; give it items, or name another instrument")
        opened.add(path.resolve())
        keys, folder = whole | keys, path.parent


def _names_a_file(keys: Keys) -> bool:
    if "name" not in keys or "items" in keys or "extends" in keys:
        return False
    return bool(keys.keys() & _CHANGES) or str(keys["name"]).lower().endswith(".qsf")


def _extended(keys: Keys) -> Keys:
    """A built-in instrument may itself extend another."""
    base = keys.pop("extends", None)
    if not base:
        return keys
    if not isinstance(base, str) or base not in built_in_instruments():
        raise unknown("instrument", base, built_in_instruments())
    return _extended(read_toml(built_in_instruments()[base])) | keys


def _item(given: object, number: int) -> object:
    if isinstance(given, str):
        given = {"text": given}
    if not isinstance(given, Mapping):
        return given
    with within(f"items {number}"):
        return Item(**{"id": f"i{number}", **given})
