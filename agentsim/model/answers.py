"""What reading gives for one item."""

from collections.abc import Iterable
from enum import StrEnum
from typing import TypeAlias

# Stored with each reading. Raise it when a change could read some reply differently.
READER_VERSION = 1
# With less probability than this on the options, the model was about to say something else.
LEAST_MASS = 0.1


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


Answer: TypeAlias = int | Missing


def agreed(answers: Iterable[Answer | None]) -> Answer | None:
    """The one answer that every statement gives, or None where there is no statement."""
    stated = list(dict.fromkeys(answer for answer in answers if answer is not None))
    if len(stated) <= 1:
        return stated[0] if stated else None
    return next((answer for answer in stated if isinstance(answer, Missing)), Missing.AMBIGUOUS)
