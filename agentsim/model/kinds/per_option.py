"""What the kinds share whose answer has a value for each option."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

from pydantic import model_validator

from agentsim.errors import InputError
from agentsim.model.answers import Answer, Value
from agentsim.model.item import Item
from agentsim.model.missing_options import MissingOptions, Split, plainly_missing, split
from agentsim.model.options import Offer, have_numbers, without_bare_numbers
from agentsim.model.piping import pipes_in


class PerOption(Item):
    """An answer is a tuple in the order of `labels`, or else the code of a missing option.

    Tables have a column for each option, named by its code. Since the item alone decides what they are, it
    always has labels and codes of its own, and takes over the instrument's missing options.
    """

    has_options = True
    may_be_declined = True
    has_boxes: ClassVar[bool] = False  # each option is ticked or not, whatever is done with the others

    @model_validator(mode="before")
    @classmethod
    def _with_own_options(cls, data: Any) -> Any:
        keys = without_bare_numbers(data)
        if not isinstance(keys, Mapping) or not isinstance(labels := keys.get("labels"), list) or not labels:
            return keys
        return {**keys, "codes": keys["codes"] or list(range(1, len(labels) + 1))}

    @model_validator(mode="after")
    def _has_options(self) -> Self:
        if not self.labels:
            raise InputError(f"{self.id} is a {self.kind} item, which needs labels of its own; add them")
        return self

    def with_missing_options(self, labels: Sequence[str], shared: MissingOptions | None) -> Self:
        named = self.named_missing(shared)
        if named == {}:
            return self
        found = [label for label in plainly_missing(labels, named or {}) if not self.is_meant_as_real(label)]
        missing = dict.fromkeys(found) | (named or {})
        if not missing or missing == self.missing:
            return self
        return self.model_copy(update={"missing": missing})  # its limits are checked again, on fewer options

    def is_meant_as_real(self, label: str) -> bool:
        """Whether its other keys treat the label as an answer, whatever the label says."""
        return False

    @property
    def options(self) -> Split:
        return split(self.labels or (), self.codes or (), tuple((self.missing or {}).items()))

    @property
    def has_numbers_in_labels(self) -> bool:
        labels, codes = self.labels or (), self.codes or ()
        has_own_codes = codes != tuple(range(1, len(codes) + 1)) or "" in labels
        return has_own_codes or have_numbers(labels) or bool(pipes_in(labels))

    @property
    def reply_tokens(self) -> int:
        return 6 + 3 * len(self.options.codes)

    @property
    def left_out(self) -> int:
        """The value of an option that an answer does not name."""
        return 0

    @abstractmethod
    def column(self, **keys: Any) -> Item:
        """The item that holds one option's value."""

    @abstractmethod
    def fault_in(self, values: Sequence[float]) -> str | None:
        """Why these values, one for each option, are no answer together."""

    def columns(self) -> list[Item]:
        return list(map(self.column_for, self.options.labels, self.options.codes))

    def column_id(self, code: int) -> str:
        return f"{self.id}_{code}"

    def column_for(self, label: str, code: int) -> Item:
        text, text_female = (own and column_text(own, label, code) for own in (self.text, self.text_female))
        return self.column(
            id=self.column_id(code),
            text=text,
            text_female=text_female,
            missing=None if self.missing is None else dict.fromkeys(self.options.missing),
            block=self.block,
            levels=self.levels,
            outcome=self.outcome and f"{self.outcome}_{code}",
            whole=self,
        )

    def by_code(self, value: tuple[float, ...]) -> dict[int, float]:
        return dict(zip(self.options.codes, value, strict=True))

    def declined_in(self, codes: Sequence[float]) -> list[Answer]:
        """Those of the codes that are of missing options."""
        return [code for code in codes if code not in self.options.codes]

    def listed(self, value: tuple[float, ...]) -> list[int]:
        """The codes of the options that an answer names, in the order in which it names them."""
        return [code for code, own in self.by_code(value).items() if own]

    def values_in(self, value: Value, offer: Offer) -> tuple[float | str, ...]:
        return tuple(self.listed(value)) if isinstance(value, tuple) else (value,)

    def as_replied(self, value: Value, offer: Offer) -> list[float]:
        return [offer.numbers[offer.codes.index(code)] for code in PerOption.values_in(self, value, offer)]

    def in_words(self, value: Value, offer: Offer) -> str:
        return ", ".join(Item.in_words(self, code, offer) for code in PerOption.values_in(self, value, offer))


class OptionList(PerOption):
    """The respondent lists some of the options, or else one missing option alone."""

    def reply_schema(self, offer: Offer) -> dict[str, Any]:
        return list_schema({"type": "integer", "enum": list(offer.numbers)})

    @abstractmethod
    def of_list(self, codes: Sequence[float]) -> tuple[int, ...]:
        """The value for each option, where these are the ones listed."""


def column_text(text: str, label: str, code: int) -> str:
    return f"{text} [{label or code}]"


def list_schema(element: dict[str, Any]) -> dict[str, Any]:
    """Some providers refuse "minItems", "maxItems" and "uniqueItems", so the reader alone checks those."""
    return {"type": "array", "items": element}
