"""The definition of a questionnaire."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, Unpack

from pydantic import Field, SerializeAsAny, model_validator

from agentsim.errors import InputError, unknown
from agentsim.model.blocks import Block, check_blocks, repeated_within
from agentsim.model.cutting import cut_to, places_kept
from agentsim.model.exported import Exported
from agentsim.model.factors import Factors
from agentsim.model.flow import Flow
from agentsim.model.instrument_checks import check_instrument, check_logic
from agentsim.model.instrument_keys import CUTS, InstrumentKeys, filled_in, keys_in
from agentsim.model.item import Item
from agentsim.model.item_table import ITEM_COLUMNS, items_of_table, read_item_table
from agentsim.model.languages import Language
from agentsim.model.missing_options import MissingOptions, Split, split
from agentsim.model.options import Codes, Labels, Line, Offer, without_bare_numbers
from agentsim.model.wording import Wording
from agentsim.util import limits
from agentsim.util.files import PathLike
from agentsim.util.settings import ONE_OR_SEVERAL, Settings, within
from agentsim.util.tables import TableFormat, column_name, table_of_frame

if TYPE_CHECKING:
    import pandas as pd

Sex = Literal["male", "female"]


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
    """A questionnaire: items, the labels and codes of their options, scales and norms.

    It takes the keys of an instrument file. `extends` names a built-in one whose other keys are kept, and
    `only` the items, blocks or scales to keep. `without` names those to drop. Once it is cut, `cut_from` has
    the ids of all the items. One from a Qualtrics survey lists what was `skipped` and what was `adapted`.
    """

    name: Line = Field(min_length=1)
    labels: Labels = ()
    codes: Codes | None = None
    missing: MissingOptions | None = None
    factors: Factors = Field(default_factory=dict)
    blocks: dict[str, Block] = Field(default_factory=dict)
    memory: bool = False
    language: Language = "en"
    cut_from: tuple[str, ...] | None = None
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
    skipped: tuple[str, ...] | None = None
    adapted: tuple[str, ...] | None = None
    qualtrics: Exported | None = None

    def __init__(self, /, **keys: Unpack[InstrumentKeys]) -> None:
        given = filled_in(dict(keys), Path())
        cuts = given.pop(CUTS)
        super().__init__(**given)
        settled = self._written_out()
        check_instrument(settled)
        for only, without in cuts:
            settled = settled.only(only, without)
        # The model is frozen, and this is still its making.
        self.__dict__.update(settled.__dict__)
        self.__pydantic_fields_set__.update(settled.model_fields_set)

    @classmethod
    def of_keys(cls, keys: Mapping[str, Any], folder: Path) -> Self:
        """With a table of items found from `folder`."""
        return cls(**filled_in(dict(keys), folder))

    @classmethod
    def load(cls, name: PathLike, folder: Path = Path(), *, skip_unsupported: bool = False) -> Self:
        """A built-in instrument by name, or a TOML file or a Qualtrics survey by its path from `folder`.

        With `skip_unsupported`, a survey loses what cannot be reproduced, and `skipped` lists that.
        """
        keys, path = keys_in(os.fspath(name), folder, skip_unsupported)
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

    def _written_out(self) -> Self:
        """With each item's missing options settled, and a copy for each conjoint task and repeated cell."""
        check_blocks(self.items, self.blocks)
        items = [item.with_missing_options(self.written_labels(item), self.missing) for item in self.items]
        items = [one for item in items for one in item.expanded()]
        items, blocks = repeated_within(items, self.blocks, self.factors)
        if len(items) > limits.ITEMS:
            raise InputError(f"there are over {limits.ITEMS:,} items, with every task and cell; use fewer")
        return self.unchecked(items=tuple(items), blocks=blocks)

    def written_labels(self, item: Item) -> tuple[str, ...]:
        """With any missing options that stand among them."""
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

    def _split(self, item: Item) -> Split:
        labels = self.written_labels(item)
        codes = self.given_codes(item) or tuple(range(1, len(labels) + 1))
        missing = item.named_missing(self.missing)
        if not missing or not item.may_be_declined:
            return Split(labels, codes, {})
        return split(labels, codes, tuple(missing.items()))

    def labels_of(self, item: Item) -> tuple[str, ...]:
        """Those of its real options."""
        return self._split(item).labels

    def codes_of(self, item: Item) -> tuple[int, ...]:
        """The value that is stored for each real option. By default they count from 1."""
        return self._split(item).codes

    def missing_of(self, item: Item) -> dict[str, int]:
        """The label and code of each option that is no answer, such as "Don't know"."""
        return self._split(item).missing

    def offered(self, item: Item) -> Offer:
        """All its options, with the missing ones last."""
        labels, codes, missing = self._split(item)
        codes += tuple(missing.values())
        return Offer(codes, labels + tuple(missing), codes)

    def instructions_for(self, item: Item) -> str:
        if self.instructions:
            return self.instructions
        if item.is_rating and not item.labels and not item.block:
            return "How well does each statement describe you?"
        return "Answer for yourself."

    @property
    def most_options(self) -> int:
        return max(len(self.labels_of(item)) for item in self.items)

    @property
    def most_offered(self) -> int:
        return max(len(self.offered(item).codes) for item in self.items)

    @cached_property
    def flow(self) -> Flow:
        return Flow(self)

    @cached_property
    def flow_without_pipes(self) -> Flow:
        return Flow(self, has_pipes=False)

    def between(self) -> dict[str, dict[str, str]]:
        """The factors of which each persona gets one level."""
        repeated = {name for item in self.items for name in item.levels or ()}
        return {name: levels for name, levels in self.factors.items() if name not in repeated}

    def assigned_names(self) -> list[str]:
        """The attributes that hold a persona's levels and conjoint profiles."""
        drawn = (name for item in self.items for name in item.assigned_names())
        return [*map(column_name, self.between()), *drawn]

    def only(self, names: Sequence[str] | None, without: Sequence[str] = ()) -> "Instrument":
        """Cut down to some items, blocks or scales, in their order. Notes stay, unless in `without`."""
        cut = cut_to(self, places_kept(self, names, without))
        with within("only" if names else "without"):
            check_logic(cut)
        return cut

    def unchecked(self, **changes: Any) -> Self:
        copy = super().unchecked(**changes)
        for derived in ("flow", "flow_without_pipes"):
            copy.__dict__.pop(derived, None)
        return copy

    def stored(self) -> dict[str, Any]:
        # Before 2.14, pydantic cannot write an item of a kind that it has never had to check.
        for kind in {type(own) for item in self.items for own in (item, item.whole) if own}:
            kind.model_rebuild()
        return super().stored()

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
        return [(item.id, item.scale, item.reverse, self.codes_of(item), item.bounds) for item in self.items]

    def worded(self) -> Self:
        """The instrument ready to ask: third-party wording fetched, and every item with a text."""
        items = list(self.items)
        if self.wording and not all(map(self.wording.is_whole, items)):
            ids = self.cut_from or [item.id for item in items]
            fetched = dict(zip(ids, self.wording.fetch(ids), strict=True))
            items = [self.wording.filled_in(item, fetched[item.id]) for item in items]
        for item in items:
            if item.is_question and not item.text:
                raise InputError(f"item {item.id!r} of {self.name} has no text; add it")
        return self.with_items(items)

    @property
    def is_worded(self) -> bool:
        return all(item.text for item in self.items if item.is_question)

    def texts(self, sex: Sex) -> list[str]:
        if sex == "female":
            return [item.text_female or item.text or "" for item in self.items]
        return [item.text or "" for item in self.items]

    def __repr__(self) -> str:
        return f"<Instrument {self.name}: {len(self.items)} items, {len(self.key())} scales>"

    __str__ = __repr__
