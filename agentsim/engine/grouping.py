"""Dealing a condition's personas into the groups that will talk."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TypeAlias

from agentsim.errors import InputError, unknown
from agentsim.model.condition import Simulated
from agentsim.model.persona import Persona
from agentsim.store.reader import Reader
from agentsim.util.seeds import shuffled
from agentsim.util.settings import within
from agentsim.util.tables import cell_text

Seats: TypeAlias = dict[str, int]  # each persona's group, counted from 1

# Numbers with more values than this are a quantity, such as age, and not the codes of categories.
_MOST_CATEGORIES = 12


def seats_of(condition: Simulated, personas: Sequence[Persona], runs: Sequence[Reader]) -> Seats:
    """The seats that one of `runs` has given out stay, and newcomers form groups among themselves."""
    discussion = condition.discussion
    if not discussion:
        return {}
    attribute = discussion.attribute
    if attribute and not any(attribute in persona.attributes for persona in personas):
        with within("discussion"):
            raise unknown("attribute", attribute, personas[0].attributes)
    seats = next((own for run in runs if (own := _recalled(condition, personas, run))), {})
    newcomers = [persona for persona in personas if persona.id not in seats]
    for number, group in enumerate(_dealt(condition, newcomers), max(seats.values(), default=0) + 1):
        seats |= {persona.id: number for persona in group}
    if not seats:
        lack = f"no two personas have the same {attribute}" if len(personas) > 1 else "it has one persona"
        raise InputError(f"condition {condition.name!r} cannot form a group, since {lack}; add personas")
    return seats


def _recalled(condition: Simulated, personas: Sequence[Persona], run: Reader) -> Seats:
    """The condition's own, or else the same personas' under another name, whose turns it may share."""
    alike = [
        other.name
        for other in run.conditions()
        if isinstance(other, Simulated) and _dealing(other) == _dealing(condition)
        # A shard cannot know whether the others have begun.
        if run.has_readings(other.name) or run.shard()
    ]
    if condition.name in alike:
        return run.seats(condition.name)
    attributes = {persona.id: persona.attributes for persona in personas}
    for name in alike:
        seats, members = run.seats(name), (member.persona for member in run.members(name))
        if seats.keys() == attributes.keys() and all(one.attributes == attributes[one.id] for one in members):
            return seats
    return {}


def _dealing(condition: Simulated) -> object:
    return condition.discussion and (condition.seed, condition.discussion.dealing())


def _dealt(condition: Simulated, personas: Sequence[Persona]) -> Iterator[list[Persona]]:
    discussion = condition.discussion
    assert discussion
    by_id = {persona.id: persona for persona in personas}
    pool = [by_id[own] for own in shuffled(sorted(by_id), "groups", condition.seed)]
    if discussion.mixed:
        yield from _mixed(_sorted(pool, discussion.mixed), discussion.size)
    elif discussion.alike:
        for kind in _kinds(_sorted(pool, discussion.alike), discussion.alike, discussion.size):
            yield from _cut(kind, discussion.size)
    else:
        yield from _cut(pool, discussion.size)


def _group_count(people: int, size: int) -> int:
    """As few as hold everyone, but no group of one."""
    return min(math.ceil(people / size), people // 2)


def _cut(pool: list[Persona], size: int) -> Iterator[list[Persona]]:
    """Neighbours together. A remainder makes several groups one smaller, and none much smaller."""
    count = _group_count(len(pool), size)
    for number in range(count):
        yield pool[number * len(pool) // count : (number + 1) * len(pool) // count]


def _mixed(pool: list[Persona], size: int) -> list[list[Persona]]:
    """Neighbours apart: each stretch of the sorted pool gives one member to every group."""
    count = _group_count(len(pool), size)
    return [pool[number::count] for number in range(count)]


def _sorted(pool: list[Persona], attribute: str) -> list[Persona]:
    """Numbers, then words, then those without the attribute. Equals stay in their shuffled order."""

    def rank(persona: Persona) -> tuple[int, float, str]:
        value = persona.attributes.get(attribute)
        if value is None:
            return 2, 0, ""
        return (1, 0, value) if isinstance(value, str) else (0, value, "")

    return sorted(pool, key=rank)


def _kinds(pool: list[Persona], attribute: str, size: int) -> list[list[Persona]]:
    """Those who may sit together: all of one category, or all who have a quantity."""
    values = [persona.attributes.get(attribute) for persona in pool]
    numbers = {value for value in values if isinstance(value, int | float)}
    is_quantity = len(numbers) > min(_MOST_CATEGORIES, math.ceil(len(pool) / size))

    def kind(persona: Persona) -> str | None:
        value = persona.attributes.get(attribute)
        return None if is_quantity and value in numbers else cell_text(value)

    return [list(own) for _, own in groupby(pool, kind)]
