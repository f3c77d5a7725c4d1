"""What is derived from samples, and stored beside them."""

from collections.abc import Sequence
from typing import NamedTuple

# The answer to an open question, whose words are in `Reading.texts`.
OPEN_ANSWER = 0


class Shown(NamedTuple):
    """A sheet as a persona saw it.

    `items` are places in the instrument, from 0. `options` lists the instrument's option numbers in
    the order shown: one list for the whole sheet or one for each item, and none for the usual order.
    """

    items: tuple[int, ...]
    options: tuple[tuple[int, ...], ...] = ()

    def order(self, place: int) -> tuple[int, ...]:
        """The order of options for the sheet's item at `place`."""
        return self.options[place % len(self.options)] if self.options else ()


class Reading(NamedTuple):
    """One sample's answers: each an option on the instrument's scale, or why it is missing."""

    condition: str
    persona: str
    instrument: str
    sheet: int
    repeat: int
    attempt: int
    sample: int | None
    shown: Shown
    answers: Sequence[float | str]
    texts: Sequence[str | None] | None = None
    probabilities: list[list[float]] | None = None  # where they were read from the sample


class Written(NamedTuple):
    """A profile that a model wrote, or the problem that left a persona without one."""

    condition: str
    persona: str
    recipe: str
    writer: str | None
    text: str | None
    problem: str | None = None
