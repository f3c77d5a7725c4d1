"""Dividing a total among options: a constant sum."""

from collections.abc import Sequence
from math import fsum, isclose
from typing import Any, Self

from pydantic import Field, model_validator

from agentsim.errors import InputError
from agentsim.model.answers import Answer, Missing, Read, Value
from agentsim.model.item import Item, SheetReply
from agentsim.model.kinds.number import Amount, Decimals, Number, fits_decimals, plainest, written
from agentsim.model.kinds.per_option import PerOption, list_schema
from agentsim.model.options import Offer

_ANY_DECIMALS = 15


class Allocate(PerOption):
    """The amounts add up to `total` exactly, and have at most `decimals` decimal places."""

    total: Amount = Field(100, gt=0)
    decimals: Decimals | None = None

    wanted = "a JSON list of amounts"
    placeholder = "[<amount for the first option>, <for the second>, ...]"

    @model_validator(mode="after")
    def _can_be_divided(self) -> Self:
        if not fits_decimals(self.total, self.decimals):
            raise InputError(f"the total of {self.id} has more than {self.decimals} decimals; mend either")
        return self

    @property
    def has_numbers_in_labels(self) -> bool:
        """A reply follows the order shown, which other numbers than 1, 2, 3 would put in doubt."""
        return False

    @property
    def reply_tokens(self) -> int:
        return 6 + (3 + len(written(self.total))) * len(self.options.codes)

    def limits(self, offer: Offer) -> dict[str, Any]:
        count = len(self.options.codes)
        alone = list(offer.numbers[count:])
        return {"count": count, "total": written(self.total), "decimals": self.decimals, "alone": alone}

    def reply_schema(self, offer: Offer) -> dict[str, Any]:
        return list_schema({"type": "integer" if self.decimals == 0 else "number"})

    def read(self, reply: SheetReply, offer: Offer) -> Read:
        amounts = reply.amounts(len(self.options.codes), self.total)
        return amounts.checked(lambda shown: self._in_order(shown, offer))

    def _in_order(self, shown: Value, offer: Offer) -> Answer:
        if not isinstance(shown, tuple):
            return shown
        by_code = dict(zip(offer.codes, shown, strict=False))
        return self._valid([by_code[code] for code in self.options.codes])

    def _valid(self, amounts: Sequence[float]) -> Answer:
        if not all(0 <= amount <= self.total for amount in amounts):
            return Missing.OUT_OF_RANGE
        if not all(fits_decimals(amount, self.decimals) for amount in amounts):
            return Missing.FRACTIONAL
        if not isclose(fsum(amounts), self.total, rel_tol=1e-13):
            return Missing.WRONG_TOTAL
        return tuple(map(plainest, amounts))

    def fault_in(self, values: Sequence[float]) -> str | None:
        if isinstance(self._valid(values), tuple):
            return None
        return f"the amounts add up to {written(round(fsum(values), 9))}, not to {written(self.total)}"

    def as_replied(self, value: Value, offer: Offer) -> list[float]:
        if not isinstance(value, tuple):
            return super().as_replied(value, offer)
        amounts = self.by_code(value)
        return [amounts[code] for code in offer.codes if code in amounts]

    def in_words(self, value: Value, offer: Offer) -> str:
        if not isinstance(value, tuple):
            return super().in_words(value, offer)
        amounts = self.by_code(value).items()
        return ", ".join(f"{Item.in_words(self, code, offer)}: {written(own)}" for code, own in amounts)

    def example(self, offer: Offer, chance: float) -> Answer:
        count = len(self.options.codes)
        each, favourite = self.total // (count + 1), int(chance * count)
        return tuple(
            self.total - each * (count - 1) if place == favourite else each for place in range(count)
        )

    def column(self, **keys: Any) -> Item:
        decimals = _ANY_DECIMALS if self.decimals is None else self.decimals
        return Number.model_construct(kind="number", range=(0, self.total), decimals=decimals, **keys)
