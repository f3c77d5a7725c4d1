"""Which items and options a persona may see, in what order, on which sheets."""

from collections.abc import Callable
from functools import cached_property
from itertools import groupby

from agentsim.model.condition import Simulated
from agentsim.model.instrument import Instrument
from agentsim.model.records import Shown
from agentsim.util.seeds import shuffled, uniforms


class Layout:
    def __init__(self, condition: Simulated, instrument: Instrument, persona: str) -> None:
        self.asking, self.instrument = condition.asking, instrument
        self.flow = instrument.flow if condition.rules > 1 else instrument.flow_without_pipes
        self._whose = condition.seed, persona, instrument.name
        self.around = self.flow.around  # the blocks that each place lies in, for this persona
        self._unpicked: dict[str, set[int]] = {}  # by each block that picks only some of its members
        self._order = self._in_order(list(range(len(instrument.items))), 0)

    @cached_property
    def left_out(self) -> set[int]:
        return set().union(*self._unpicked.values())

    def place_blocks(self, may_enter: Callable[[str], bool]) -> None:
        """Move each block that has several places to the first that is in reach, before any sheet is made."""

        def is_in_reach(place: int, blocks: tuple[str, ...]) -> bool:
            return all(may_enter(name) and place not in self._unpicked.get(name, ()) for name in blocks)

        for name, steps in self.flow.other_places.items():
            inside = [place for place in self._order if name in self.around[place]]
            depth = self.around[inside[0]].index(name)
            ways = {inside[0]: self.around[inside[0]][:depth]} | {step: self.around[step] for step in steps}
            first = next((own for own in self._order if own in ways and is_in_reach(own, ways[own])), None)
            if first in steps:
                self._move(inside, depth, first)

    def _move(self, places: list[int], depth: int, step: int) -> None:
        """Out of their `depth` outermost blocks, to just after the step."""
        moved = set(places)
        for name in self.around[places[0]][:depth]:
            self._unpicked.get(name, set()).difference_update(moved)
        self.around = [
            self.around[step] + blocks[depth:] if place in moved else blocks
            for place, blocks in enumerate(self.around)
        ]
        self._order = [place for place in self._order if place not in moved]
        after = self._order.index(step) + 1
        self._order[after:after] = places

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
            members = self._drawn(members, around[places[0]][depth - 1], depth)
        return [place for member in members for place in member]

    def _drawn(self, members: list[list[int]], name: str, depth: int) -> list[list[int]]:
        """A block's members in the order shown. Those that it does not pick are noted."""
        block = self.instrument.blocks[name]
        if not block.shuffle and not block.pick:
            return members

        def is_anchored(member: list[int]) -> bool:
            names = (*self.around[member[0]], self.instrument.items[member[0]].id)
            return names[depth] in block.anchored

        drawn = shuffled([own for own in members if not is_anchored(own)], "block", *self._whose, name)
        self._unpicked[name] = {place for own in drawn[block.pick or len(drawn) :] for place in own}
        if not block.shuffle:
            return members
        in_turn = iter(drawn)
        return [own if is_anchored(own) else next(in_turn) for own in members]

    def _with_questions_shuffled(self, places: list[int]) -> list[int]:
        """If the condition asks for that. No question passes a note, or leaves its block."""
        if self.asking.item_order != "shuffled":
            return places
        order: list[int] = []
        for are_questions, run in groupby(places, lambda place: self.instrument.items[place].is_question):
            own = list(run)
            if not are_questions:
                order += own
            elif own[0] == 0:  # by the hash that runs have used since before there were notes and blocks
                order += shuffled(own, "items", *self._whose)
            else:
                order += shuffled(own, "items", *self._whose, own[0])
        return order

    def _option_orders(self, places: tuple[int, ...]) -> tuple[tuple[int, ...], ...]:
        items = self.instrument.items
        is_fixed = self.asking.option_order == "fixed" and not any(items[place].shuffle for place in places)
        if (is_fixed and not any(map(self._is_flipped, places))) or not items[places[0]].has_options:
            return ()
        return tuple(map(self._option_order, places))

    def _is_flipped(self, place: int) -> bool:
        coins = (self.instrument.blocks[name].flip for name in reversed(self.flow.around[place]))
        coin = next(filter(None, coins), None)
        return coin is not None and bool(uniforms(1, "flip", *self._whose, coin)[0] < 0.5)

    def _option_order(self, place: int) -> tuple[int, ...]:
        """Missing options stay last, and anchored ones where they are."""
        item = self.instrument.items[place]
        labels = self.instrument.labels_of(item)
        movable = [number for number, label in enumerate(labels, 1) if not item.keeps_its_place(label)]
        moved = movable
        if item.shuffle or self.asking.option_order == "shuffled":
            moved = shuffled(movable, "options", *self._whose, place)
        if (self.asking.option_order == "reversed") != self._is_flipped(place):
            moved = moved[::-1]
        now_there = dict(zip(movable, moved, strict=True))
        count = len(labels) + len(self.instrument.missing_of(item))
        return tuple(now_there.get(number, number) for number in range(1, count + 1))
