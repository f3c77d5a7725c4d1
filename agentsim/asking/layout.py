"""Which items and options a persona sees, in what order, on which sheets."""

from agentsim.model.condition import Simulated
from agentsim.model.instrument import Instrument
from agentsim.model.item import Item
from agentsim.model.records import Shown
from agentsim.util.seeds import shuffled


class Layout:
    def __init__(self, condition: Simulated, instrument: Instrument, persona: str) -> None:
        self._asking, self._instrument = condition.asking, instrument
        self._whose = condition.seed, persona, instrument.name

    def sheets(self) -> list[Shown]:
        """Items that follow each other share a sheet while they have the same options."""
        items = self._instrument.items
        groups: list[list[int]] = []
        for place in self._item_order():
            has_room = groups and len(groups[-1]) < self._asking.items_per_request
            if has_room and _go_together(items[groups[-1][0]], items[place]):
                groups[-1].append(place)
            else:
                groups.append([place])
        return [Shown(tuple(group), self._option_orders(group[:1])) for group in groups]

    def one_sheet(self) -> Shown:
        """Every item, each with its own order of options."""
        order = self._item_order()
        return Shown(tuple(order), self._option_orders(order))

    def _item_order(self) -> list[int]:
        order = list(range(len(self._instrument.items)))
        return shuffled(order, "items", *self._whose) if self._asking.item_order == "shuffled" else order

    def _option_orders(self, places: list[int]) -> tuple[tuple[int, ...], ...]:
        items = self._instrument.items
        if self._asking.option_order == "fixed" or not items[places[0]].has_options:
            return ()
        orders = []
        for place in places:
            usual = range(1, len(self._instrument.labels_of(items[place])) + 1)
            if self._asking.option_order == "reversed":
                orders.append(tuple(reversed(usual)))
            else:
                orders.append(tuple(shuffled(usual, "options", *self._whose, place)))
        return tuple(orders)


def _go_together(one: Item, other: Item) -> bool:
    return not one.is_open and one.layout() == other.layout()
