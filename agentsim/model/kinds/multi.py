"""Select all that apply."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import Field, StrictInt, model_validator

from agentsim.errors import InputError, check_known
from agentsim.model.answers import Answer, Missing, Read, Value
from agentsim.model.item import Item, SheetReply
from agentsim.model.kinds.one_option import Choice
from agentsim.model.kinds.per_option import OptionList
from agentsim.model.missing_options import is_plainly_none
from agentsim.model.options import Line, Offer
from agentsim.util.settings import ONE_OR_SEVERAL


class Multi(OptionList):
    """From `least` to `most` options are chosen, or else one of the `exclusive` ones alone.

    By default a last label such as "None of these" is exclusive.
    """

    least: StrictInt | None = Field(None, ge=0)
    most: StrictInt | None = Field(None, ge=1)
    exclusive: Annotated[tuple[Line, ...], ONE_OR_SEVERAL] | None = None

    has_boxes = True
    wanted = "a JSON list of the numbers of the options that you choose"
    placeholder = "[<option number>, ...]"

    @model_validator(mode="after")
    def _can_be_answered(self) -> Self:
        check_known("label in exclusive", self.exclusive or (), self.labels or ())
        if self.least and self.least > self._most:
            raise InputError(f"{self.id} allows at most {self._most} options together; lower least")
        return self

    @property
    def exclusive_codes(self) -> list[int]:
        labels, codes, _ = self.options
        if self.exclusive is None:
            return list(codes[-1:]) if labels and is_plainly_none(labels[-1]) else []
        return [code for label, code in zip(labels, codes, strict=True) if label in self.exclusive]

    @property
    def _least(self) -> int:
        """Where there is a way to say "none", an empty list says nothing."""
        if self.least is not None:
            return self.least
        return 1 if self.exclusive_codes else 0

    @property
    def _most(self) -> int:
        together = max(1, len(self.options.codes) - len(self.exclusive_codes))
        return min(self.most or together, together)

    def is_meant_as_real(self, label: str) -> bool:
        return label in (self.exclusive or ())

    def keeps_its_place(self, label: str) -> bool:
        labels, codes, _ = self.options
        is_exclusive = label in labels and codes[labels.index(label)] in self.exclusive_codes
        return is_exclusive or super().keeps_its_place(label)

    def limits(self, offer: Offer) -> dict[str, Any]:
        alone = [*self.exclusive_codes, *self.declined_in(offer.codes)]
        numbers = [number for number, code in zip(offer.numbers, offer.codes, strict=True) if code in alone]
        return {"least": self._least, "most": self.most and self._most, "alone": numbers}

    def read(self, reply: SheetReply, offer: Offer) -> Read:
        return reply.selections().checked(self._valid)

    def _valid(self, codes: Value) -> Answer:
        assert isinstance(codes, tuple)
        if len(set(codes)) < len(codes):
            return Missing.AMBIGUOUS  # it may be a tick or a blank for each option
        if declined := self.declined_in(codes):
            return declined[0] if len(codes) == 1 else Missing.CONTRADICTORY
        if set(codes) & set(self.exclusive_codes):
            return self.of_list(codes) if len(codes) == 1 else Missing.CONTRADICTORY
        return self.of_list(codes) if self._least <= len(codes) <= self._most else Missing.WRONG_COUNT

    def of_list(self, codes: Sequence[float]) -> tuple[int, ...]:
        return tuple(int(code in codes) for code in self.options.codes)

    def fault_in(self, values: Sequence[float]) -> str | None:
        codes = tuple(self.listed(tuple(values)))
        answer = self._valid(codes)
        if answer is Missing.CONTRADICTORY:
            return "an exclusive option is chosen with others"
        if answer is Missing.WRONG_COUNT:
            return f"{len(codes)} options are chosen, and the item allows {self._least} to {self._most}"
        return None

    def example(self, offer: Offer, chance: float) -> Answer:
        codes = [code for code in self.options.codes if code not in self.exclusive_codes]
        first = int(chance * len(codes))
        count = max(self._least, min(self._most, len(codes) // 2), 1)
        return self.of_list((codes[first:] + codes[:first])[:count])

    def column(self, **keys: Any) -> Item:
        return Choice.model_construct(kind="choice", labels=("Not chosen", "Chosen"), codes=(0, 1), **keys)
