"""Where the codes in `missing` mark no answer, and where they are real values."""

import logging
from collections.abc import Mapping

from agentsim.errors import InputError, listing
from agentsim.importing.cells import Mark, Options, mark_of, number_in
from agentsim.importing.options import ImportOptions
from agentsim.importing.sheet import Column
from agentsim.util.tables.cells import NO_VALUE
from agentsim.util.tables.labelled import means_no_answer

log = logging.getLogger(__name__)

_LEAST_FAR_CODE = 77


def missing_marks(
    columns: Mapping[int, Column], options: Mapping[int, Options], settings: ImportOptions
) -> dict[int, set[Mark]]:
    """For each item. A 9 that marks no answer to the items of 1 to 5 is still an answer to one of 0 to 10."""
    marks = settings.marks()
    closed = [own for own in options.values() if not own.item.is_open]
    elsewhere = {mark for mark in marks if any(not own.could_be(mark) for own in closed)}
    missing, unclear = {}, []
    for place, own in options.items():
        declines = [code for label, code in own.labels.items() if means_no_answer(label)]
        answers: set[Mark] = {
            number for number, code in own.coding.items() if number in marks and code not in declines
        }
        if own.item.is_numeric:
            answers = set(filter(own.could_be, marks))
            if not own.item.bounds:
                answers &= set(map(mark_of, missing_among("", set(columns[place].cells), settings)[1]))
        if own.is_recounted and answers - elsewhere:
            raise InputError(
                f"{min(answers - elsewhere)} is both in coded and in missing; remove it from missing"
            )
        kept = answers & elsewhere
        missing[place] = marks - kept
        if kept and kept & set(map(mark_of, set(columns[place].cells))):
            unclear.append(own.item.id)
    if unclear:
        log.warning(
            'A code in missing is an option of %s, and is kept. To blank it, set codes.%s = {CODE = ""}.',
            listing(unclear),
            unclear[0],
        )
    return missing


def missing_among(name: str, cells: set[str], options: ImportOptions) -> tuple[set[str], set[str]]:
    """The codes in `missing` that cannot be real values of this attribute, and those that can.

    So -99 is no age, and 9 is still a number of years at school.
    """
    marks = options.marks()
    coded = {cell for cell in cells if marks and mark_of(cell) in marks}
    if not coded:
        return set(), set()
    others = [number_in(cell) for cell in cells - coded if cell.lower() not in NO_VALUE]
    numbers = [number for number in others if number is not None]

    def is_unreal(code: float | None) -> bool:
        if code is None or name == "sex" or (others and not numbers):
            return True
        low, high = min(numbers, default=0), max(numbers, default=0)
        if name == "age":
            return not low < code < high
        is_far = abs(code) >= _LEAST_FAR_CODE and abs(code) > 2 * max(-low, high)
        return is_far or code < 0 <= low

    blank = {cell for cell in coded if is_unreal(number_in(cell))}
    return blank, coded - blank
