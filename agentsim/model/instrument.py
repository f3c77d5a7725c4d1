"""The definition of a questionnaire."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, StrictInt, model_validator

from agentsim.errors import InputError, unknown
from agentsim.model.item_table import items_of_table, read_item_table
from agentsim.model.wording import Wording
from agentsim.util import limits
from agentsim.util.files import built_in, data_folder, locate
from agentsim.util.settings import ONE_OR_SEVERAL, Settings, read_toml, within
from agentsim.util.tables import TableFormat, table_of_frame

if TYPE_CHECKING:
    import pandas as pd

Sex = Literal["male", "female"]


def built_in_instruments() -> dict[str, Path]:
    return built_in(data_folder("instruments"), ".toml")


def _no_repeats(what: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"the {what} {name!r} appears {count} times; make each one unique")


def _check_labels(labels: tuple[str, ...]) -> tuple[str, ...]:
    """A label that is just its own number becomes blank, as for an unlabelled midpoint."""
    if labels and not 2 <= len(labels) <= limits.OPTIONS:
        raise InputError(f"give 2 to {limits.OPTIONS} options, not {len(labels)}")
    labels = tuple("" if label == str(place) else label for place, label in enumerate(labels, 1))
    for place, label in enumerate(labels, 1):
        if re.fullmatch(r"[-+]?\d+", label):
            raise InputError(
                f"option {place} is labelled {label!r}, so a reply of {label} could mean two "
                f"things; add a word, as in '{label} points'"
            )
    _no_repeats("label", (label.casefold() for label in labels if label))
    return labels


Line = Annotated[str, AfterValidator(lambda text: " ".join(text.split()))]
Labels = Annotated[tuple[Line, ...], AfterValidator(_check_labels)]


class Item(Settings):
    """One question. A `choice` has unordered options, and a `text` none, so they belong to no scale.

    `show_if` names earlier items, each with the options (numbers or labels) that lead to this one.
    """

    id: Line = Field(min_length=1)
    text: Line | None = Field(None, max_length=limits.TEXT_CHARACTERS)
    text_female: Line | None = None
    scale: str | None = None
    reverse: bool = False
    kind: Literal["rating", "choice", "text"] = "rating"
    labels: Labels | None = None
    show_if: dict[str, Annotated[list[StrictInt | str], ONE_OR_SEVERAL]] | None = None

    @model_validator(mode="after")
    def _choices_are_not_scored(self) -> Self:
        if self.kind != "rating" and (self.scale or self.reverse):
            raise InputError(f"{self.id} is an unordered choice or a text; remove its scale and reverse")
        if self.kind == "text" and self.labels:
            raise InputError(f"{self.id} is an open question; remove its labels")
        return self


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


class Instrument(Settings):
    """A questionnaire: items, option labels (option 1 first), scales and norms."""

    name: Line = Field(min_length=1)
    labels: Labels = ()
    items: tuple[Item, ...] = Field(min_length=1, max_length=limits.ITEMS)
    scales: tuple[Scale, ...] = ()
    instructions: str | None = None
    centre: bool = False
    norms: tuple[Norm, ...] = ()
    percentiles: Literal["normal", "johnson"] = "normal"
    wording: Wording | None = None
    title: str | None = None
    citation: str | None = None
    terms: str | None = None

    @classmethod
    def load(cls, name: str | Path, folder: Path = Path()) -> Self:
        """A built-in instrument by name, or a TOML file by its path from `folder`."""
        path = locate("instrument", name, built_in_instruments(), folder)
        if path.suffix.lower() != ".toml":
            raise InputError(
                f"{path} is not a TOML file; a table of items needs one beside it, with name, "
                f'labels and items = "{path.name}"'
            )
        data = read_toml(path)
        with within(path):
            if base := data.pop("extends", None):
                if base not in built_in_instruments():
                    raise unknown("instrument", base, built_in_instruments())
                data = read_toml(built_in_instruments()[base]) | data
            if isinstance(table := data.get("items"), str | dict):
                options = {"path": table} if isinstance(table, str) else table
                file = path.parent / options.pop("path", "")
                data["items"] = read_item_table(file, TableFormat(**options))
            return cls(**data)

    @classmethod
    def from_table(
        cls, table: "str | Path | pd.DataFrame", *, name: str, labels: Sequence[str], **more: Any
    ) -> Self:
        """An instrument from a table with `text` and optionally `id`, `scale` and `reverse`."""
        options = TableFormat(**{key: more.pop(key) for key in TableFormat.model_fields & more.keys()})
        if isinstance(table, str | Path):
            items = read_item_table(Path(table), options)
        else:
            items = items_of_table(table_of_frame(table))
        return cls(name=name, labels=labels, items=items, **more)

    @model_validator(mode="before")
    @classmethod
    def _number_the_items(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and isinstance(data.get("items"), list | tuple):
            items = [{"text": item} if isinstance(item, str) else item for item in data["items"]]
            numbered = [
                {"id": f"i{number}", **item} if isinstance(item, Mapping) else item
                for number, item in enumerate(items, 1)
            ]
            return {**data, "items": numbered}
        return data

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        _no_repeats("item id", (item.id for item in self.items))
        _no_repeats("scale", (scale.name for scale in self.scales))
        for item in self.items:
            if item.kind != "text" and not self.labels_of(item):
                raise InputError(f"item {item.id!r} has no options; add labels, to it or to the instrument")
            self.shown_after(item)
        key = self.key()
        for name, places in key.items():
            if not places:
                raise InputError(f"the scale {name!r} has no items; give it some, or remove it")
            if len({len(self.labels_of(self.items[place])) for place in places}) > 1:
                raise InputError(f"the items of {name!r} differ in their number of options")
        spellings = {name.strip(" .").casefold(): name for name in key}
        for name in key:
            if (twin := spellings[name.strip(" .").casefold()]) != name:
                raise InputError(f"{name!r} and {twin!r} would be two scales; spell them alike")
        for name in {name for norm in self.norms for name in norm.sums} - key.keys():
            raise unknown("scale in norms", name, key)
        return self

    def labels_of(self, item: Item) -> tuple[str, ...]:
        return () if item.kind == "text" else item.labels or self.labels

    def instructions_for(self, item: Item) -> str:
        """Instructions that rate statements would not suit a question of another kind."""
        if item.kind != "rating" or item.labels:
            return (self.instructions if not self.labels else None) or "Answer for yourself."
        return self.instructions or "How well does each statement describe you?"

    @property
    def most_options(self) -> int:
        return max(len(self.labels_of(item)) for item in self.items)

    @property
    def branches(self) -> bool:
        return any(item.show_if for item in self.items)

    def shown_after(self, item: Item) -> dict[int, set[int]]:
        """The places of the items that `item` depends on, each with the options that lead to it."""
        if not item.show_if:
            return {}
        earlier = [other.id for other in takewhile(lambda other: other is not item, self.items)]
        wanted = {}
        for name, options in item.show_if.items():
            if name not in earlier:
                raise InputError(f"the show_if of {item.id!r} names {name!r}, which is no earlier item")
            labels = self.labels_of(self.items[earlier.index(name)])
            numbers: dict[int | str, int] = {
                key: n for n, label in enumerate(labels, 1) for key in (n, label)
            }
            for option in set(options) - numbers.keys():
                raise unknown(f"option of {name} in show_if", option, labels)
            wanted[earlier.index(name)] = {numbers[option] for option in options}
        return wanted

    def reworded(self, texts: Mapping[str, str]) -> Self:
        """The same key and name, with other words for some items."""
        for name in texts.keys() - {item.id for item in self.items}:
            raise unknown(f"item of {self.name}", name, (item.id for item in self.items))
        new = {
            name: {"text": " ".join(str(text).split()), "text_female": None} for name, text in texts.items()
        }
        return self.model_copy(
            update={"items": tuple(item.model_copy(update=new.get(item.id)) for item in self.items)}
        )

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
        return [(i.id, i.scale, i.reverse, len(self.labels_of(i))) for i in self.items]

    def worded(self) -> Self:
        """The instrument ready to ask: third-party wording fetched, and every item with a text."""
        items = self.items
        if self.wording and not all(item.text for item in items):
            texts = self.wording.fetch(len(items))
            items = tuple(i if i.text else i.model_copy(update=t) for i, t in zip(items, texts, strict=True))
        for item in items:
            if not item.text:
                raise InputError(f"item {item.id!r} of {self.name} has no text; add it")
        return self.model_copy(update={"items": items})

    def texts(self, sex: Sex) -> list[str]:
        return [(sex == "female" and item.text_female) or item.text or "" for item in self.items]

    def __repr__(self) -> str:
        return f"<Instrument {self.name}: {len(self.items)} items, {len(self.key())} scales>"
