"""The definition of a questionnaire."""

import os
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypedDict, Unpack

from pydantic import Field, SerializeAsAny, model_validator

from agentsim.errors import InputError, check_known, unknown
from agentsim.model.item import Item
from agentsim.model.item_table import ITEM_COLUMNS, items_of_table, read_item_table
from agentsim.model.options import Codes, Labels, Line, is_evenly_spaced, no_repeats, without_bare_numbers
from agentsim.model.wording import Wording
from agentsim.util import limits
from agentsim.util.files import PathLike, built_in, data_folder, locate
from agentsim.util.settings import ONE_OR_SEVERAL, Keys, Settings, read_toml, within
from agentsim.util.tables import TableFormat, table_of_frame

if TYPE_CHECKING:
    import pandas as pd

Sex = Literal["male", "female"]


def built_in_instruments() -> dict[str, Path]:
    return built_in(data_folder("instruments"), ".toml")


class Scale(Settings):
    """A mean of items: its own, and those of every scale that names it as a `parent`."""

    name: str
    level: str = "scale"
    parent: Annotated[tuple[str, ...], ONE_OR_SEVERAL] = ()


class Norm(Settings):
    """The mean and SD of each scale's keyed sum in one group of people."""

    sex: Sex
    ages: tuple[int, int]
    sums: dict[str, tuple[float, Annotated[float, Field(gt=0)]]]


class InstrumentKeys(TypedDict, total=False):
    name: str
    extends: str
    labels: Sequence[str | int]
    codes: Sequence[int]
    items: Sequence[Item | Mapping[str, object] | str] | PathLike | Mapping[str, object]
    scales: Sequence[Scale | Mapping[str, object]]
    instructions: str | None
    centre: bool
    norms: Sequence[Mapping[str, object]]
    percentiles: Literal["normal", "johnson"]
    title: str | None
    citation: str | None
    terms: str | None


class Instrument(Settings):
    """A questionnaire: items, the labels and codes of their options, scales and norms.

    It takes the keys of an instrument file. `extends` names a built-in one whose other keys are kept.
    """

    name: Line = Field(min_length=1)
    labels: Labels = ()
    codes: Codes | None = None
    items: tuple[SerializeAsAny[Item], ...] = Field(min_length=1, max_length=limits.ITEMS)
    scales: tuple[Scale, ...] = ()
    instructions: str | None = None
    centre: bool = False
    norms: tuple[Norm, ...] = ()
    percentiles: Literal["normal", "johnson"] = "normal"
    wording: Wording | None = None
    title: str | None = None
    citation: str | None = None
    terms: str | None = None

    def __init__(self, /, **keys: Unpack[InstrumentKeys]) -> None:
        super().__init__(**_filled_in(dict(keys), Path()))

    @classmethod
    def of_keys(cls, keys: Mapping[str, Any], folder: Path) -> Self:
        """With a table of items found from `folder`."""
        return cls(**_filled_in(dict(keys), folder))

    @classmethod
    def load(cls, name: PathLike, folder: Path = Path()) -> Self:
        """A built-in instrument by name, or a TOML file by its path from `folder`."""
        path = locate("instrument", os.fspath(name), built_in_instruments(), folder)
        if path.suffix.lower() != ".toml":
            raise InputError(
                f"{path} is not a TOML file; a table of items needs one beside it, with name, "
                f'labels and items = "{path.name}"'
            )
        keys = read_toml(path)
        with within(path):
            return cls.of_keys(keys, path.parent)

    @classmethod
    def from_table(
        cls, table: "PathLike | pd.DataFrame", *, name: str, labels: Sequence[str], **more: Any
    ) -> Self:
        """An instrument from a table with `text` and optionally `id`, `scale` and `reverse`."""
        options = TableFormat(**{key: more.pop(key) for key in TableFormat.model_fields & more.keys()})
        if isinstance(table, str | os.PathLike):
            items = read_item_table(Path(table), options)
        else:
            items = items_of_table(table_of_frame(table, ITEM_COLUMNS))
        return cls.of_keys({"name": name, "labels": labels, "items": items, **more}, Path())

    _bare_numbers_are_codes = model_validator(mode="before")(without_bare_numbers)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        no_repeats("item id", (column.id for item in self.items for column in item.columns()))
        no_repeats("scale", (scale.name for scale in self.scales))
        for item in self.items:
            self._check_options(item)
            self.shown_after(item)
        key = self.key()
        for name, places in key.items():
            if not places:
                raise InputError(f"the scale {name!r} has no items; give it some, or remove it")
            if len({frozenset(self.codes_of(self.items[place])) for place in places}) > 1:
                raise InputError(
                    f"the items of {name!r} differ in their number of options, or in their codes"
                )
        spellings = {name.strip(" .").casefold(): name for name in key}
        for name in key:
            if (twin := spellings[name.strip(" .").casefold()]) != name:
                raise InputError(f"{name!r} and {twin!r} would be two scales; spell them alike")
        check_known("scale in norms", (name for norm in self.norms for name in norm.sums), key)
        return self

    def _check_options(self, item: Item) -> None:
        labels, codes = self.labels_of(item), self.codes_of(item)
        if item.has_options and not labels:
            raise InputError(f"item {item.id!r} has no options; add labels, to it or to the instrument")
        if len(labels) != len(codes):
            raise InputError(
                f"item {item.id!r} has {len(codes)} codes and the instrument {len(labels)} labels; "
                "give the item labels of its own"
            )
        if item.reverse and codes and not is_evenly_spaced(codes):
            raise InputError(
                f"item {item.id!r} is reversed, so its codes must be evenly spaced; renumber them"
            )

    def labels_of(self, item: Item) -> tuple[str, ...]:
        if not item.has_options:
            return ()
        return item.labels or self.labels or ("",) * len(item.codes or self.codes or ())

    def given_codes(self, item: Item) -> tuple[int, ...] | None:
        """The instrument's codes go with its labels or, if it has none, with any list of that length."""
        if item.codes or not item.has_options:
            return item.codes
        if item.labels and (self.labels or len(item.labels) != len(self.codes or ())):
            return None
        return self.codes

    def codes_of(self, item: Item) -> tuple[int, ...]:
        """The value that is stored for each option. By default they count from 1."""
        return self.given_codes(item) or tuple(range(1, len(self.labels_of(item)) + 1))

    def instructions_for(self, item: Item) -> str:
        if self.instructions:
            return self.instructions
        if item.is_scored and item.has_options and not item.labels:
            return "How well does each statement describe you?"
        return "Answer for yourself."

    @property
    def most_options(self) -> int:
        return max(len(self.labels_of(item)) for item in self.items)

    @property
    def branches(self) -> bool:
        return any(item.show_if for item in self.items)

    def shown_after(self, item: Item) -> dict[int, set[int]]:
        """The places of the items that `item` depends on, each with the codes that lead to it."""
        if not item.show_if:
            return {}
        earlier = [other.id for other in takewhile(lambda other: other is not item, self.items)]
        wanted: dict[int, set[int]] = {}
        for name, options in item.show_if.items():
            if name not in earlier:
                raise InputError(f"the show_if of {item.id!r} names {name!r}, which is no earlier item")
            place = earlier.index(name)
            labels, codes = self.labels_of(self.items[place]), self.codes_of(self.items[place])
            code_of: dict[int | str, int] = dict(zip([*labels, *codes], [*codes, *codes], strict=True))
            for option in options:
                if option not in code_of:
                    raise unknown(f"option of {name} in show_if", option, labels)
            wanted[place] = {code_of[option] for option in options}
        return wanted

    def with_items(self, items: Sequence[Item]) -> Self:
        """Unchecked, since a stored instrument need not meet a later release's rules."""
        return self.unchecked(items=tuple(items))

    def in_columns(self) -> Self:
        """As tables have it, with each item replaced by its columns."""
        return self.with_items([column for item in self.items for column in item.columns()])

    def reworded(self, texts: Mapping[str, str]) -> Self:
        """The same key and name, with other words for some items."""
        items = {item.id: item for item in self.items}
        for name, text in texts.items():
            if name not in items:
                raise unknown(f"item of {self.name}", name, items)
            items[name] = items[name].model_copy(update={"text": str(text), "text_female": None})
        return self.with_items(list(items.values()))

    def all_scales(self) -> list[Scale]:
        """The declared scales, then those that are only named by an item or as a parent."""
        scales = {scale.name: scale for scale in self.scales}
        parents = [name for scale in self.scales for name in scale.parent]
        for name in [item.scale for item in self.items] + parents:
            if name and name not in scales:
                scales[name] = Scale(name=name)
        return list(scales.values())

    def key(self) -> dict[str, list[int]]:
        """The places of each scale's items."""
        parents = {scale.name: scale.parent for scale in self.all_scales()}
        key: dict[str, list[int]] = {name: [] for name in parents}
        for place, item in enumerate(self.items):
            names = [item.scale] if item.scale else []
            while names:
                name = names.pop()
                if key[name][-1:] != [place]:
                    key[name].append(place)
                    names += parents[name]
        return key

    def structure(self) -> list[object]:
        """What two instruments must share for their scores to be in the same units."""
        return [(item.id, item.scale, item.reverse, self.codes_of(item)) for item in self.items]

    def worded(self) -> Self:
        """The instrument ready to ask: third-party wording fetched, and every item with a text."""
        items = list(self.items)
        if self.wording and not all(item.text for item in items):
            for place, texts in enumerate(self.wording.fetch(len(items))):
                if not items[place].text:
                    items[place] = items[place].unchecked(**texts)
        for item in items:
            if not item.text:
                raise InputError(f"item {item.id!r} of {self.name} has no text; add it")
        return self.with_items(items)

    def texts(self, sex: Sex) -> list[str]:
        if sex == "female":
            return [item.text_female or item.text or "" for item in self.items]
        return [item.text or "" for item in self.items]

    def __repr__(self) -> str:
        return f"<Instrument {self.name}: {len(self.items)} items, {len(self.key())} scales>"

    __str__ = __repr__


def _filled_in(keys: Keys, folder: Path) -> Keys:
    """With the keys of the instrument that it extends, and with each of its items as an `Item`."""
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
