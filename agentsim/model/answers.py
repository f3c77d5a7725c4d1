"""What a respondent gives for one item: a value, or the reason why there is none."""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple, TypeAlias

# Stored with each reading. Raise it when a change could read some reply differently.
READER_VERSION = 3
# No answer is larger. Up to here a float holds every whole number.
LARGEST_NUMBER = 10**15


class Missing(StrEnum):
    """Why an item has no value."""

    NOT_ASKED = "not_asked"
    EMPTY = "empty"
    REFUSAL = "refusal"
    UNREADABLE = "unreadable"
    SKIPPED = "skipped"
    OUT_OF_RANGE = "out_of_range"
    FRACTIONAL = "fractional"
    AMBIGUOUS = "ambiguous"
    NEGATED = "negated"
    CONTRADICTORY = "contradictory"
    CUT_OFF = "cut_off"
    WRONG_KEYS = "wrong_keys"
    TOO_LONG = "too_long"
    FILTERED = "filtered"
    LOW_MASS = "low_mass"
    NO_DISTRIBUTION = "no_distribution"
    NO_PROFILE = "no_profile"
    NOT_SHOWN = "not_shown"
    MISCOUNTED = "miscounted"
    DECLINED = "declined"
    NO_GROUP = "no_group"
    WRONG_COUNT = "wrong_count"
    WRONG_TOTAL = "wrong_total"


# An option's code or another number, an open answer's words, or several numbers.
Value: TypeAlias = float | str | tuple[float, ...]
Answer: TypeAlias = Value | Missing


class Read(NamedTuple):
    """An answer for each item on a sheet, and any reasons that were given for them."""

    answers: list[Answer]
    reasons: list[str | None] | None = None

    def checked(self, check: Callable[[Value], Answer]) -> "Read":
        """With what `check` makes of each value."""
        return Read([one if isinstance(one, Missing) else check(one) for one in self.answers], self.reasons)
