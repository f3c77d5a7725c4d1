"""Putting options in order."""

from collections.abc import Sequence
from typing import Any, Self

from pydantic import Field, StrictInt, model_validator

from agentsim.errors import InputError
from agentsim.model.answers import Answer, Missing, Read, Value
from agentsim.model.item import Item, SheetReply
from agentsim.model.kinds.one_option import Choice
from agentsim.model.kinds.per_option import OptionList
from agentsim.model.options import Offer


class Rank(OptionList):
    """Each option gets its place, from 1. With `top`, so many are ranked, and the rest share the next."""

    top: StrictInt | None = Field(None, ge=1)

    wanted = "one line of option numbers in your order"
    placeholder = "[<number of the option that you put first>, <second>, ...]"

    @model_validator(mode="after")
    def _has_enough_options(self) -> Self:
        if self.top and self.labels and self.top > len(self.options.codes):
            raise InputError(f"{self.id} has only {len(self.options.codes)} options to rank; lower top")
        return self

    @property
    def ranked(self) -> int:
        return self.top or len(self.options.codes)

    @property
    def left_out(self) -> int:
        return self.ranked + 1

    def limits(self, offer: Offer) -> dict[str, Any]:
        count = len(self.options.codes)
        return {"count": count, "top": self.ranked, "alone": list(offer.numbers[count:])}

    def read(self, reply: SheetReply, offer: Offer) -> Read:
        return reply.rankings(len(self.options.codes)).checked(self._valid)

    def _valid(self, codes: Value) -> Answer:
        assert isinstance(codes, tuple)
        if len(set(codes)) < len(codes):
            return Missing.CONTRADICTORY
        if declined := self.declined_in(codes):
            return declined[0] if len(codes) == 1 else Missing.CONTRADICTORY
        # Whoever ranks them all has said which are the top ones.
        if len(codes) not in (self.ranked, len(self.options.codes)):
            return Missing.WRONG_COUNT
        return self.of_list(codes)

    def of_list(self, codes: Sequence[float]) -> tuple[int, ...]:
        top = list(codes[: self.ranked])
        return tuple(top.index(code) + 1 if code in top else self.left_out for code in self.options.codes)

    def listed(self, value: tuple[float, ...]) -> list[int]:
        places = self.by_code(value)
        return sorted(places, key=places.__getitem__)[: self.ranked]

    def values_in(self, value: Value, offer: Offer) -> tuple[float | str, ...]:
        """The option that came first, since all of them are in a ranking."""
        return super().values_in(value, offer)[:1]

    def fault_in(self, values: Sequence[float]) -> str | None:
        if sorted(values) == sorted(self.of_list(self.options.codes)):
            return None
        return f"the places from 1 to {self.ranked} must each be given once"

    def example(self, offer: Offer, chance: float) -> Answer:
        codes = self.options.codes
        first = int(chance * len(codes))
        return self.of_list(codes[first:] + codes[:first])

    def column(self, **keys: Any) -> Item:
        labels = ("",) * self.ranked
        if self.ranked < len(self.options.codes):
            labels += ("Not ranked",)
        codes = tuple(range(1, len(labels) + 1))
        return Choice.model_construct(kind="choice", labels=labels, codes=codes, **keys)
