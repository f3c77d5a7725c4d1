"""Which option a cell is."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from agentsim.asking.reading.text import normalised
from agentsim.errors import InputError, listing
from agentsim.importing.names import unique, words
from agentsim.importing.sheet import Column
from agentsim.model.answers import Answer, Missing
from agentsim.model.instrument import Instrument
from agentsim.model.item import Item
from agentsim.util.tables.cells import NO_VALUE, Value, typed_column
from agentsim.util.tables.labelled import means_no_answer

_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d+)?(?:[eE][-+]?\d{1,2})?")
_FIGURES = re.compile(r"[-+]?(?:\d{1,3}(?:[.,' ]\d{3})+|\d*)(?:[.,]\d+)?(?<=\d)(?:[eE][-+]?\d{1,3})?")
_BOTH = re.compile(r"(-?\d+)[ .):=(-]+(\D.*?)\)?|(\D.*?) ?\((-?\d+)\)")
_LIMESURVEY_CODE = re.compile(r"AO?0*([1-9]\d*)")

Mark = float | str


def number_in(cell: str) -> float | None:
    """A scale has no thousands, so a comma can only be a decimal one."""
    text = normalised(cell)
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def _without_signs(cell: str) -> str:
    """As a spreadsheet shows amounts: without a currency or a per cent sign, and without leading zeros."""
    return re.sub(r"^0+(?=\d+$)", "", normalised(cell).strip(" $€£%"))


def mark_of(cell: str) -> Mark:
    """Equal for the spellings of one code, such as -99 and -99.0."""
    number = number_in(cell)
    return cell.casefold() if number is None else number


def holds_nothing(cell: str) -> bool:
    """As NA does, or the reason for a gap that an export gives."""
    return cell.lower() in NO_VALUE or cell in list(Missing)


def number_and_label(text: str) -> tuple[int | None, str]:
    """The parts of "4 - Agree" or of "Agree (4)"."""
    both = _BOTH.fullmatch(text)
    return (int(both[1] or both[4]), both[2] or both[3]) if both else (None, text)


class Options:
    """One item's options. `coding` gives, for each of the file's numbers, the instrument's code."""

    def __init__(self, instrument: Instrument, item: Item, own_codes: Mapping[int, range]) -> None:
        self.item, self.codes = item, instrument.codes_of(item)
        pairs = zip(instrument.labels_of(item), self.codes, strict=True)
        self.declined = instrument.missing_of(item)
        self.declined_by_number = self._declined_by_number(instrument)
        self.exact = {label: code for label, code in pairs if label} | self.declined
        self.labels = unique([(words(label), code) for label, code in self.exact.items()])
        self.is_recounted = len(self.codes) in own_codes
        numbers = own_codes.get(len(self.codes), sorted(self.codes))
        self.coding: dict[float, int] = dict(zip(numbers, sorted(self.codes), strict=True))
        # A file may count the missing options in with the others.
        offered = sorted(instrument.offered(item).codes)
        if self.declined and not self.is_recounted and len(offered) in own_codes:
            self.is_recounted = True
            self.coding = dict(zip(own_codes[len(offered)], offered, strict=True))

    def _declined_by_number(self, instrument: Instrument) -> dict[float, int]:
        """A number or a column has only the codes that the user gave, and only those that are no answers."""
        item = self.item
        if item.whole is None and not item.is_numeric:
            return {code: code for code in self.declined.values()}
        own = (item.whole or item).missing
        given = {label.casefold(): code for label, code in (own or instrument.missing or {}).items()}
        found: dict[float, int] = {}
        for label, stored in self.declined.items():
            number = given.get(label.casefold())
            if number is None or number in self.codes:
                continue
            # Without bounds any number could be an answer, but not one that was given for this very item.
            is_reserved = not item.bounds and (own or number < 0)
            if is_reserved or not item.could_be(number):
                found[number] = stored
        return found

    def could_be(self, mark: Mark) -> bool:
        """Whether a number in the file would be an answer."""
        if self.item.is_numeric and not isinstance(mark, str):
            return self.item.could_be(mark)
        return mark in self.coding

    def __str__(self) -> str:
        return listing(self.exact or self.codes, 7)

    def of_label(self, label: str) -> int | None:
        """Labels such as * and ** differ only in what is otherwise passed over."""
        return self.exact.get(label, self.labels.get(words(label)))

    def of_number(self, cell: str, number: float) -> float:
        """A fraction between the codes is an average. A whole number must be one of them."""
        if number in self.coding:
            return self.coding[number]
        if number in self.declined_by_number:
            return self.declined_by_number[number]
        low, high = min(self.coding), max(self.coding)
        if not low < number < high:
            raise InputError(
                f'{cell!r} is outside {low} to {high}; if it marks a missing answer, set missing = "{cell}". '
                'If the file numbers its options otherwise, give its first and last code, as in coded = "0-4"'
            )
        if number.is_integer():
            raise InputError(
                f"{cell!r} is none of the codes {listing(self.coding, 12)}; if it marks a missing answer, "
                f'set missing = "{cell}"'
            )
        if not self.is_recounted:
            return number
        share = (number - low) / (high - low)
        return round(self.coding[low] + share * (self.coding[high] - self.coding[low]), 12)


@dataclass(frozen=True)
class CellReader:
    """Reads the cells of one column, in which an option is a number, a label or both."""

    options: Options
    missing: Collection[Mark]
    decimals: str
    platform: str | None
    column: Column

    def answer(self, cell: str) -> Answer:
        if not cell or mark_of(cell) in self.missing:
            return Missing.SKIPPED
        if self.options.item.is_numeric and (absent := self._in_place_of_a_number(cell)):
            return absent
        return self.options.item.imported(Cell(cell, lambda: self._option(cell), lambda: self._number(cell)))

    def _in_place_of_a_number(self, cell: str) -> Answer | None:
        label, options = self.column.book.get(cell, cell), self.options
        if (code := options.of_label(label)) is not None:
            return code
        if (number := number_in(cell)) is not None and number in options.declined_by_number:
            return options.declined_by_number[number]
        is_absent = holds_nothing(cell) or mark_of(label) in self.missing
        return Missing.SKIPPED if is_absent or (label != cell and means_no_answer(label)) else None

    @cached_property
    def _numbers(self) -> dict[str, Value]:
        """Read together, since one cell may show whether the commas in the others are decimal."""
        bare = {cell: _without_signs(cell) for cell in set(self.column.cells)}
        numeric = sorted(text for text in set(bare.values()) if _FIGURES.fullmatch(text))
        numbers = dict(zip(numeric, typed_column(self.options.item.id, numeric, self.decimals), strict=True))
        return {cell: numbers.get(text) for cell, text in bare.items()}

    def _number(self, cell: str) -> float:
        number = self._numbers[cell]
        if isinstance(number, str):  # the column is not all numbers of one style
            is_plain = re.fullmatch(r"[-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d{1,3})?", number)
            number = float(number) if is_plain and "," not in self.decimals else None
        if number is None:
            raise InputError(f'{cell!r} is not one number; mend it, set missing = "{cell}", or set decimal')
        return number

    def _option(self, cell: str) -> Answer:
        options = self.options
        if (by_label := options.of_label(cell)) is not None:
            # A column cannot store a missing option under a code that is also one of its answers.
            is_declined = by_label in options.codes and cell in options.declined
            return Missing.DECLINED if is_declined else by_label
        if holds_nothing(cell):
            return Missing.SKIPPED
        if (number := number_in(cell)) is not None:
            self._check_not_two_options(cell)
            return options.of_number(cell, number)
        code, label = number_and_label(words(cell))
        if code in options.coding and options.labels.get(label) == options.coding[code]:
            return options.coding[code]
        place = _LIMESURVEY_CODE.fullmatch(cell) if self.platform == "LimeSurvey" else None
        if place and int(place[1]) <= len(options.codes):
            return options.codes[int(place[1]) - 1]
        raise InputError(f'{cell!r} is no option ({options}); mend it, or set missing = "{cell}"')

    def _check_not_two_options(self, cell: str) -> None:
        pair = re.fullmatch(r"(\d+),([1-9]\d*)", cell)
        if (
            pair
            and "," not in self.decimals
            and all(int(part) in self.options.coding for part in pair.groups())
        ):
            raise InputError(
                f'{cell!r} may be two ticked options or an average; set missing = "{cell}", or decimal = ","'
            )


@dataclass(frozen=True)
class Cell:
    """What an item's kind is given to check."""

    text: str
    option: Callable[[], Answer]
    number: Callable[[], float]


@dataclass(frozen=True)
class Answers:
    """One item's column, with the answer that each of its distinct cells stands for."""

    column: Column
    meanings: dict[str, Answer]

    def __iter__(self) -> Iterator[Answer]:
        answers = map(self.meanings.__getitem__, self.column.cells)
        if not self.column.reasons:
            return answers
        pairs = zip(answers, self.column.reasons, strict=True)
        return (reason if reason and answer is Missing.SKIPPED else answer for answer, reason in pairs)

    def numbered(self) -> list[tuple[float, float]]:
        """Each number that the file uses, in order, with its answer."""
        return sorted(
            (number, answer)
            for cell, answer in self.meanings.items()
            if isinstance(answer, int | float) and (number := number_in(cell)) is not None
        )

    @property
    def runs_backwards(self) -> bool:
        pairs = self.numbered()
        return len(pairs) > 1 and pairs[0][1] > pairs[-1][1]
