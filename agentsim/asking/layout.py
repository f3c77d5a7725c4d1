"""Which items and options a persona sees, in what order, on which sheets."""

from agentsim.model.condition import Condition
from agentsim.model.instrument import Instrument, Item
from agentsim.model.records import Shown
from agentsim.util.seeds import shuffled


def sheets_of(condition: Condition, instrument: Instrument, persona: str) -> list[Shown]:
    asking, items = condition.asking, instrument.items
    whose = condition.seed, persona, instrument.name
    order = list(range(len(items)))
    if asking.item_order == "shuffled":
        order = shuffled(order, "items", *whose)

    def options(places: list[int]) -> tuple[tuple[int, ...], ...]:
        if asking.option_order == "fixed" or items[places[0]].kind == "text":
            return ()
        usual = {place: range(1, len(instrument.labels_of(items[place])) + 1) for place in places}
        if asking.option_order == "reversed":
            return tuple(tuple(reversed(numbers)) for numbers in usual.values())
        return tuple(tuple(shuffled(numbers, "options", *whose, place)) for place, numbers in usual.items())

    if condition.scores_in_process:
        return [Shown(tuple(order), options(order))]
    groups: list[list[int]] = []
    for place in order:
        has_room = groups and len(groups[-1]) < asking.items_per_request
        if has_room and _go_together(items[groups[-1][0]], items[place]):
            groups[-1].append(place)
        else:
            groups.append([place])
    return [Shown(tuple(group), options(group[:1])) for group in groups]


def _go_together(one: Item, other: Item) -> bool:
    return (
        one.labels == other.labels and one.show_if == other.show_if and "text" not in (one.kind, other.kind)
    )
