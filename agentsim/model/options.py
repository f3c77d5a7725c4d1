"""An item's options: their labels, the codes that are stored, and the numbers that a prompt shows."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import count, pairwise
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, Field, StrictInt

from agentsim.errors import InputError
from agentsim.util import limits

BARE_NUMBER = re.compile(r"[-+]?\d{1,9}")
# A minus sign counts only where it does not join two numbers, as it does in "1-2".
_NUMBER = re.compile(r"(?:(?<![\w%])(?<!\d )[-−](?=\d))?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+(?:[.,]\d+)?)")
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
_WORDS = {word: number for number, word in enumerate(_NUMBER_WORDS.split())} | {"once": 1, "twice": 2}
_WORD = re.compile(rf"\b(?:{'|'.join(_WORDS)})\b", re.I)


def no_repeats(what: str, names: Iterable[object]) -> None:
    for name, times in Counter(names).items():
        if times > 1:
            raise InputError(f"the {what} {name!r} appears {times} times; make each one unique")


def _check_count(options: tuple[Any, ...]) -> tuple[Any, ...]:
    if options and not 2 <= len(options) <= limits.OPTIONS:
        raise InputError(f"give 2 to {limits.OPTIONS} options, not {len(options)}")
    return options


def _check_labels(labels: tuple[str, ...]) -> tuple[str, ...]:
    no_repeats("label", (label.casefold() for label in labels if label))
    return _check_count(labels)


def _check_codes(codes: tuple[int, ...]) -> tuple[int, ...]:
    no_repeats("code", codes)
    return _check_count(codes)


Line = Annotated[str, AfterValidator(lambda text: " ".join(text.split()))]
Labels = Annotated[tuple[Line, ...], AfterValidator(_check_labels)]
Code = Annotated[StrictInt, Field(gt=-(10**9), lt=10**9)]
Codes = Annotated[tuple[Code, ...], AfterValidator(_check_codes)]


def without_bare_numbers(data: Any) -> Any:
    """The keys of an item or instrument, in which a label that is just its option's code is made blank.

    Labels that are all bare numbers, such as 0 to 10, are the codes.
    """
    if not isinstance(data, Mapping) or not isinstance(data.get("labels"), list | tuple | range):
        return data
    labels, given = list(data["labels"]), data.get("codes")
    bare = {
        place: int(text)
        for place, label in enumerate(labels)
        if BARE_NUMBER.fullmatch(text := str(label).strip())
    }
    usual = list(range(1, len(labels) + 1))
    if given is None and labels and len(bare) == len(labels) and list(bare.values()) != usual:
        given = list(bare.values())
    codes = list(given) if isinstance(given, list | tuple | range) else usual
    if len(codes) != len(labels) and labels:
        raise InputError(
            f"there are {len(labels)} labels and {len(codes)} codes; give one code for each label"
        )
    for place, number in bare.items():
        if number != codes[place]:
            raise InputError(
                f"option {codes[place]} is labelled '{number}', so a reply of {number} could mean two "
                "things; give the options their own numbers, as in codes = [0, 1, 2]"
            )
        labels[place] = ""
    return {**data, "labels": labels, "codes": given}


class Offer(NamedTuple):
    """Options in the order shown. A reply gives one of `numbers`, and its entry in `codes` is stored."""

    numbers: tuple[int, ...]
    labels: tuple[str, ...]
    codes: tuple[int, ...]


@lru_cache(maxsize=1024)
def numbers_beside(labels: tuple[str, ...], usual: tuple[int, ...]) -> tuple[int, ...]:
    """The numbers to show: the usual ones, unless one of them could be read as another option's label."""
    spans = _spans(labels)

    def is_clear(numbers: Sequence[int]) -> bool:
        return len(set(numbers)) == len(numbers) and not any(
            low <= number <= high
            for place, number in enumerate(numbers)
            for other, (low, high) in spans.items()
            if other != place
        )

    return next(numbers for numbers in _numberings(usual, spans) if is_clear(numbers))


def _spans(labels: Sequence[str]) -> dict[int, tuple[float, float]]:
    """For each label with numbers in it, the least and the greatest."""
    found = [[_value(text) for text in _NUMBER.findall(label)] for label in labels]
    in_words = [[_WORDS[word.lower()] for word in _WORD.findall(label)] for label in labels]
    # A lone "no one" or "once in a while" is no count.
    if sum(bool(digits or words) for digits, words in zip(found, in_words, strict=True)) > 1:
        found = [[*digits, *words] for digits, words in zip(found, in_words, strict=True)]
    return {place: (min(own), max(own)) for place, own in enumerate(found) if own}


def have_numbers(labels: Sequence[str]) -> bool:
    return bool(_spans(labels))


def _value(text: str) -> float:
    text = re.sub(r",(?=\d{3}(?!\d))", "", text.replace("−", "-"))
    return min(float(text.replace(",", ".")), 1e12)


def _numberings(
    usual: tuple[int, ...], spans: Mapping[int, tuple[float, float]]
) -> Iterator[tuple[int, ...]]:
    yield usual
    # The labels' own numbers, as in "7 = 7 points", with any that have none counted in between.
    own = {place: int(low) for place, (low, high) in spans.items() if low == high == int(low)}
    if len(own) == len(usual):
        yield tuple(own.values())
    if len(own) == len(spans):
        first, number = next(iter(own.items()))
        for step in (1, -1):
            counted = tuple(number + step * (place - first) for place in range(len(usual)))
            is_natural = min(counted) >= min(0, *own.values())
            if is_natural and all(counted[place] == own[place] for place in own):
                yield counted
    # Otherwise, numbers that no label comes near.
    for power in count(2):
        yield tuple(10**power + place for place in range(1, len(usual) + 1))


def is_evenly_spaced(codes: Sequence[int]) -> bool:
    return len({high - low for low, high in pairwise(sorted(codes))}) == 1
