"""A question's options: their labels, the codes to store, and whether they have an order."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count, pairwise

from agentsim.model.exported import ExportedItem
from agentsim.model.missing_options import plainly_missing
from agentsim.model.options import BARE_NUMBER, is_evenly_spaced
from agentsim.model.qualtrics.orders import Order
from agentsim.model.qualtrics.survey import Unsupported, number_in
from agentsim.util import limits
from agentsim.util.settings import Keys

_FIRST_NUMBER = re.compile(r"-?\d[\d,]{0,15}")
_FIRST_WORDS = 15  # characters, as in "Less than $10"
_DEGREES = re.compile(
    r"\b(strongly|somewhat|slightly|moderately|extremely|very|quite|fairly|mostly|completely|totally|neither"
    r"|not at all|not too|a little|a lot|a great deal|hardly|much|definitely|probably|neutral|(dis)?agree"
    r"|(un)?likely|(dis)?satisfied|(un)?important|favou?r|oppose|never|rarely|seldom|sometimes|often|always"
    r"|excellent|good|fair|poor|terrible|too little|about right|more|less|daily|weekly|monthly"
    r"|(once|twice|times) (a|per)|every ?(day|week|month)"
    r"|sehr|eher|stimme|trifft|muy|algo|poco|nada|acuerdo|desacuerdo|très|plutôt|d.accord|muito|pouco"
    r"|totalmente|concordo|discordo|(in)?satisfeito)\b",
    re.I,
)


@dataclass(frozen=True)
class Options:
    """`numbers` and `names` are what a file of responses holds for each: with values, and with labels.

    The id "" stands for leaving a lone box blank.
    """

    ids: list[str]
    labels: list[str]
    codes: list[int]
    numbers: list[str]
    names: list[str]
    is_ordered: bool
    missing: list[str]
    order: Order

    def written(self, option: str) -> str | int:
        """As a condition names it."""
        place = self.ids.index(option)
        label = self.labels[place]
        return label if label and not BARE_NUMBER.fullmatch(label) and len(label) <= 60 else self.codes[place]

    def keys(self) -> Keys:
        keys: Keys = {"labels": self.labels}
        has_unnamed = any(not label or BARE_NUMBER.fullmatch(label) for label in self.labels)
        if has_unnamed or self.codes != list(range(1, len(self.codes) + 1)):
            keys["codes"] = self.codes
        if self.missing:
            keys["missing"] = self.missing
        if self.order.movable:
            if not self.order.is_flipped:
                keys["shuffle"] = True
            pairs = zip(self.ids, self.labels, strict=True)
            if anchored := [label for own, label in pairs if own not in self.order.movable]:
                keys["anchored"] = anchored
        return keys

    def exported(self) -> ExportedItem:
        """Only what a reader of the file could not tell from the item."""
        found: ExportedItem = {}
        if self.numbers != list(map(str, self.codes)):
            found["numbers"] = _unshared(self.numbers, self.codes)
        if self.names != self.labels:
            found["labels"] = _unshared(self.names, self.codes)
        return found


def _unshared(cells: Sequence[str], codes: Sequence[int]) -> dict[str, int]:
    times = Counter(cells)
    return {cell: code for cell, code in zip(cells, codes, strict=True) if cell and times[cell] == 1}


def options_of(
    labels: Mapping[str, str],
    order: Order,
    recodes: Mapping[str, str],
    names: Mapping[str, str],
    unscored: Sequence[str] = (),
    is_a_scale: bool | None = False,
) -> Options:
    """Each mapping is by the options' ids. With `is_a_scale` None, the labels decide."""
    if order.pick:
        raise Unsupported("shows a random subset of its options")
    ids = order.ids
    if not 0 < len(ids) <= limits.OPTIONS:
        raise Unsupported(f"has {len(ids):,} options, and an item may have up to {limits.OPTIONS}")
    shown = _distinct([labels[own] for own in ids])
    given = [recodes.get(own) or own for own in ids]
    numbers = [text if (number := number_in(text)) is None else str(number) for text in given]

    missing = [label for own, label in zip(ids, shown, strict=True) if own in unscored and label]
    declined = {*missing, *plainly_missing(shown, dict.fromkeys(missing))}
    real = [place for place, label in enumerate(shown) if label not in declined]
    if is_a_scale is None:
        is_a_scale = _looks_ordered([shown[place] for place in real])
    is_ordered = is_a_scale and len(real) > 1 and (order.is_flipped or not order.movable)

    codes = _codes(shown, numbers)
    scores = [codes[place] for place in real]
    # Without recodes, the values are ids that editing may have left in any order, and no scores.
    are_mere_ids = not recodes and not any(map(BARE_NUMBER.fullmatch, shown))
    if is_ordered and are_mere_ids and not (_is_monotone(scores) and is_evenly_spaced(scores)):
        codes = list(range(1, len(ids) + 1))
    is_ordered = is_ordered and _is_monotone([codes[place] for place in real])
    exported = [names.get(own, labels[own]) for own in ids]
    return Options(ids, shown, codes, numbers, exported, is_ordered, missing if is_ordered else [], order)


def _distinct(labels: list[str]) -> list[str]:
    """Marks that only fill the points between a scale's ends become blanks."""
    times = Counter(label.casefold() for label in labels)
    for label in labels:
        if times[label.casefold()] > 1 and any(map(str.isalnum, label)):
            raise Unsupported(f"has two options that read {label[:40]!r}")
    return [label if times[label.casefold()] == 1 else "" for label in labels]


def _codes(labels: list[str], numbers: list[str]) -> list[int]:
    """The exported values where they can be codes. A label that is a bare number must be its own code."""
    bare = {place: int(label) for place, label in enumerate(labels) if BARE_NUMBER.fullmatch(label)}
    places = range(len(labels))
    candidates = [[int(number) for number in numbers]] if all(map(BARE_NUMBER.fullmatch, numbers)) else []
    candidates.append([place + 1 for place in places])
    if bare:
        first, start = next(iter(bare.items()))
        candidates += [[start + step * (place - first) for place in places] for step in (1, -1)]
        leading = [_FIRST_NUMBER.match(label) for label in labels]
        beyond = count(max(bare.values()) + 1)
        candidates.append([int(found[0].replace(",", "")) if found else next(beyond) for found in leading])
        beyond = count(max(bare.values()) + 1)
        candidates.append([bare[place] if place in bare else next(beyond) for place in places])
    for codes in candidates:
        fits = all(codes[place] == number for place, number in bare.items())
        if fits and len(set(codes)) == len(codes) and max(map(abs, codes)) < 10**9:
            return codes
    raise Unsupported("has options whose numbers cannot be told apart")


def _is_monotone(numbers: Sequence[float]) -> bool:
    return len({low < high for low, high in pairwise(numbers)}) <= 1 and len(set(numbers)) == len(numbers)


def _looks_ordered(labels: list[str]) -> bool:
    if len(labels) < 3:
        return False
    # A number far into a label is no point of a scale.
    found = [_FIRST_NUMBER.search(label) for label in labels]
    found = [own if own and own.start() < _FIRST_WORDS else None for own in found]
    numbers = [int(own[0].replace(",", "")) for own in found if own]
    if len(numbers) >= max(2, len(labels) - 2) and _is_monotone(list(dict.fromkeys(numbers))):
        return len(set(numbers)) > 1
    graded = [not label or (len(label) < 60 and _DEGREES.search(label) is not None) for label in labels]
    return 3 * sum(graded) >= 2 * len(labels) and graded[-1]
