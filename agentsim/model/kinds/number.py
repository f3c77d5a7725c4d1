"""A question that is answered with a number: a rating from 0 to 10, a thermometer, hours."""

from typing import Annotated, Any, Self

from pydantic import Field, StrictFloat, StrictInt, model_validator

from agentsim.errors import InputError
from agentsim.model.answers import LARGEST_NUMBER, Answer, Missing, Read, Value
from agentsim.model.item import ImportedCell, Item, SheetReply
from agentsim.model.options import Offer

Amount = Annotated[StrictInt | StrictFloat, Field(ge=-LARGEST_NUMBER, le=LARGEST_NUMBER)]
Decimals = Annotated[StrictInt, Field(ge=0, le=15)]
_WIDEST_RATING = 10
_MOST_LISTED = 101


class Number(Item):
    """Without a `range` any number will do. `decimals` is the most decimal places that an answer may have.

    By default a short range between whole numbers, such as 0 to 10, is a rating, which has none.
    """

    range: tuple[Amount, Amount] | None = None
    decimals: Decimals | None = None

    is_scored = True
    is_numeric = True
    may_be_declined = True
    wanted = "one number"
    placeholder = "<number>"

    @model_validator(mode="after")
    def _has_a_usable_range(self) -> Self:
        if self.range is None and self.reverse:
            raise InputError(f"{self.id} is reversed, so it needs a range; add one, as in range = [0, 10]")
        if self.range and self.range[0] >= self.range[1]:
            raise InputError(f"the range of {self.id} must be [lowest, highest], not {list(self.range)}")
        if self.range and not all(fits_decimals(end, self.decimals) for end in self.range):
            raise InputError(f"the range of {self.id} has more than {self.decimals} decimals; mend either")
        for label, code in (self.missing or {}).items():
            if code is not None and self.could_be(code) and self.range:
                raise InputError(f"the code of {label!r} is in the range of {self.id}; choose one outside it")
        return self

    @property
    def bounds(self) -> tuple[float, float] | None:
        return self.range

    def could_be(self, number: float) -> bool:
        return not isinstance(self._valid(number), Missing)

    @property
    def has_numbers_in_labels(self) -> bool:
        return False

    @property
    def most_decimals(self) -> int | None:
        """None where there may be any number of them."""
        if self.decimals is not None or self.range is None:
            return self.decimals
        low, high = self.range
        is_a_rating = isinstance(low, int) and isinstance(high, int) and 1 < high - low <= _WIDEST_RATING
        return 0 if is_a_rating else None

    def limits(self, offer: Offer) -> dict[str, Any]:
        low, high = map(written, self.range) if self.range else (None, None)
        return {"low": low, "high": high, "decimals": self.most_decimals, "missing": list(offer.labels)}

    def reply_schema(self, offer: Offer) -> dict[str, Any]:
        # Some providers refuse "minimum" and "maximum", but all take a list of values.
        schema: dict[str, Any] = {"type": "integer" if self.most_decimals == 0 else "number"}
        if self.most_decimals == 0 and self.range and self.range[1] - self.range[0] < _MOST_LISTED:
            schema["enum"] = list(range(int(self.range[0]), int(self.range[1]) + 1))
        if offer.labels:
            return {"anyOf": [schema, {"type": "string", "enum": list(offer.labels)}]}
        return schema

    def read(self, reply: SheetReply, offer: Offer) -> Read:
        return reply.numbers(self.range).checked(lambda one: one if one in offer.codes else self._valid(one))

    def _valid(self, number: Value) -> Answer:
        assert isinstance(number, int | float)
        low, high = self.range or (-LARGEST_NUMBER, LARGEST_NUMBER)
        if not low <= number <= high:
            return Missing.OUT_OF_RANGE
        return plainest(number) if fits_decimals(number, self.most_decimals) else Missing.FRACTIONAL

    def as_replied(self, value: Value, offer: Offer) -> Value:
        return self.in_words(value, offer) if value in offer.codes else value

    def values_in(self, value: Value, offer: Offer) -> tuple[float | str, ...]:
        return super().values_in(self.as_replied(value, offer), offer)

    def example(self, offer: Offer, chance: float) -> Answer:
        low, high = self.range or (0, 100)
        return plainest(round(low + chance * (high - low), 0 if self.most_decimals == 0 else 1))

    def imported(self, cell: ImportedCell) -> Answer:
        answer = self._valid(cell.number())
        if answer is Missing.OUT_OF_RANGE:
            low, high = map(written, self.range or (-LARGEST_NUMBER, LARGEST_NUMBER))
            raise InputError(
                f"{cell.text!r} is not from {low} to {high}; mend it, or set missing = {cell.text!r}"
            )
        if answer is Missing.FRACTIONAL:
            raise InputError(
                f"{cell.text!r} has more than {self.most_decimals} decimals; mend it, or allow more"
            )
        return answer


def fits_decimals(number: float, decimals: int | None) -> bool:
    return decimals is None or round(number, decimals) == number


def plainest(number: float) -> float:
    """7 for 7.0, as it is then stored, remembered and quoted."""
    return int(number) if number == int(number) else number


def written(number: float) -> str:
    return str(plainest(number))
