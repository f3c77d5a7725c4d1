"""Which column is which item, and which option a cell is."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from agentsim.asking.reading.text import normalised, plain
from agentsim.errors import InputError, listing
from agentsim.importing.options import ImportOptions
from agentsim.model.answers import Answer, Missing
from agentsim.model.instrument import Instrument
from agentsim.model.item import Item
from agentsim.util.tables import column_name
from agentsim.util.tables.cells import NO_VALUE, Labelled, without_formula_guard

_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d+)?(?:[eE][-+]?\d{1,2})?")
_BOTH = re.compile(r"(-?\d+)[ .):=(-]+(\D.*?)\)?|(\D.*?) ?\((-?\d+)\)")


def _words(text: str) -> str:
    return plain(normalised(text)).strip(" .?!")


def _code(name: str) -> str:
    """`I01`, `i_1` and `i1` are one name."""
    return re.sub(r"(?<=[a-z])_?0*(?=\d+$)", "", column_name(name))


class ItemNames:
    """An item goes by its id, by its text, or by a prefix and its number."""

    def __init__(self, instrument: Instrument, prefix: str | None) -> None:
        items = list(enumerate(instrument.items))
        self.exact = {column_name(item.id): place for place, item in items}
        if prefix is not None:
            self.exact |= {f"{column_name(prefix)}{place + 1}": place for place, _ in items}
        self._codes = _unique([(_code(name), place) for name, place in self.exact.items()])
        forms = [(text, place) for place, item in items for text in (item.text, item.text_female) if text]
        self._texts = _unique([(_words(text), place) for text, place in forms])

    def place(self, name: str, question: str = "") -> int | None:
        """Grids put the item after the question, behind a dash or in brackets."""
        found = self.exact.get(column_name(name), self._codes.get(_code(name)))
        for text in (name.replace("_", " "), question):
            for part in (text, text.rpartition(" - ")[2], text.rpartition("[")[2].rstrip("]")):
                found = self._texts.get(_words(part)) if found is None else found
        return found


def _unique(pairs: list[tuple[str, int]]) -> dict[str, int]:
    places: dict[str, set[int]] = {}
    for name, place in pairs:
        places.setdefault(name, set()).add(place)
    return {name: min(own) for name, own in places.items() if len(own) == 1}


def check_all_found(instrument: Instrument, found: Sequence[int], options: ImportOptions) -> None:
    """An item under another name would pass for an attribute, and quietly go missing."""
    present = set(found)
    absent = [item.id for place, item in enumerate(instrument.items) if place not in present]
    if absent and not (options.partial and found):
        raise InputError(
            f"nothing is named for the items {listing(absent)}; name them by their ids, set prefix for names "
            "such as Q1_1, or set partial if they were not asked"
        )


class Cells(dict[str, Answer]):
    """One item's cells as answers, each distinct text worked out once."""

    def __init__(self, instrument: Instrument, item: Item, options: ImportOptions) -> None:
        self._item, self._codes = item, instrument.codes_of(item)
        self._is_recoded = bool(options.recoded) and item.reverse
        labelled = zip(instrument.labels_of(item), self._codes, strict=True)
        self._labels: Mapping[str, int] = {_words(label): code for label, code in labelled if label}
        self._missing = {_comparable(code) for code in options.missing}

    def __missing__(self, cell: str) -> Answer:
        answer: Answer = Missing.SKIPPED
        if cell and _comparable(cell) not in self._missing:
            answer = self._item.imported(_Cell(cell, self._option))
        if isinstance(answer, int | float):
            if self._is_recoded:
                answer = round(min(self._codes) + max(self._codes) - answer, 12)
            answer = int(answer) if answer == int(answer) else answer
        self[cell] = answer
        return answer

    def _option(self, cell: str) -> Answer:
        text = _words(cell)
        if _comparable(cell) in self._missing:
            return Missing.SKIPPED
        if text in self._labels:
            return self._labels[text]
        if isinstance(cell, Labelled):  # in other words than the instrument's, so the code decides
            return self._option(cell.code)
        if cell.lower() in NO_VALUE or cell.removeprefix("'") in list(Missing):
            return Missing.SKIPPED
        # A scale has no thousands, so a comma can only be a decimal one.
        if _NUMBER.fullmatch(number := normalised(cell)):
            return self._in_range(cell, float(number.replace(",", ".")))
        if (both := _BOTH.fullmatch(text)) and self._labels.get(both[2] or both[3]) == int(
            both[1] or both[4]
        ):
            return int(both[1] or both[4])
        raise InputError(
            f'{cell!r} is no option ({listing(self._labels, 7)}); mend it, or set missing = "{cell}"'
        )

    def _in_range(self, cell: str, value: float) -> float:
        """A fraction between the codes is an average. A whole number must be one of them."""
        low, high = min(self._codes), max(self._codes)
        if value in self._codes or (low < value < high and not value.is_integer()):
            return value
        problem = (
            f"none of the codes {listing(self._codes, 12)}"
            if low < value < high
            else f"outside {low} to {high}"
        )
        raise InputError(f'{cell!r} is {problem}; if it marks a missing answer, set missing = "{cell}"')


class _Cell:
    def __init__(self, cell: str, option: Callable[[str], Answer]) -> None:
        self._cell, self._option = cell, option

    @property
    def text(self) -> str:
        return without_formula_guard(str(self._cell))

    def option(self) -> Answer:
        return self._option(self._cell)


def _comparable(cell: str) -> float | str:
    with suppress(ValueError):
        return float(cell.replace(",", "."))
    return cell.casefold()
