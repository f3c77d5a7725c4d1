"""Items that are answered with one of their options."""

from typing import Any

from agentsim.errors import InputError
from agentsim.model.answers import Answer, Read, Value
from agentsim.model.item import ImportedCell, Item, SheetReply
from agentsim.model.options import Offer


class Choice(Item):
    """Its options have no order, so it belongs to no scale."""

    has_options = True
    picks_one_option = True
    may_be_declined = True
    wanted = "the number of one option"
    placeholder = "<option number>"

    def layout(self) -> object:
        return self.labels, self.codes, self.show_if

    def reply_schema(self, offer: Offer) -> dict[str, Any]:
        return {"type": "integer", "enum": list(offer.numbers)}

    def read(self, reply: SheetReply, offer: Offer) -> Read:
        return reply.options()

    def as_replied(self, value: Value, offer: Offer) -> int:
        return offer.numbers[offer.codes.index(value)]

    def imported(self, cell: ImportedCell) -> Answer:
        answer = cell.option()
        if isinstance(answer, float) and not self.is_scored:
            raise InputError(
                f"{cell.text!r} is not one option, and unordered options have no average; mend it"
            )
        return answer


class Rating(Choice):
    """Its options are ordered, and their codes are its scores."""

    is_scored = True
