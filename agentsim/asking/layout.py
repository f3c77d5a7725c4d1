"""Which items and options a persona may see, in what order, on which sheets."""

from functools import cached_property
from itertools import groupby

from agentsim.model.condition import Simulated
from agentsim.model.instrument import Instrument
from agentsim.model.records import Shown
from agentsim.util.seeds import shuffled


class Layout:
    def __init__(self, condition: Simulated, instrument: Instrument, persona: str) -> None:
        self.asking, self.instrument = condition.asking, instrument
        self.flow = instrument.flow if condition.rules > 1 else instrument.flow_without_pipes
        self._whose = condition.seed, persona, instrument.name
        self.left_out: set[int] = set()  # by the blocks that pick only some of their members
        self._order = self._in_order(list(range(len(instrument.items))), 0)

    @cached_property
    def groups(self) -> list[tuple[int, ...]]:
        """Every place in order. Questions that follow each other share a sheet while they are put alike."""
        groups: list[list[int]] = []
        for place in self._order:
            has_room = groups and len(groups[-1]) < self.asking.items_per_request
            if has_room and self._go_together(groups[-1][0], place):
                groups[-1].append(place)
            else:
                groups.append([place])
        return list(map(tuple, groups))

    def sheets(self) -> list[Shown]:
        items = self.instrument.items
        return [Shown(own, self._option_orders(own[:1])) for own in self.groups if items[own[0]].is_question]

    def one_sheet(self, places: tuple[int, ...]) -> Shown:
        """Each item with its own order of options."""
        return Shown(places, self._option_orders(places))

    def _go_together(self, one: int, other: int) -> bool:
        item, kinds = self.instrument.items[one], self.flow.sheet_kinds
        if not item.is_question or item.is_open or kinds[one] != kinds[other]:
            return False
        return (one in self.left_out) == (other in self.left_out)

    def _in_order(self, places: list[int], depth: int) -> list[int]:
        """The places of one block, which lies within `depth` - 1 others, or at depth 0 of the instrument."""
        around = self.flow.around
        if not self.flow.blocks:
            return self._with_questions_shuffled(places)
        members: list[list[int]] = []
        for inner, run in groupby(places, lambda place: around[place][depth : depth + 1]):
            if inner:
                members.append(self._in_order(list(run), depth + 1))
            else:
                members += [[place] for place in self._with_questions_shuffled(list(run))]
        if depth:
            name = around[places[0]][depth - 1]
            block = self.instrument.blocks[name]
            if block.shuffle or block.pick:
                drawn = shuffled(members, "block", *self._whose, name)
                self.left_out.update(place for own in drawn[block.pick or len(drawn) :] for place in own)
                members = drawn if block.shuffle else members
        return [place for member in members for place in member]

    def _with_questions_shuffled(self, places: list[int]) -> list[int]:
        """If the condition asks for that. No question passes a note, or leaves its block."""
        if self.asking.item_order != "shuffled":
            return places
        order: list[int] = []
        for are_questions, run in groupby(places, lambda place: self.instrument.items[place].is_question):
            own = list(run)
            which = own[:1] if own[0] else []
            order += shuffled(own, "items", *self._whose, *which) if are_questions else own
        return order

    def _option_orders(self, places: tuple[int, ...]) -> tuple[tuple[int, ...], ...]:
        items = self.instrument.items
        is_fixed = self.asking.option_order == "fixed" and not any(items[place].shuffle for place in places)
        if is_fixed or not items[places[0]].has_options:
            return ()
        return tuple(map(self._option_order, places))

    def _option_order(self, place: int) -> tuple[int, ...]:
        """Missing options stay last, and anchored ones where they are."""
        item = self.instrument.items[place]
        labels = self.instrument.labels_of(item)
        movable = [number for number, label in enumerate(labels, 1) if not item.keeps_its_place(label)]
        moved = movable
        if item.shuffle or self.asking.option_order == "shuffled":
            moved = shuffled(movable, "options", *self._whose, place)
        if self.asking.option_order == "reversed":
            moved = moved[::-1]
        now_there = dict(zip(movable, moved, strict=True))
        count = len(labels) + len(self.instrument.missing_of(item))
        return tuple(now_there.get(number, number) for number in range(1, count + 1))
