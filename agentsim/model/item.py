"""One question. Each kind of question is a subclass, in `kinds/`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Protocol, Self

from pydantic import Field, JsonValue, SerializeAsAny, model_validator

from agentsim.errors import InputError
from agentsim.model.answers import Answer, Missing, Read, Value
from agentsim.model.kinds import ITEM_KINDS
from agentsim.model.logic import ShowIf
from agentsim.model.missing_options import MissingOptions, plainly_missing
from agentsim.model.options import Codes, Labels, Line, Offer, without_bare_numbers
from agentsim.util import limits
from agentsim.util.settings import ONE_OR_SEVERAL, Settings
from agentsim.util.tables import cell_text


class SheetReply(Protocol):
    """A model's reply to a sheet of items, and the ways in which a kind may read it."""

    def options(self) -> Read:
        """For each item, the code of the one option that is stated."""

    def prose(self) -> Answer:
        """The words of a reply to one item."""

    def numbers(self, bounds: tuple[float, float] | None) -> Read:
        """For each item, the one number that is stated, or the code of a missing option."""

    def selections(self) -> Read:
        """For each item, the codes of the options that are listed."""

    def rankings(self, count: int) -> Read:
        """For each item, codes from the best on, where there are `count` options to rank."""

    def amounts(self, count: int, total: float) -> Read:
        """For each item, an amount for each of the first `count` options, or a missing option's code."""

    def values(self, check: Callable[[JsonValue], Answer]) -> Read:
        """For each item, what `check` makes of its JSON value."""


class ImportedCell(Protocol):
    """A cell of an imported table that is not blank, and not marked as missing."""

    @property
    def text(self) -> str: ...

    def option(self) -> Answer:
        """The code of the option that it names by code or by label, or an average of codes."""

    def number(self) -> float:
        """The number that it holds. Anything else raises `InputError`."""


class Item(Settings):
    """One question: `Item(id="q1", text="I like cats.", scale="pets")`.

    `kind` is `rating`, `choice` for unordered options, or `text` for an open question. `show_if` names
    earlier items, each with the options (codes or labels) that lead to this one. docs/questionnaires.md
    has the other kinds and keys. Items with one `outcome` are one question, put in different arms or at
    different `levels` of the factors.
    """

    id: Line = Field(min_length=1)
    text: Line | None = Field(None, max_length=limits.TEXT_CHARACTERS)
    text_female: Line | None = None
    scale: str | None = None
    reverse: bool = False
    kind: str = "rating"
    labels: Labels | None = None
    codes: Codes | None = None
    missing: MissingOptions | None = None
    shuffle: bool = False
    anchored: Annotated[tuple[Line, ...], ONE_OR_SEVERAL] = ()
    show_if: ShowIf | None = None
    block: str | None = None
    within: Annotated[tuple[str, ...], ONE_OR_SEVERAL] = ()
    levels: dict[str, str] | None = None
    outcome: str | None = None
    # Of a column, the item that it is part of. An imported run stores its instrument as columns.
    whole: "SerializeAsAny[Item] | None" = Field(None, repr=False)

    is_question: ClassVar[bool] = True
    may_be_declined: ClassVar[bool] = False  # so it is offered the missing options
    has_options: ClassVar[bool] = False
    picks_one_option: ClassVar[bool] = False  # so its options can be given probabilities
    is_scored: ClassVar[bool] = False
    is_numeric: ClassVar[bool] = False  # answered with a number that is no option's code
    is_open: ClassVar[bool] = False  # answered in words, on a sheet of its own
    # What a prompt asks for: in a sentence, and in the example of a JSON reply.
    wanted: ClassVar[str]
    placeholder: ClassVar[str]

    def __new__(cls, /, **keys: Any) -> Self:
        kind = ITEM_KINDS[keys.get("kind", "rating")] if cls is Item else cls
        item: Self = object.__new__(kind)
        return item

    _bare_numbers_are_codes = model_validator(mode="before")(without_bare_numbers)

    @model_validator(mode="after")
    def _has_only_what_its_kind_has(self) -> Self:
        if not self.is_scored and (self.scale or self.reverse):
            raise InputError(
                f"{self.id} is a {self.kind} item, which is not scored; remove its scale and reverse"
            )
        if not self.has_options and (self.labels or self.codes):
            raise InputError(
                f"{self.id} is a {self.kind} item, which has no options; remove its labels and codes"
            )
        if self.missing and not self.may_be_declined:
            raise InputError(f"{self.id} is a {self.kind} item, which has no missing options; remove them")
        return self

    @property
    def has_numbers_in_labels(self) -> bool:
        """Whether a reply could be taken to mean them. If not, options are counted as they are shown."""
        return True

    @property
    def reply_tokens(self) -> int:
        return 7

    @property
    def is_rating(self) -> bool:
        """Whether it is answered with one of some ordered options."""
        return self.is_scored and self.has_options

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The lowest answer and the highest, for a numeric kind that has them."""
        return None

    def could_be(self, number: float) -> bool:
        """For a numeric kind, whether this would be an answer."""
        return False

    def limits(self, offer: Offer) -> dict[str, Any]:
        """What a prompt must say of a valid answer, beyond `wanted`."""
        return {}

    def __repr_args__(self) -> list[tuple[str | None, Any]]:
        return list(self.given().items())

    def expanded(self) -> list["Item"]:
        """The items that an instrument holds for this one: several, where it asks several questions."""
        return [self]

    def named_missing(self, shared: MissingOptions | None) -> MissingOptions | None:
        """Its own missing options, or else those that the instrument's items share."""
        return shared if self.missing is None else self.missing

    def with_missing_options(self, labels: Sequence[str], shared: MissingOptions | None) -> Self:
        """With any of its last `labels` that are plainly missing options. `missing = []` says none is."""
        named = self.named_missing(shared)
        if named == {} or not self.is_scored or not self.may_be_declined:
            return self
        found = plainly_missing(labels, named or {})
        return self.unchecked(missing=dict.fromkeys(found) | (named or {})) if found else self

    def layout(self) -> object:
        """Equal for items that can stand on one sheet, under one list of options."""
        return self.model_dump(
            exclude={"id", "text", "text_female", "scale", "reverse", "missing", "outcome", "whole"}
        )

    def placement(self) -> object:
        """What else those items must share: their block, and how their options are shuffled."""
        return self.block, self.levels, self.shuffle, self.anchored

    def keeps_its_place(self, label: str) -> bool:
        """Whether an option stays where it is when the others are shuffled."""
        return label in self.anchored

    def piped_texts(self) -> list[str | None]:
        """Those besides its labels in which pipes are filled in."""
        return [self.text, self.text_female]

    def assigned_names(self) -> list[str]:
        """The attributes that hold what is drawn for each persona."""
        return list(self.assigned_columns())

    def assigned_columns(self) -> dict[str, str]:
        """For each of those, its column in a long export, where it stands on this item's rows."""
        return {}

    def assigned(self, seed: int, persona: str, given: Mapping[str, str]) -> dict[str, str]:
        """Their values: those `given`, if they are whole and valid, and otherwise new ones."""
        return {}

    def labels_for(self, labels: tuple[str, ...], assigned: Mapping[str, object]) -> tuple[str, ...]:
        """The labels that a persona with those attributes sees."""
        return labels

    def reply_schema(self, offer: Offer) -> dict[str, Any]:
        """The JSON schema of a reply's value."""
        raise NotImplementedError

    def read(self, reply: SheetReply, offer: Offer) -> Read:
        """The answers to a sheet of items that have this one's layout."""
        raise NotImplementedError

    def as_replied(self, value: Value, offer: Offer) -> Any:
        """An answer as the model should have written it, for its memory."""
        return value

    def in_words(self, value: Value, offer: Offer) -> str:
        """An answer as a later question quotes it."""
        if isinstance(value, tuple):
            return ", ".join(map(cell_text, value))
        labels: dict[Value, str] = dict(zip(offer.codes, offer.labels, strict=True))
        return labels.get(value) or cell_text(value)

    def values_in(self, value: Value, offer: Offer) -> tuple[float | str, ...]:
        """What `show_if` tests. It holds if it does for any of them."""
        return value if isinstance(value, tuple) else (value,)

    def example(self, offer: Offer, chance: float) -> Answer:
        """An answer of the usual length, picked by a number in [0, 1), with which to plan what follows."""
        return offer.codes[int(chance * len(offer.codes))] if self.picks_one_option else Missing.SKIPPED

    def imported(self, cell: ImportedCell) -> Answer:
        """The answer in an imported cell. One that is none raises `InputError`."""
        raise NotImplementedError

    def columns(self) -> list["Item"]:
        """The items that stand for this one in tables: several, where an answer is a tuple."""
        return [self]


def cells_of(answer: Answer, count: int) -> list[float | str | Missing]:
    """An answer's entry in each of its item's columns."""
    if isinstance(answer, tuple):
        return list(answer)
    # In place of several values, one can only be the code of a missing option.
    return [answer if count == 1 or isinstance(answer, Missing) else Missing.DECLINED] * count
