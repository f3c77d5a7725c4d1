"""An open question."""

from agentsim.model.answers import Answer, Read
from agentsim.model.item import ImportedCell, Item, SheetReply
from agentsim.model.options import Offer


class Text(Item):
    is_open = True
    wanted = "only your answer, in a few sentences at most"
    placeholder = ""

    @property
    def reply_tokens(self) -> int:
        return 120

    def read(self, reply: SheetReply, offer: Offer) -> Read:
        return Read([reply.prose()])

    def example(self, offer: Offer, chance: float) -> Answer:
        return "[An answer]".ljust(300, ".")

    def imported(self, cell: ImportedCell) -> Answer:
        return cell.text
