"""What the reader finds for one item: the number that a prompt showed beside an option."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from agentsim.model.answers import Missing

Stated: TypeAlias = int | Missing


class Statements(NamedTuple):
    """What is stated for each item, as numbered on the sheet, and any reasons given."""

    answers: list[Stated]
    reasons: list[str | None] | None = None


def agreed(answers: Iterable[Stated | None], absent: Missing | None = None) -> Stated | None:
    """The one answer that every statement gives, or `absent` where there is no statement."""
    stated = list(dict.fromkeys(answer for answer in answers if answer is not None))
    if len(stated) <= 1:
        return stated[0] if stated else absent
    return next((answer for answer in stated if isinstance(answer, Missing)), Missing.AMBIGUOUS)


def why_no_option(number: int, numbers: Sequence[int]) -> Missing:
    """For a number that is not among those shown. Some show that the options were counted otherwise."""
    is_a_place = 0 <= number <= len(numbers)
    return Missing.MISCOUNTED if is_a_place or number == min(numbers) - 1 else Missing.OUT_OF_RANGE
