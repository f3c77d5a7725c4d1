"""Which questions a factor can have changed, and for whom. It is read from the instrument's logic."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from agentsim.model.condition import Asking
from agentsim.model.flow import Gate
from agentsim.model.instrument import Instrument
from agentsim.model.item import Item
from agentsim.model.kinds.steps import SetValues
from agentsim.model.logic import Comparison, Fact, Group

# For each factor, each respondent's level, or "" where it is not known.
Given: TypeAlias = Mapping[str, NDArray[np.object_]]


class Use(NamedTuple):
    """A condition or a pipe that names a factor. It is met only inside the gates `around` it."""

    start: int
    gate: Gate
    around: list[Gate]


class Reach:
    def __init__(self, instrument: Instrument, asking: Asking) -> None:
        self._instrument, self._asking, flow = instrument, asking, instrument.flow
        self._place_of = {
            column.id: place for place, item in enumerate(instrument.items) for column in item.columns()
        }
        self._overwritten = {
            name for item in instrument.items if isinstance(item, SetValues) for name in item.values
        }
        self._spans = [
            (next(first for first, own in enumerate(flow.around) if name in own), max(steps))
            for name, steps in flow.other_places.items()
        ]
        self._uses: dict[str, list[Use]] = {}
        self._add(Use(0, flow.instructions, []))
        begun = set()
        for place, names in enumerate(flow.around):
            # A block with several places is not confined by the conditions around its first.
            moved = [depth for depth, name in enumerate(names) if name in flow.other_places]
            outside = max(moved, default=0)
            gates = [flow.blocks[name] for name in names]
            for depth, name in enumerate(names):
                if name not in begun:
                    begun.add(name)
                    around = gates[outside:depth] if depth >= outside else gates[:depth]
                    self._add(Use(self._earliest(place, names[:depth]), gates[depth], around))
            start = self._earliest(self._first_on_sheet(place), names)
            self._add(Use(start, flow.items[place], gates[outside:]))

    def _add(self, use: Use) -> None:
        for name in _piped(use.gate) | set(_tested(use.gate.test)):
            self._uses.setdefault(name, []).append(use)

    def _earliest(self, place: int, blocks: Sequence[str]) -> int:
        """What is listed earlier may be shown later, if its block is shuffled or has other places."""
        place = min([place, *(first for first, last in self._spans if first <= place <= last)])
        for name in blocks:
            if self._instrument.blocks[name].shuffle:
                around = self._instrument.flow.around
                return min(place, next(first for first, own in enumerate(around) if name in own))
        return place

    def _first_on_sheet(self, place: int) -> int:
        """A model reads a whole sheet before it answers any of it."""
        if self._asking.item_order == "shuffled":
            return 0
        kinds = self._instrument.flow.sheet_kinds
        has_sheets = self._asking.items_per_request > 1 and self._asking.method != "probabilities"
        while has_sheets and place and kinds[place - 1] == kinds[place]:
            place -= 1
        return place

    def is_used(self, factor: str) -> bool:
        return factor in self._uses

    def exposures(self, factor: str, given: Given) -> list[tuple[int, NDArray[np.bool_]]]:
        """Each place from which the factor matters, and to whom.

        Only the other factors' levels rule anyone out, so those who are left are still dealt at random.
        """
        count = len(given[factor])
        known = {name: own for name, own in given.items() if name != factor and name not in self._overwritten}
        found = []
        for start, gate, around in self._uses.get(factor, ()):
            may_hold, may_fail = _possible(gate.test, known)
            is_exposed = np.ones(count, dtype=bool) & may_hold
            if factor not in _piped(gate):
                is_exposed &= may_fail
            for outer in around:
                is_exposed &= _possible(outer.test, known)[0]
            found.append((start, is_exposed))
        return found

    def last_place(self, items: Sequence[Item]) -> int:
        flow, places = self._instrument.flow, [self._place_of[item.id] for item in items]
        blocks = {name for place in places for name in flow.around[place]}
        return max(places + [step for name in blocks for step in flow.other_places.get(name, ())])


def _piped(gate: Gate) -> set[str]:
    return {subject.name for subject in gate.pipes.values() if subject.source == "factors"}


def _tested(test: Group | Comparison | None) -> Iterator[str]:
    if isinstance(test, Group):
        for one in test.tests:
            yield from _tested(one)
    elif test and test.subject.source == "factors":
        yield test.subject.name


def _possible(test: Group | Comparison | None, known: Given) -> tuple[Any, Any]:
    """For each respondent, whether a test may hold and whether it may fail, by the known levels alone."""
    if test is None:
        return True, False
    if isinstance(test, Comparison):
        if test.subject.source != "factors" or test.subject.name not in known:
            return True, True
        levels = known[test.subject.name]
        holds = np.isin(levels, [level for level in set(levels) if _holds_at(test, level)])
        return holds | (levels == ""), ~holds | (levels == "")
    is_any = test.joint == "any"
    may_hold, may_fail = not is_any, is_any
    for one in test.tests:
        holds, fails = _possible(one, known)
        if is_any:
            may_hold, may_fail = may_hold | holds, may_fail & fails
        else:
            may_hold, may_fail = may_hold & holds, may_fail | fails
    return (may_fail, may_hold) if test.joint == "not" else (may_hold, may_fail)


def _holds_at(test: Comparison, level: str) -> bool:
    return test.holds(lambda _: Fact((level,)))
