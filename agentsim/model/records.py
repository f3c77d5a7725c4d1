"""What is derived from samples, and stored beside them."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from agentsim.model.answers import Answer


class Shown(NamedTuple):
    """A sheet as a persona saw it.

    `items` are places in the instrument, from 0. `options` lists the places of the item's options, from
    1, in the order shown: one list for the whole sheet or one for each item, and none for the usual order.
    """

    items: tuple[int, ...]
    options: tuple[tuple[int, ...], ...] = ()

    def order(self, place: int) -> tuple[int, ...]:
        """The order of options for the sheet's item at `place`."""
        return self.options[place % len(self.options)] if self.options else ()

    def alone(self, place: int) -> "Shown":
        """A sheet of just the item at `place`."""
        return Shown((self.items[place],), (self.order(place),) if self.options else ())


class Reading(NamedTuple):
    """The answers in one sample or, with none, those that were imported or passed over."""

    condition: str
    persona: str
    instrument: str
    sheet: int
    repeat: int
    attempt: int
    sample: int | None
    shown: Shown
    answers: Sequence[Answer]
    reasons: Sequence[str | None] | None = None
    probabilities: list[list[float]] | None = None  # where they were read from the sample


class WrittenProfile(NamedTuple):
    """A profile with the sample that it came from, or the problem that left a persona without one."""

    condition: str
    persona: str
    recipe: str
    writer: str
    sample: int
    text: str | None
    problem: str | None = None


class Turn(NamedTuple):
    """What one speaker said, as the others heard it. With no `text` it was silent, and `problem` says why."""

    condition: str
    repeat: int
    group: int
    round: int
    place: int  # in the talk, from 0
    persona: str | None  # None for the user's side of a conversation
    text: str | None
    problem: str | None = None
    sample: int | None = None


class Gathering(NamedTuple):
    """Who was there when a group began to talk. Nobody joins or leaves it afterwards."""

    condition: str
    speakers: Sequence[str]


Record: TypeAlias = Reading | WrittenProfile | Turn | Gathering
