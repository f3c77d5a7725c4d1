"""Select-alls, rankings and allocations: from the forms in which files have them to a column for each option.

Their columns are read one by one, as other items are, and then checked together.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from agentsim.errors import InputError, listing
from agentsim.importing.cells import Answers, Mark, holds_nothing, mark_of, number_in
from agentsim.importing.names import Whole, unique, wholes_of, words
from agentsim.importing.sheet import Column
from agentsim.model.answers import Answer, Missing
from agentsim.model.instrument import Instrument
from agentsim.model.kinds.per_option import OptionList

_TICKED = {"yes", "y", "true", "checked", "selected", "chosen", "x", "✓", "ja", "wahr", "sí", "oui", "sim"}
_UNTICKED = {"no", "n", "false", "unchecked", "not selected", "not chosen", "nein", "falsch", "non", "não"}
_SEPARATOR = re.compile(r"([,;|\n])")
_MOST_PIECES = 1_000


def tick_in(cell: str) -> str:
    """ "1" or "0" for the usual ways of writing a box. Any other cell stays as it is."""
    if cell.casefold() in _TICKED or number_in(cell) == 1:
        return "1"
    return "0" if cell.casefold() in _UNTICKED or number_in(cell) == 0 else cell


def unpacked(
    columns: Mapping[int, Column], instrument: Instrument, missing: Collection[Mark]
) -> dict[int, Column]:
    """With only the instrument's own places, and with ticks as 1 and 0."""
    found = {place: column for place, column in columns.items() if place < len(instrument.items)}
    for whole in wholes_of(instrument):
        if whole.packed in columns and found.keys().isdisjoint(whole.places):
            found |= _split(columns[whole.packed], whole, instrument, missing)
        present = [place for place in whole.places if place in found]
        offered = instrument.offered(whole.item)
        places = [*whole.places, *whole.declining]
        boxes = {
            place: _Box(columns[place], label, code)
            for place, label, code in zip(places, offered.labels, offered.codes, strict=True)
            if place in columns and (whole.item.has_boxes or place in whole.declining)
        }
        are_codes = _are_ticked_with_codes(boxes.values(), missing)
        for place, box in boxes.items():
            if place in whole.places:
                found[place] = box.ticks(are_codes)
            else:
                _decline(found, present, box.ticks(are_codes), box.label)
    return dict(sorted(found.items()))


class _Box(NamedTuple):
    """The column of an option that is ticked or not."""

    column: Column
    label: str
    code: int

    def ticks(self, are_codes: bool) -> Column:
        """A tick may also be the option's own label or, with `are_codes`, its code."""
        meanings = {cell: self._tick(cell, are_codes) for cell in set(self.column.cells)}
        return replace(self.column, cells=[meanings[cell] for cell in self.column.cells], book={})

    def _tick(self, cell: str, are_codes: bool) -> str:
        text = self.column.book.get(cell, cell)
        if cell and self.label and words(text) == words(self.label):
            return "1"
        if text != cell and tick_in(text) in ("0", "1"):
            return tick_in(text)
        if are_codes and number_in(cell) == self.code:
            return "1"
        return tick_in(cell if number_in(cell) in (0, 1) else text)


def _are_ticked_with_codes(boxes: Iterable[_Box], missing: Collection[Mark]) -> bool:
    """All the boxes must show it, since a lone column of 2s may be one in which everyone said no."""
    used = set()
    for box in boxes:
        marks = {mark_of(cell) for cell in set(box.column.cells) if not holds_nothing(cell)}
        if any(mark != box.code and mark not in missing for mark in marks):
            return False
        used |= marks & {box.code}
    return bool(used - {0, 1})


def _decline(found: dict[int, Column], places: Sequence[int], ticks: Column, label: str) -> None:
    """A missing option may have a column of its own, as the real ones have."""
    for place in places:
        cells = list(found[place].cells)
        for row in (row for row, tick in enumerate(ticks.cells) if tick == "1"):
            if (number_in(cells[row]) or 0) > 0:
                raise InputError(f"line {ticks.lines[row]}: {label!r} is chosen with other options; mend it")
            cells[row] = label
        found[place] = replace(found[place], cells=cells)


def _split(
    column: Column, whole: Whole, instrument: Instrument, missing: Collection[Mark]
) -> dict[int, Column]:
    item, cells = whole.item, column.words()
    if not isinstance(item, OptionList):
        example = instrument.items[whole.places[0]].id
        raise InputError(f"{item.id} needs a column for each option's amount; name them as in {example}")
    _, labels, codes = instrument.offered(item)
    by_label = unique([(words(label), code) for label, code in zip(labels, codes, strict=True) if label])
    # The numbers in a ranking could be options or places.
    by_name = _Names(by_label, codes if item.has_boxes else ())
    rows: dict[str, Sequence[object]] = {}
    for cell in dict.fromkeys(cells):
        readings = by_name.readings(cell)
        is_blank = mark_of(cell) in missing or holds_nothing(cell)
        try:
            if not cell or (is_blank and not readings):
                rows[cell] = [""] * len(whole.places)
            else:
                rows[cell] = _row(readings, item, dict(zip(codes, labels, strict=True)))
        except InputError as error:
            raise InputError(
                f"line {column.lines[cells.index(cell)]}: {cell!r} {error} (item {item.id})"
            ) from None
    return {
        place: replace(column, cells=[str(rows[cell][number]) for cell in cells], book={})
        for number, place in enumerate(whole.places)
    }


def _row(readings: set[tuple[int, ...]], item: OptionList, labels: Mapping[int, str]) -> Sequence[object]:
    if len(readings) > 1:
        raise InputError("can be split into options in two ways; separate them with semicolons")
    if not readings:
        named = listing([label or code for code, label in labels.items()], 7)
        raise InputError(f"is no list of the options ({named}); mend it, or set missing to it")
    (codes,) = readings
    if len(set(codes)) < len(codes):
        raise InputError("names an option twice; mend it")
    if declined := [code for code in codes if code not in item.options.codes]:
        if len(codes) > 1:
            raise InputError(f"has {labels[declined[0]]!r} with other options; mend it")
        return [labels[declined[0]]] * len(item.options.codes)
    return ["" if value == item.left_out else value for value in item.of_list(codes)]


class _Names(NamedTuple):
    by_label: dict[str, int]
    codes: tuple[int, ...]

    def readings(self, cell: str) -> set[tuple[int, ...]]:
        """The ways, up to two, of splitting a cell into options. A label may itself have commas."""
        if re.fullmatch(r"\[?-?\d+(?:,? -?\d+)*\]?", cell):
            cell = ",".join(re.findall(r"-?\d+", cell))
        pieces = _SEPARATOR.split(cell.strip(" ,;|\n"))
        if len(pieces) > _MOST_PIECES:
            return set()
        # From the end: the readings of all that follows each separator.
        rest: dict[int, set[tuple[int, ...]]] = {len(pieces) + 1: {()}}
        longest = 2 * max((len(_SEPARATOR.findall(label)) for label in self.by_label), default=0) + 1
        for start in range(len(pieces) - 1, -1, -2):
            ends = range(start + 1, min(start + longest, len(pieces)) + 1, 2)
            found = [
                (code, *others)
                for end in ends
                for code in self._codes("".join(pieces[start:end]))
                for others in rest[end + 1]
            ]
            rest[start] = set(found[:2])
        return rest[0]

    def _codes(self, text: str) -> Iterator[int]:
        name = words(text.strip(' "'))
        if name in self.by_label:
            yield self.by_label[name]
        elif re.fullmatch(r"-?\d{1,9}", name) and int(name) in self.codes:
            yield int(name)


def as_wholes(answers: Mapping[int, Answers], instrument: Instrument) -> dict[int, Answers]:
    """With the blanks that stand for "not this one" filled in, and each respondent's answer checked."""
    settled = dict(answers)
    for whole in wholes_of(instrument):
        places = [place for place in whole.places if place in answers]
        if not places:
            continue
        writes_zeros = any(0 in answers[place].meanings.values() for place in places)
        settle = cache(partial(_settled, whole=whole, writes_zeros=writes_zeros))
        lines, rows = answers[places[0]].column.lines, []
        for line, row in zip(lines, zip(*(answers[place] for place in places), strict=True), strict=True):
            try:
                rows.append(settle(row))
            except InputError as error:
                raise InputError(
                    f"line {line}: {error}; mend it, or leave it blank (item {whole.item.id})"
                ) from None
        for place, own in zip(places, zip(*rows, strict=True), strict=False):
            settled[place] = Answers(Column(list(map(str, own)), lines), {str(one): one for one in set(own)})
    return settled


def _settled(row: tuple[Answer, ...], whole: Whole, writes_zeros: bool) -> tuple[Answer, ...]:
    item = whole.item
    values = [one for one in row if isinstance(one, int | float) and one not in whole.declined_codes]
    declined = [one for one in row if one in whole.declined_codes or one is Missing.DECLINED]
    if declined and any(values):
        raise InputError("a missing option stands beside answers")
    if declined:
        return (declined[0],) * len(row)
    # With every cell blank, the respondent may never have seen the question.
    if not values:
        return row
    if len(values) < len(row):
        # Where unticked boxes are written as 0, a blank one was not shown.
        if item.has_boxes and writes_zeros:
            return row
        values = [one if isinstance(one, int | float) else item.left_out for one in row]
    if len(row) < len(whole.places):  # the rest of it is not in the table
        return tuple(values) if item.has_boxes else row
    fault = item.fault_in(values)
    if fault and not any(values):  # forms that start at zero write that for no answer
        return (Missing.SKIPPED,) * len(row)
    if fault:
        raise InputError(fault)
    return tuple(values)
